"""What the market allows: halts, price limits, T+1 and stamp duty."""

from dataclasses import dataclass

import numpy as np

from ...market.arrays import Dates, Floats, Mask
from ...market.clock import Clock
from ...market.dataset import Dataset
from ...market.prices import TICK, limit_prices
from ...market.symbols import CHINESE_CALENDAR

DUTY_HALVED_ON = np.datetime64("2023-08-28")
DUTY_BEFORE, DUTY_SINCE = 0.001, 0.0005
LIMITS_IN_USE = (0.05, 0.1, 0.2, 0.3)
ADJUSTMENT_NOISE = 0.001  # adjusted prices miss a limit's tick by about this share


@dataclass(frozen=True)
class Openings:
    """Bars as an order at their open meets them. Arrays are [bars, stocks]; a halt has a growth of 1."""

    days: Dates
    to_open: Floats
    to_close: Floats
    buyable: Mask
    sellable: Mask


def has_opens(dataset: Dataset) -> bool:
    return dataset.has("open") and dataset.has("close")


def is_chinese(clock: Clock) -> bool:
    """Whether T+1 and stamp duty apply."""
    return clock.calendar == CHINESE_CALENDAR


def stamp_duty(day: np.datetime64) -> float:
    return DUTY_SINCE if day >= DUTY_HALVED_ON else DUTY_BEFORE


def traded(dataset: Dataset, bars: range) -> Mask:
    """Who has a price in each bar, and a volume that is not zero."""
    size = _optional(dataset, "volume" if dataset.has("volume") else "amount", bars)
    return np.isfinite(dataset.field("close", bars)) & (size != 0)


def read_openings(dataset: Dataset, bars: range) -> Openings:
    """`bars` may reach one past the dataset's end, where nothing trades."""
    opens, closes, previous = (dataset.field(name, bars) for name in ("open", "close", "previous_close"))
    at_top, at_bottom = _at_limits(dataset, bars, opens)
    open_for_orders = traded(dataset, bars)
    return Openings(
        days=_days(dataset, bars),
        to_open=np.nan_to_num(opens / previous, nan=1),
        to_close=np.nan_to_num(closes / opens, nan=1),
        buyable=open_for_orders & ~at_top,
        sellable=open_for_orders & ~at_bottom,
    )


def _at_limits(dataset: Dataset, bars: range, opens: Floats) -> tuple[Mask, Mask]:
    """Who opens at limit-up, and who at limit-down."""
    reference = _previous_day_close(dataset, bars)
    up, down = limit_prices(reference, dataset.manifest.symbols)
    # The symbol does not show an ST stock's narrower limit, but a bar stuck at one price on it does.
    stuck = np.isfinite(up) & (_optional(dataset, "high", bars) == _optional(dataset, "low", bars))
    moves = opens[stuck] / reference[stuck] - 1
    misses = np.abs(np.abs(moves)[:, None] - LIMITS_IN_USE).min(axis=1)
    stuck[stuck] = misses <= TICK / 2 / reference[stuck] + ADJUSTMENT_NOISE

    def reached(name: str, usual: Floats, direction: int) -> Mask:
        stated = _optional(dataset, name, bars)
        inferred = (direction * (opens - usual) > -TICK / 2) | (stuck & (direction * (opens - reference) > 0))
        return np.where(stated > 0, direction * (opens - stated) > -TICK / 2, inferred)

    return reached("limit_up", up, 1), reached("limit_down", down, -1)


def _previous_day_close(dataset: Dataset, bars: range) -> Floats:
    """The restated close that each day's limits are set from: `previous_close` at its first quote."""
    lead = min(dataset.clock.bars_per_day, bars.start)
    extended = range(bars.start - lead, bars.stop)
    previous, quoted = (
        dataset.field("previous_close", extended),
        np.isfinite(dataset.field("close", extended)),
    )
    _, starts, counts = np.unique(_days(dataset, extended), return_index=True, return_counts=True)
    firsts = [
        start + quoted[start : start + n].argmax(axis=0) for start, n in zip(starts, counts, strict=True)
    ]
    return np.take_along_axis(previous, np.array(firsts), axis=0).repeat(counts, axis=0)[lead:]


def _days(dataset: Dataset, bars: range) -> Dates:
    clock = dataset.clock
    first = clock.number(int(dataset.times[0]))
    return clock.days(clock.stamps[first + bars.start : first + bars.stop])


def _optional(dataset: Dataset, name: str, bars: range) -> Floats:
    if dataset.has(name):
        return dataset.field(name, bars)
    return np.broadcast_to(np.nan, (len(bars), len(dataset.symbols)))
