"""A network's scores for a period, while it is still in torch."""

from functools import cache, partial

import torch

from ..market.scores import Scores
from ..model.filters import WINDOW
from .devices import spare_bytes
from .distributed import ProcessGroup
from .objectives import Network
from .run_network import RunNetwork
from .runs import RunSource


class PeriodScorer:
    """A `repeated` period stays on a GPU if it fits. A CPU reads it as quickly from the memory map."""

    def __init__(self, source: RunSource, bars: range, group: ProcessGroup, repeated: bool = False) -> None:
        self._source, self._bars, self._group = source, bars, group
        self._runs = group.share(source.cut(bars, 2 * source.recipe.run_length))
        self._read = partial(source.run, device=group.device)
        size = sum(len(run) + WINDOW - 1 for run in self._runs) * source.dataset.values(bars[:1]).nbytes
        if repeated and group.device.type == "cuda" and size <= spare_bytes(group.device):
            self._read = cache(self._read)

    @torch.no_grad()
    def __call__(self, network: Network) -> Scores:
        """Scores for the stocks that pass the filters. The tradable forecasts are not calibrated."""
        source, bars = self._source, self._bars
        network.eval()
        horizons = source.horizons if isinstance(network, RunNetwork) else []
        values = torch.zeros(1 + len(horizons), len(bars), len(source.dataset.symbols))
        values[:, : max(0, WINDOW - 1 - bars.start)] = torch.nan
        for windows in self._runs:
            run = self._read(windows)
            if horizons:
                scores, tradable = network.forecast_run(run.factors, run.valid, run.averaged)
                forecasts = torch.cat([scores[None], tradable.movedim(-1, 0)])
            else:
                forecasts = network.score_run(run.factors, run.valid, run.averaged)[None]
            at = slice(windows.start - bars.start, windows.stop - bars.start)
            values[:, at] = forecasts.where(run.ranked, torch.nan).cpu()
        self._group.all_reduce([values])
        scores, *tradable = values.numpy()
        by_horizon = dict(zip(horizons, tradable, strict=True))
        return Scores(bars, scores, by_horizon, source.recipe.horizon, source.recipe.entry)


def score_bars(network: Network, source: RunSource, bars: range, group: ProcessGroup) -> Scores:
    return PeriodScorer(source, bars, group)(network)
