"""What the baselines share. A sequence is [windows, steps, channels] throughout."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...model.filters import WINDOW

WIDTH = 64
HEADS = 2


class Baseline(nn.Module):
    """[windows, 16, channels] -> scores [windows]. No window's score depends on another window."""

    channels = WIDTH


class Probabilistic(Baseline):
    """Its paper trains it by likelihood. The others' use the squared error, and take the recipe's loss."""

    def loss(self, windows: Tensor, labels: Tensor) -> Tensor:
        """Each label's negative log-likelihood [windows]."""
        raise NotImplementedError


class Forecaster(Baseline):
    """Forecasts a few latent series inside reversible instance normalisation, and mixes the forecasts.

    Each forecast gets its series' level and spread back, so the factors' levels reach the score. The level is
    the last value: from the mean, a model spends many steps only on finding that value again.
    """

    channels = 8

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(self.channels, 1)

    def forward(self, windows: Tensor) -> Tensor:
        return self.mix(self.next_values(windows.mT.contiguous())).squeeze(-1)

    def next_values(self, series: Tensor) -> Tensor:
        """[windows, series, 16] -> [windows, series]."""
        level = series[..., -1:]
        centred = series - level
        spread = (centred.square().mean(dim=-1, keepdim=True) + 1e-5).sqrt()
        return torch.addcmul(level, self.forecast(centred / spread), spread).squeeze(-1)

    def forecast(self, series: Tensor) -> Tensor:
        """Normalised [windows, series, 16] -> [windows, series, 1]."""
        raise NotImplementedError


class MovingAverage(nn.Module):
    """The centred average over steps, with the first and last step repeated past the ends."""

    weights: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        reached = (torch.arange(WINDOW)[:, None] + torch.arange(length) - length // 2).clamp(0, WINDOW - 1)
        self.register_buffer("weights", functional.one_hot(reached).float().mean(dim=1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.weights.expand(len(x), -1, -1) @ x


class StepConv(nn.Conv2d):
    """A convolution over steps that keeps their number, and the channels last, where it is quickest."""

    def __init__(self, channels: int, size: int, groups: int = 1) -> None:
        super().__init__(channels, channels, (1, size), padding=(0, size // 2), groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.unsqueeze(1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class Attention(nn.Module):
    """Multi-head attention of [..., queries, width] on [..., keys, width]. Subclasses change `attend`."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, queries: Tensor, context: Tensor, **options: Any) -> Tensor:
        parts = self.query(queries), self.key(context), self.value(context)
        heads = (part.unflatten(-1, (HEADS, -1)).transpose(-2, -3) for part in parts)
        return self.out(self.attend(*heads, **options).transpose(-2, -3).flatten(-2))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, allowed: Tensor | None = None) -> Tensor:
        logits = affinity(query, key)
        return softmax(logits if allowed is None else logits.where(allowed, -torch.inf)) @ value


class EncoderLayer(nn.Module):
    """Attention and a feed-forward network, each added to its input and normalised."""

    def __init__(self, attention: Attention | None = None) -> None:
        super().__init__()
        self.attention, self.feed_forward = attention or Attention(), feed_forward()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, context: Tensor | None = None, **options: Any) -> Tensor:
        x = self.first_norm(x + self.attention(x, x if context is None else context, **options))
        return self.second_norm(x + self.feed_forward(x))


def affinity(query: Tensor, key: Tensor) -> Tensor:
    return query @ key.mT / math.sqrt(query.shape[-1])


def softmax(logits: Tensor) -> Tensor:
    """Over the last axis. Torch's own CPU kernel is several times slower on rows shorter than 16."""
    weights = (logits - logits.detach().amax(dim=-1, keepdim=True)).exp()
    return weights / weights.sum(dim=-1, keepdim=True)


def feed_forward(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs))


def positions(*shape: int) -> nn.Parameter:
    """A learned embedding of each place."""
    return nn.Parameter(0.02 * torch.randn(*shape, WIDTH))
