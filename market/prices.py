"""Price bars on the clock, with halts as missing and ex-rights gaps taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Floats, Ints, Mask
from .clock import Clock
from .symbols import daily_limit

TICK = 0.01
PRICE_FIELDS = ("open", "high", "low", "close")


@dataclass(frozen=True)
class PriceBars:
    """Consecutive bars of the clock. Each field is float64 [bars, stocks], NaN where nothing was quoted.

    The fields are `close` and `previous_close`, and those of `open, high, low, volume, amount, limit_up,
    limit_down, adjustment` that the source had. Prices are as traded. `previous_close` is the last traded
    close restated for any ex-rights event since, so that `close / previous_close - 1` is the bar's return.
    """

    times: Ints
    symbols: Sequence[str]
    fields: Mapping[str, Floats]
    neutralised_gaps: int = 0


def clean_prices(
    times: Ints,
    symbols: Sequence[str],
    raw: Mapping[str, Floats],
    clock: Clock,
    carried: Mapping[str, Floats] | None = None,
) -> PriceBars:
    """Mark halts as missing and work out `previous_close`.

    Besides prices, `raw` may hold `adjustment` (a cumulative factor: price times it is continuous) or a
    vendor's `previous_close` (the restated close of the day before; read at each day's first quote only).
    `carried` holds each stock's last quoted `close`, and `adjustment` if used, from before these bars.
    """
    quoted = np.logical_and.reduce(
        [np.isfinite(raw[name]) & (raw[name] > 0) for name in PRICE_FIELDS if name in raw]
    )
    fields = {name: np.where(quoted, values, np.nan) for name, values in raw.items()}
    last = {
        name: _last_known(fields[name], (carried or {}).get(name))
        for name in ("close", "adjustment")
        if name in fields
    }
    opens_day = _first_quote_of_day(quoted, clock.slots(times))
    restated = np.full_like(last["close"], np.nan)
    if "adjustment" in fields:
        restated = last["close"] * (last["adjustment"] / fields["adjustment"])
    if "previous_close" in fields:
        stated = fields["previous_close"]
        restated = np.where(opens_day & np.isnan(restated) & (stated > 0), stated, restated)

    _, floor = limit_prices(last["close"], symbols)
    first_price = fields.get("open", fields["close"])
    ex_rights = opens_day & np.isnan(restated) & (first_price < floor - TICK / 2)
    # Without an open, the gap cannot be told from the bar's own move, so the return is unknown.
    unrestated = np.where(ex_rights, fields.get("open", np.nan), last["close"])
    fields["previous_close"] = np.where(quoted, np.where(np.isnan(restated), unrestated, restated), np.nan)
    return PriceBars(times, symbols, fields, int(ex_rights.sum()))


def limit_prices(reference: Floats, symbols: Sequence[str]) -> tuple[Floats, Floats]:
    """The limit-up and limit-down prices from the day before's close, rounded half up to the tick."""
    limit = np.array([daily_limit(symbol) for symbol in symbols])
    up, down = (np.floor(reference * (1 + move) / TICK + 0.5 + 1e-4) * TICK for move in (limit, -limit))
    return up, down


def forward_fill(values: Floats) -> Floats:
    """Each NaN replaced by the last value above it in its column."""
    return pd.DataFrame(values).ffill().to_numpy()


def _last_known(values: Floats, carried: Floats | None) -> Floats:
    before = np.full(values.shape[1], np.nan) if carried is None else carried
    return forward_fill(np.vstack([before, values[:-1]]))


def _first_quote_of_day(quoted: Mask, slots: Ints) -> Mask:
    bar = np.arange(len(quoted))[:, None]
    last_quoted = np.maximum.accumulate(np.where(quoted, bar, -1), axis=0)
    before = np.vstack([np.full(quoted.shape[1], -1), last_quoted[:-1]])
    return quoted & (before < bar - slots[:, None])
