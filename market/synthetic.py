"""A seeded synthetic market with halts, listings, delistings and a planted reversal signal."""

from datetime import datetime
from pathlib import Path

import numpy as np

from . import factors
from .clock import Clock
from .dataset import Dataset, Description
from .dataset_writer import Block, write_dataset
from .prices import PriceBars, clean_prices

FIRST_DAY = datetime(2025, 3, 3)
VOLATILITY = 0.004
REVERSAL = 0.3  # the share of a stock's own move that the next bar takes back
HALTED_DAY_SHARE = 0.01


def synthetic_bars(clock: Clock, stocks: int = 200, days: int = 40, seed: int = 0) -> PriceBars:
    random = np.random.default_rng(seed)
    first = clock.stamps.searchsorted(int(FIRST_DAY.replace(tzinfo=clock.timezone).timestamp()))
    times = clock.stamps[first : first + days * clock.bars_per_day]
    shape = (len(times), stocks)

    shocks = random.normal(0, VOLATILITY, (len(times) + 1, stocks))
    moves = shocks[1:] - REVERSAL * shocks[:-1] + random.normal(0, VOLATILITY / 2, (len(times), 1))
    path = random.uniform(8, 80, stocks) * np.exp(np.vstack([np.zeros(stocks), moves]).cumsum(axis=0))
    opens, closes = path[:-1].round(2), path[1:].round(2)
    highs = (np.maximum(opens, closes) * (1 + random.exponential(VOLATILITY / 3, shape))).round(2)
    lows = (np.minimum(opens, closes) * (1 - random.exponential(VOLATILITY / 3, shape))).round(2)
    volume = 100 * np.ceil(random.lognormal(7, 0.6, shape))
    amount = (volume * (opens + closes + highs + lows) / 4).round(2)

    trading = (random.random((days, stocks)) > HALTED_DAY_SHARE).repeat(clock.bars_per_day, axis=0)
    trading[: len(times) // 3, -1] = False  # a listing
    trading[-len(times) // 10 :, -2] = False  # a delisting
    raw = {"open": opens, "high": highs, "low": lows, "close": closes, "volume": volume, "amount": amount}
    symbols = [f"SYN{number:04d}" for number in range(stocks)]
    return clean_prices(times, symbols, {name: values * trading for name, values in raw.items()}, clock)


def synthetic_dataset(path: Path, stocks: int = 200, days: int = 40, seed: int = 0) -> Dataset:
    """Write the synthetic market, with the built-in factors, as a dataset that says it is synthetic."""
    clock = Clock()
    bars = synthetic_bars(clock, stocks, days, seed)
    description = Description(
        factors=list(factors.factor_names()),
        fields=list(bars.fields),
        builtin_factors=factors.VERSION,
        synthetic=True,
    )
    block = Block(bars.times, bars.symbols, factors.compute_factors(bars, clock), bars.fields)
    return write_dataset(path, description, [block])
