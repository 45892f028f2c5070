"""Bars grouped by trading day, and confidence intervals from drawing whole days again."""

from collections.abc import Callable, Mapping

import numpy as np

from ...market.arrays import Dates, Floats, Ints
from .results import Intervals

RESAMPLES = 1000
MIN_DAYS = 5
PERCENTILES = (2.5, 97.5)

Statistic = Callable[[Ints], Mapping[str, Floats]]


class Days:
    def __init__(self, day_of_bar: Dates, seed: int) -> None:
        self.dates, self.starts, self.bars = np.unique(day_of_bar, return_index=True, return_counts=True)
        self._seed = seed

    def sums(self, series: Floats) -> Floats:
        return np.add.reduceat(series, self.starts)

    def split(self, series: Floats) -> list[Floats]:
        return np.split(series, self.starts[1:])

    def intervals(self, statistic: Statistic) -> Intervals:
        """95% bootstrap intervals. `statistic` maps day numbers [draws, days] to figures [draws].

        Bars of one day are not independent, so days are drawn whole. Too few days give no intervals.
        """
        count = len(self.dates)
        if count < MIN_DAYS:
            return {}
        draws = np.random.default_rng(self._seed).integers(count, size=(RESAMPLES, count))
        return {name: _percentiles(figures) for name, figures in statistic(draws).items()}


def ratio(numerator: Floats, denominator: Floats | Ints) -> Floats:
    """The quotient, NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def known_mean(values: Floats, axis: int = 0) -> Floats:
    """The mean of the values that are not NaN, or NaN if there is none."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def _percentiles(figures: Floats) -> tuple[float, float]:
    known = figures[np.isfinite(figures)]
    low, high = np.percentile(known, PERCENTILES) if len(known) else (np.nan, np.nan)
    return float(low), float(high)
