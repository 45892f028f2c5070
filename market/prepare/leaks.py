"""Factors that give the future away, and labels that do not look forward, found by their values."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..dataset_writer import Block
from ..errors import InputError
from ..ic import average_ranks
from .columns import LABEL

# A label of any horizon up to 45 bars is much like one of these.
HORIZONS = (1, 2, 3, 5, 8, 16, 32)
TOO_GOOD = 0.8
SAMPLE_STOCKS, SAMPLE_BARS = 200, 32
LEAST_PAIRS = 100
NEAR_PRICE = 0.1


class LeakCheck:
    """It keeps a sample of the blocks that it is shown, the same whatever their size."""

    def __init__(self, bars: int, stocks: int, factors: int) -> None:
        self._stocks = _spread(stocks, SAMPLE_STOCKS)
        self._bars = _spread(bars, SAMPLE_BARS * SAMPLE_STOCKS // len(self._stocks))
        self._values = np.empty((len(self._bars), len(self._stocks), factors), np.float32)
        self._fields: dict[str, list[Floats]] = {}
        self._done = 0

    def add(self, block: Block) -> None:
        inside = (self._bars >= self._done) & (self._bars < self._done + len(block.times))
        self._values[inside] = block.values[np.ix_(self._bars[inside] - self._done, self._stocks)]
        self._done += len(block.times)
        for name in {"close", "previous_close", LABEL}.intersection(block.fields):
            self._fields.setdefault(name, []).append(block.fields[name][:, self._stocks])

    def judge(self, factors: Sequence[str], trusted: Sequence[str]) -> None:
        fields = {name: np.vstack(pieces) for name, pieces in self._fields.items()}
        if not fields:
            return
        returns = []
        if "close" in fields:
            own = fields["close"] / fields["previous_close"] - 1
            returns.append(_ahead(own, 1))
            if (
                LABEL in fields
                and _correlations(fields[LABEL][self._bars, :, None], own[self._bars])[0] > TOO_GOOD
            ):
                raise InputError(
                    "the label follows its own bar's return, not the next bar's: move it back by a bar, "
                    "or leave it out with --column NAME=ignore to take labels from the close"
                )
        if LABEL in fields:
            returns.append(fields[LABEL])
        values = self._values
        if "close" in fields:
            # A later price says little until it is set against this bar's.
            over_close = values / fields["close"][self._bars, :, None]
            is_price = (np.abs(over_close - 1) < NEAR_PRICE).sum(axis=(0, 1)) > np.isfinite(over_close).sum(
                axis=(0, 1)
            ) / 2
            values = np.where(is_price, over_close, values).astype(np.float32)
        ranks = _ranks(values)
        for one_bar in returns:
            total = np.zeros((len(self._bars), len(self._stocks)))
            for horizon in range(1, HORIZONS[-1] + 1):
                total += _ahead(one_bar, horizon - 1, self._bars)
                if horizon in HORIZONS:
                    _refuse_leaks(_correlations(ranks, total, ranked=True), factors, trusted, horizon)


def _refuse_leaks(found: Floats, factors: Sequence[str], trusted: Sequence[str], horizon: int) -> None:
    for name, correlation in zip(factors, found.tolist(), strict=True):
        if abs(correlation) > TOO_GOOD and name not in trusted:
            raise InputError(
                f"column {name} looks into the future: its rank correlation with the return of the next "
                f"{horizon} bar(s) is {correlation:.2f}. Leave it out with --column {name}=ignore, "
                f"or vouch for it with --column {name}=factor"
            )


def _spread(count: int, most: int) -> np.ndarray:
    """Drawn, not evenly spaced, which could land on the same bar of each day."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def _ahead(values: Floats, bars: int, rows: np.ndarray | None = None) -> Floats:
    later = (np.arange(len(values)) if rows is None else rows) + bars
    return np.where((later < len(values))[:, None], values.take(later, axis=0, mode="clip"), np.nan)


def _ranks(values: Floats) -> Floats:
    """[bars, stocks, columns] ranked within each bar, and scaled to a share of its stocks."""
    flat = np.moveaxis(values, 2, 1).reshape(-1, values.shape[1])
    ranks = average_ranks(flat) / (np.sum(~np.isnan(flat), axis=1, keepdims=True) + 1) - 0.5
    return np.moveaxis(ranks.reshape(len(values), -1, values.shape[1]), 1, 2)


def _correlations(values: Floats, returns: Floats, ranked: bool = False) -> Floats:
    """Each column's rank correlation with `returns` [bars, stocks], pooled over bars; 0 on scant data."""
    left, right = values if ranked else _ranks(values), _ranks(returns[:, :, None])
    both = ~np.isnan(left) & ~np.isnan(right)
    left, right = np.where(both, left, 0), np.where(both, right, 0)
    scale = np.sqrt((left**2).sum(axis=(0, 1)) * (right**2).sum(axis=(0, 1)))
    enough = ((left * right != 0).sum(axis=(0, 1)) >= LEAST_PAIRS) & (scale > 0)
    return np.where(enough, (left * right).sum(axis=(0, 1)) / np.where(enough, scale, 1), 0)
