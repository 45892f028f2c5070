"""Turning scores into expected returns."""

import numpy as np

from ..market.dataset import Dataset
from ..market.scores import Scores
from ..model.bundle import Calibration
from ..model.recipe import Recipe


def calibrate(scores: Scores, dataset: Dataset, recipe: Recipe) -> Calibration:
    """Least-squares slopes of return on score, both measured from their bar's mean. Never negative."""
    overnight = dataset.clock.spans_night(dataset.times[scores.bars], recipe.horizon)
    products, squares = np.zeros(2), np.zeros(2)
    for run in dataset.runs(scores.bars):
        for bar, returns in zip(run, dataset.labels(run, recipe.horizon, recipe.entry), strict=True):
            row = bar - scores.bars.start
            known = np.isfinite(scores.values[row]) & np.isfinite(returns)
            if known.any():
                centred = scores.values[row, known] - scores.values[row, known].mean(dtype=float)
                products[int(overnight[row])] += centred @ returns[known]
                squares[int(overnight[row])] += centred @ centred
    slope, overnight_slope = np.divide(products, squares, out=np.zeros(2), where=products > 0)
    return Calibration(slope=slope, overnight_slope=overnight_slope)
