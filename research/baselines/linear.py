"""DLinear, RLinear and TiDE."""

import torch
from torch import Tensor, nn

from ...model.filters import WINDOW
from .blocks import WIDTH, Baseline, Forecaster, MovingAverage, feed_forward


class DLinear(Baseline):
    """One linear map of each series' trend plus another of its remainder (Zeng et al., 2023)."""

    channels = Forecaster.channels

    def __init__(self) -> None:
        super().__init__()
        self.average = MovingAverage(5)
        self.of_trend, self.of_remainder = (nn.Linear(WINDOW * self.channels, 1) for _ in range(2))

    def forward(self, windows: Tensor) -> Tensor:
        trend = self.average(windows)
        return (self.of_trend(trend.flatten(1)) + self.of_remainder((windows - trend).flatten(1))).squeeze(-1)


class RLinear(Forecaster):
    """One linear map over time, inside reversible instance normalisation (Li et al., 2023)."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(WINDOW, 1)

    def forecast(self, series: Tensor) -> Tensor:
        return self.linear(series)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, normalised: bool = True) -> None:
        super().__init__()
        self.dense, self.skip = feed_forward(inputs, outputs), nn.Linear(inputs, outputs)
        self.norm = nn.LayerNorm(outputs) if normalised else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.dense(x) + self.skip(x))


class TiDE(Baseline):
    """A dense encoder and decoder over the look-back and its projected covariates (Das et al., 2023).

    The first latent series is the one forecast, and the others are its covariates.
    """

    channels = 16
    projected = 4

    def __init__(self) -> None:
        super().__init__()
        self.project = Residual(self.channels - 1, self.projected, normalised=False)
        self.encoder = Residual(WINDOW * (1 + self.projected), WIDTH)
        self.decoder = Residual(WIDTH, WIDTH)
        self.temporal_decoder = Residual(WIDTH + self.projected, 1, normalised=False)
        self.look_back = nn.Linear(WINDOW, 1)

    def forward(self, windows: Tensor) -> Tensor:
        past, covariates = windows[..., 0], self.project(windows[..., 1:])
        decoded = self.decoder(self.encoder(torch.cat([past, covariates.flatten(1)], dim=1)))
        forecast = self.temporal_decoder(torch.cat([decoded, covariates[:, -1]], dim=1))
        return (forecast + self.look_back(past)).squeeze(-1)
