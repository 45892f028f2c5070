"""The built-in price and volume factors. Each uses its own bar and at most `lookback` bars before it."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from .arrays import Floats
from .clock import Clock
from .prices import TICK, PriceBars, limit_prices
from .rolling import highest, lag, lowest, mean, so_far_today, total

VERSION = 1
BAR_FIELDS = ("open", "high", "low", "close", "volume")
WINDOWS = (4, 8, 16, 32, 80)
LOOKBACK_DAYS = 20
VOLATILITY_FLOOR = 5e-4

Factors = Iterator[tuple[str, Floats]]


def lookback(clock: Clock) -> int:
    """How many earlier bars `compute_factors` needs for a bar's factors to be final."""
    return max((LOOKBACK_DAYS + 2) * clock.bars_per_day, 2 * max(WINDOWS) + 2)


@cache
def factor_names() -> tuple[str, ...]:
    clock = Clock()
    ones = dict.fromkeys([*BAR_FIELDS, "previous_close"], np.ones((1, 1)))
    with np.errstate(all="ignore"):
        return tuple(
            name for name, _ in _all_factors(_Terms(PriceBars(clock.stamps[:1], ["A"], ones), clock))
        )


def compute_factors(bars: PriceBars, clock: Clock, skip: int = 0) -> Floats:
    """float32 [bars - skip, stocks, factors]; the first `skip` bars only serve as history.

    A stock without a quote has NaN for that bar. A factor that lacks history is 0, its neutral value, so a
    halt or a listing costs a stock no more than its window.
    """
    with np.errstate(all="ignore"):
        columns = np.stack([x[skip:].astype(np.float32) for _, x in _all_factors(_Terms(bars, clock))])
    columns[~np.isfinite(columns)] = 0
    columns[:, np.isnan(bars.fields["close"][skip:])] = np.nan
    return np.ascontiguousarray(np.moveaxis(columns, 0, -1))


class _Terms:
    """What many factors share. Moves are log ratios, and never span an ex-rights gap or a halt."""

    def __init__(self, bars: PriceBars, clock: Clock) -> None:
        self.bars = bars
        self.day = clock.bars_per_day
        self.slots = clock.slots(bars.times)
        self.ends_day = clock.spans_night(bars.times)
        self.open, self.high, self.low, self.close, self.volume = (bars.fields[name] for name in BAR_FIELDS)
        typical = (self.high + self.low + self.close) / 3
        traded = bars.fields.get("amount", typical * self.volume) / self.volume
        # An average price outside the bar means adjusted prices beside raw turnover, or no trade.
        self.vwap = np.where((traded > self.low - TICK) & (traded < self.high + TICK), traded, typical)
        self.amount = self.vwap * self.volume
        previous = np.where(np.isnan(lag(self.close, 1)), self.open, bars.fields["previous_close"])
        self.move = np.log(self.close / previous)
        self.gap = np.log(self.open / previous)
        self.range = np.log(self.high / self.low)
        self.over_vwap = np.log(self.close / self.vwap)
        self.volatility = np.sqrt(mean(self.move**2, 80)) + VOLATILITY_FLOOR
        self.log_amount = np.log1p(self.amount)
        self.place = (2 * self.close - self.high - self.low) / (self.high - self.low + TICK / 2)


def _all_factors(terms: _Terms) -> Factors:
    for family in (_candle, _ticks, _lags, _windows, _today, _earlier_days, _time_of_day):
        yield from family(terms)


def _candle(t: _Terms) -> Factors:
    shapes = {
        "return": t.move,
        "gap": t.gap,
        "body": t.move - t.gap,
        "range": t.range,
        "below_high": np.log(t.high / t.close),
        "above_low": np.log(t.close / t.low),
        "over_vwap": t.over_vwap,
        "vwap_over_middle": np.log(2 * t.vwap / (t.high + t.low)),
    }
    for name, shape in shapes.items():
        yield name, shape
        yield f"{name}_scaled", shape / t.volatility
    yield "place_in_bar", t.place
    yield "log_amount", t.log_amount


