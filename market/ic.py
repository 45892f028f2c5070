"""Information coefficients: how well scores agree with returns, bar by bar."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Floats

MIN_STOCKS = 3


@dataclass(frozen=True)
class IcSummary:
    """Means over bars, and each mean over its standard deviation (ddof 1), not annualised."""

    ic: float
    rank_ic: float
    icir: float
    rank_icir: float
    bars: int


def ic_by_bar(scores: Floats, returns: Floats) -> tuple[Floats, Floats]:
    """Pearson and Spearman (average ties) of each row of [bars, stocks], over the stocks finite in both.

    A bar with under three such stocks, or with a constant side, gives NaN.
    """
    both = np.isfinite(scores) & np.isfinite(returns)
    scores, returns = (np.where(both, side, np.nan).astype(np.float64) for side in (scores, returns))
    score_ranks, return_ranks = average_ranks(scores), average_ranks(returns)
    rank_ic = _pearson(score_ranks, return_ranks)
    # Ranks show a constant side exactly, where the values' own variance would be rounding noise.
    return np.where(np.isnan(rank_ic), np.nan, _pearson(scores, returns)), rank_ic


def summarise_ic(ic: Floats, rank_ic: Floats) -> IcSummary:
    (mean, ratio), (rank_mean, rank_ratio) = _mean_and_ratio(ic), _mean_and_ratio(rank_ic)
    return IcSummary(mean, rank_mean, ratio, rank_ratio, int(np.isfinite(rank_ic).sum()))


def average_ranks(values: Floats) -> Floats:
    """Ranks from 1 within each row; ties share their average, and NaN stays NaN."""
    return pd.DataFrame(values).rank(axis=1).to_numpy()


def _pearson(left: Floats, right: Floats) -> Floats:
    count = np.isfinite(left).sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = (np.nan_to_num(x - np.nansum(x, axis=1, keepdims=True) / count) for x in (left, right))
        correlation = (left * right).sum(axis=1) / np.sqrt((left**2).sum(axis=1) * (right**2).sum(axis=1))
    return np.where(count[:, 0] >= MIN_STOCKS, correlation, np.nan)


def _mean_and_ratio(series: Floats) -> tuple[float, float]:
    known = series[np.isfinite(series)]
    mean = float(known.mean()) if len(known) else np.nan
    spread = float(known.std(ddof=1)) if len(known) > 1 else 0.0
    return mean, mean / spread if spread else np.nan
