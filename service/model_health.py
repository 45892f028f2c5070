"""Signs that a model has gone off: factors that drift, and rankings that stop predicting."""

import numpy as np

from ..market.arrays import Floats
from ..market.ic import ic_by_bar
from ..market.ranking import Ranking
from ..market.snapshot import RETURN_COLUMN, Snapshot
from ..market.symbols import as_symbols, positions
from ..model.bundle import Manifest
from ..model.filters import WINDOW, RowState, screen

SAMPLED_STOCKS = 1000
KEPT_ICS = 80


class ModelHealth:
    """What one version has seen since it was loaded, by bar. A bar seen again replaces its entry."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._moments: dict[int, Floats] = {}
        self.live_ics: dict[int, float] = {}

    def observe(self, time: int, snapshot: Snapshot, previous: Ranking | None) -> None:
        """`previous` is the ranking of the bar just before."""
        manifest = self._manifest
        if not snapshot.lacks(manifest.factors):
            rows = np.random.default_rng(time).permutation(len(snapshot.values))[:SAMPLED_STOCKS]
            values = snapshot.select(manifest.factors)[rows]
            values = values[screen(values, manifest.scaling) == RowState.VALID]
            if len(values):
                deviations = np.where(manifest.factor_deviations, manifest.factor_deviations, np.nan)
                scores = (values - manifest.factor_means) / deviations
                moments = np.array([scores.mean(axis=0), np.square(scores).mean(axis=0)])
                self._moments = _last(self._moments | {time: moments}, WINDOW)
        if previous and previous.stocks_ranked and not snapshot.lacks([RETURN_COLUMN]):
            returns = np.append(snapshot.select([RETURN_COLUMN]), np.nan)
            rows = positions(as_symbols(previous.to_polars()["symbol"]), snapshot.symbols)
            [rank_ic] = ic_by_bar(previous.table["score"].to_numpy()[None], returns[rows][None])[1]
            if np.isfinite(rank_ic):
                self.live_ics = _last(self.live_ics | {time: float(rank_ic)}, KEPT_ICS)

    def drift(self) -> dict[str, tuple[float, float]]:
        """Each factor's mean and deviation over recent bars, in training deviations from the training mean.

        A whole window is averaged, since a market-wide factor such as the time of day swings within one.
        """
        if not self._moments:
            return {}
        mean, square = np.mean(list(self._moments.values()), axis=0)
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return {
            name: (m, s)
            for name, m, s in zip(self._manifest.factors, mean, spread, strict=True)
            if np.isfinite(m)
        }


def _last(by_time: dict, count: int) -> dict:
    return dict(sorted(by_time.items())[-count:])