def _ticks(t: _Terms) -> Factors:
    yield "log_tick_share", np.log(TICK / t.close)
    yield "tick_over_volatility", np.log(TICK / t.close / t.volatility)
    yield "ticks_over_vwap", np.arcsinh((t.close - t.vwap) / TICK)
    yield "ticks_below_high", np.log1p(np.abs(t.high - t.close) / TICK)
    yield "ticks_above_low", np.log1p(np.abs(t.close - t.low) / TICK)
    yield "ticks_moved", np.arcsinh(t.move * t.close / TICK)
    # Orders cluster at round prices.
    for period in (5, 10):
        angle = 2 * np.pi * (np.round(t.close / TICK) % period) / period
        yield f"round_{period}_sin", np.sin(angle)
        yield f"round_{period}_cos", np.cos(angle)


def _lags(t: _Terms) -> Factors:
    for bars in (1, 2, 3):
        yield f"return_lag_{bars}", lag(t.move, bars) / t.volatility
        yield f"over_vwap_lag_{bars}", lag(t.over_vwap, bars) / t.volatility
    yield "amount_change", t.log_amount - lag(t.log_amount, 1)


def _windows(t: _Terms) -> Factors:
    for bars in WINDOWS:
        scale = t.volatility * np.sqrt(bars)
        yield f"return_{bars}", total(t.move, bars) / scale
        yield f"volatility_{bars}", np.log(np.sqrt(mean(t.move**2, bars)) + VOLATILITY_FLOOR)
        yield f"range_{bars}", np.log(mean(t.range, bars) / t.volatility + 0.1)
        yield f"amount_over_{bars}", t.log_amount - mean(t.log_amount, bars)
        yield f"money_flow_{bars}", total(t.place * t.amount, bars) / total(t.amount, bars)
        yield f"over_vwap_{bars}", total(t.over_vwap, bars) / scale
    for bars in (16, 80):
        yield f"best_return_{bars}", highest(t.move, bars) / t.volatility
        yield f"worst_return_{bars}", lowest(t.move, bars) / t.volatility
    yield "bounce_80", mean(t.move * lag(t.move, 1), 80) / t.volatility**2
    yield "flat_share_80", mean(np.where(np.isnan(t.move), np.nan, t.move == 0), 80)


def _today(t: _Terms) -> Factors:
    def sum_today(values: Floats) -> Floats:
        return so_far_today(np.add, np.nan_to_num(values), t.slots)

    first = (t.slots == 0)[:, None]
    move = sum_today(t.move)
    high, low = so_far_today(np.fmax, t.high, t.slots), so_far_today(np.fmin, t.low, t.slots)
    yield "day_return", move
    yield "day_gap", sum_today(np.where(first, t.gap, 0)) / t.volatility
    yield "day_below_high", np.log(high / t.close) / t.volatility
    yield "day_above_low", np.log(t.close / low) / t.volatility
    yield "day_over_vwap", np.log(t.close * sum_today(t.volume) / sum_today(t.amount)) / t.volatility
    up, down = limit_prices(t.close / np.exp(move), t.bars.symbols)
    yield "near_limit_up", np.exp(-100 * np.abs(np.log(up / t.close)))
    yield "near_limit_down", np.exp(-100 * np.abs(np.log(t.close / down)))


def _earlier_days(t: _Terms) -> Factors:
    coming = lag(t.move, t.day - 1)  # the bar being forecast, a day earlier
    for days in (1, 5, LOOKBACK_DAYS):
        yield f"coming_bar_return_{days}d", mean(coming, days, t.day) / t.volatility
    for days in (5, LOOKBACK_DAYS):
        yield f"this_bar_return_{days}d", mean(lag(t.move, t.day), days, t.day) / t.volatility
        yield f"amount_over_usual_{days}d", t.log_amount - mean(lag(t.log_amount, t.day), days, t.day)
    yield f"return_{LOOKBACK_DAYS}d", total(t.move, LOOKBACK_DAYS * t.day)


def _time_of_day(t: _Terms) -> Factors:
    slots = t.slots[:, None] + np.zeros_like(t.close)
    yield "time_of_day", slots / t.day
    yield "is_first_bar", (slots == 0).astype(float)
    yield "is_midday_bar", (slots == t.day // 2 - 1).astype(float)
    yield "is_next_to_last_bar", (slots == t.day - 2).astype(float)
    yield "is_last_bar", t.ends_day[:, None] + np.zeros_like(t.close)
