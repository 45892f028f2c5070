"""From a run of bars to the windows that a baseline reads."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...model.filters import WINDOW
from ...model.inputs import Scaler
from ...model.scaling import Scaling
from ...training.devices import values_at_once
from ...training.loss import mean_by_bar
from ...training.runs import Run
from .blocks import Baseline, Probabilistic

WINDOW_VALUES = 2048  # about the size of a window's activations
WINDOWS_KEPT = 16_384  # in a larger step, activations are recomputed for the backward pass


class Windowed(nn.Module):
    """Scales each bar and maps its factors to the baseline's channels, once for all of its 16 windows.

    A training step runs in `dtype`.
    """

    def __init__(
        self, baseline: Baseline, scaling: Scaling, dropout: float = 0.0, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.scaler = Scaler(scaling)
        self.embed = nn.Linear(len(scaling.centre) + len(scaling.optional), baseline.channels)
        # A few latent series have nothing to spare, so only a full-width embedding is dropped from.
        self.dropout = nn.Dropout(dropout if baseline.channels == Baseline.channels else 0.0)
        self.baseline, self._dtype = baseline, dtype

    def score_run(self, factors: Tensor, valid: Tensor, averaged: Tensor) -> Tensor:
        """[bars, stocks, factors] -> scores [bars - 15, stocks]; zero unless a complete member."""
        wanted = valid.unfold(0, WINDOW, 1).all(dim=-1) & averaged[WINDOW - 1 :]
        return self._by_window(self.baseline, self._inputs(factors, valid, averaged), wanted)

    def own_loss(self, run: Run, labels: Tensor, mask: Tensor) -> Tensor | None:
        """The baseline's negative log-likelihood [windows], if its paper has one."""
        if not isinstance(self.baseline, Probabilistic):
            return None
        inputs = self._inputs(run.factors, run.valid, run.averaged)
        return mean_by_bar(self._by_window(self.baseline.loss, inputs, mask, labels), mask)

    def _inputs(self, factors: Tensor, valid: Tensor, averaged: Tensor) -> Tensor:
        """The scaled factors, a missing one as its bar's mean, then a flag for each optional one's hole."""
        (alpha, beta, holes), _ = self.scaler.split(self.scaler.cleaned(factors, valid), averaged)
        return torch.cat([alpha + beta, holes], dim=-1)

    def _by_window(
        self, function: Callable[..., Tensor], scaled: Tensor, wanted: Tensor, *labels: Tensor
    ) -> Tensor:
        """`function` of each `wanted` window (and its label) as [windows, stocks]; zero elsewhere."""
        stocks = max(1, values_at_once(scaled.device) // WINDOW_VALUES // len(wanted))
        apply = partial(_apply, function)
        if torch.is_grad_enabled() and wanted.sum() > WINDOWS_KEPT:
            apply = partial(checkpoint, apply, use_reentrant=False)
        mixed = self.training and self._dtype == torch.bfloat16
        with torch.autocast(scaled.device.type, torch.bfloat16, mixed):
            steps = self.dropout(self.embed(scaled))
            pieces = zip(*(part.split(stocks, dim=1) for part in (steps, wanted, *labels)), strict=True)
            return torch.cat([apply(*piece) for piece in pieces], dim=1)


def _apply(function: Callable[..., Tensor], steps: Tensor, wanted: Tensor, *labels: Tensor) -> Tensor:
    results = torch.zeros(wanted.shape, device=steps.device)
    first, stock = wanted.nonzero(as_tuple=True)
    if not len(first):
        return results
    rows = (first[:, None] + torch.arange(WINDOW, device=steps.device)) * steps.shape[1] + stock[:, None]
    windows = steps.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return results.masked_scatter(wanted, function(windows, *(part[wanted] for part in labels)).float())
