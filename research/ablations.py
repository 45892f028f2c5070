"""TransAlpha without one of its three parts."""

import torch
from torch import Tensor, nn

from ..model.filters import WINDOW
from ..model.network import LEAST_LOG_GATE, TransAlpha
from ..model.pooling import Pool


def without_csd(network: TransAlpha) -> TransAlpha:
    """The factors go to the projection as they are."""
    network.add_module("denoise", _NoDenoise())
    return network


def without_tag(network: TransAlpha) -> TransAlpha:
    """Every step has the weight 1/16."""
    network.add_module("gate", _EvenGate())
    return network


class WithoutPooling(nn.Module):
    """The head reads the gate's weighted mean over steps, in place of the last step and the maximum."""

    def __init__(self, network: TransAlpha) -> None:
        super().__init__()
        width = network.project.out_features
        network.head.hidden = nn.Linear(width, width)
        self.network = network

    def score_run(self, factors: Tensor, valid: Tensor, averaged: Tensor) -> Tensor:
        mean = weighted_mean(self.network.encode_run(factors, valid, averaged))
        return self.network.head(mean[..., :0], mean)


def weighted_mean(bars: Pool[Tensor]) -> Tensor:
    """[bars, stocks, width] -> [bars - 15, stocks, width]."""
    z, logits = bars
    gates = (logits - logits.detach().amax(dim=0)).clamp(min=LEAST_LOG_GATE).exp()
    in_window = z.new_ones(len(z) - WINDOW + 1, len(z)).triu().tril(WINDOW - 1)
    return torch.tensordot(in_window, z * gates, 1) / torch.tensordot(in_window, gates, 1)


class _NoDenoise(nn.Module):
    def forward(self, x: Tensor, averaged: Tensor) -> tuple[Tensor, Tensor]:
        return x, torch.zeros_like(x[..., :1, :])


class _EvenGate(nn.Module):
    def forward(self, z: Tensor) -> Tensor:
        return torch.zeros_like(z[..., :1])
