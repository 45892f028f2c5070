"""Seeded bars of any size, and the bundles that score them."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from harness.samples import CLOCK, FIRST
from transalpha.market.dataset import Dataset, Description
from transalpha.market.dataset_writer import Block, write_dataset
from transalpha.model.bundle import Bundle
from transalpha.model.recipe import load_recipe
from transalpha.training.train import train

STOCKS = 5000
FACTORS = [f"factor_{number:03d}" for number in range(400)]
SIGNALS = 10
PRICES = ["open", "high", "low", "close", "previous_close"]
WIDTH = 128  # what the default recipe gives a dataset with prices


def symbols_of(stocks: int) -> list[str]:
    return [f"{600000 + number}.SH" for number in range(stocks)]


@lru_cache(2)
def bar_matrix(bar: int, stocks: int = STOCKS) -> np.ndarray:
    """Each bar has values of its own."""
    return np.random.default_rng([stocks, bar + 1]).standard_normal((stocks, len(FACTORS)), np.float32)


def planted_block(first_bar: int, bars: int, stocks: int) -> Block:
    """Factors whose first ten predict the next return, to a Rank IC of about 0.19 at best."""
    values = np.stack([bar_matrix(bar, stocks) for bar in range(first_bar - 1, first_bar + bars)])
    random, signal = np.random.default_rng(first_bar), values[..., :SIGNALS].sum(axis=-1) / 16
    returns = 0.004 * (signal + random.standard_normal(signal.shape))
    previous = np.full((bars, stocks), 20.0)
    opens, closes = (
        previous * (1 + returns[:-1] * random.random(previous.shape)),
        previous * (1 + returns[:-1]),
    )
    prices = opens, np.maximum(opens, closes) + 0.01, np.minimum(opens, closes) - 0.01, closes, previous
    fields = dict(zip(PRICES, prices, strict=True)) | {"forward_return": returns[1:]}
    times = CLOCK.between(CLOCK.shift(FIRST, first_bar), CLOCK.shift(FIRST, first_bar + bars - 1))
    return Block(times, symbols_of(stocks), values[1:], fields)


def planted_dataset(path: Path, bars: int, stocks: int = STOCKS, prices: bool = True) -> Dataset:
    """With `prices` a model gets the wider network and the tradable horizons; without, only a label."""
    if path.exists():
        return Dataset(path)
    blocks = (planted_block(first, min(32, bars - first), stocks) for first in range(0, bars, 32))
    fields = PRICES if prices else ["forward_return"]
    return write_dataset(path, Description(factors=FACTORS, fields=fields, synthetic=True), blocks)


def trained_bundle(folder: Path, preset: str = "default", width: int = WIDTH) -> Bundle:
    out = folder / ("model" if preset == "default" else f"{preset}-{width}")
    if not out.exists():
        train(
            planted_dataset(folder / "model-data", 1280, 300), out, load_recipe(preset, epochs=1, width=width)
        )
    return Bundle(out)
