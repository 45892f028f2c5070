"""GRU and DeepAR."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import WIDTH, Baseline, Probabilistic


class GRU(Baseline):
    """A state carried through update and reset gates (Chung et al., 2014)."""

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.out = nn.GRUCell(WIDTH, WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        state = None
        for step in windows.unbind(dim=1):
            state = self.cell(step, state)
        return self.out(state).squeeze(-1)


class DeepAR(Probabilistic):
    """An LSTM that gives a Gaussian at each step, and reads its draw at the next (Salinas et al., 2020).

    Evaluation feeds back the mean in place of a draw. The score is the last mean.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.gaussian = nn.LSTMCell(WIDTH + 1, WIDTH), nn.Linear(WIDTH, 2)

    def forward(self, windows: Tensor) -> Tensor:
        return self._last_gaussian(windows)[0]

    def loss(self, windows: Tensor, labels: Tensor) -> Tensor:
        mean, deviation = self._last_gaussian(windows)
        return functional.gaussian_nll_loss(mean, labels, deviation.square(), reduction="none")

    def _last_gaussian(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        state = None
        mean = deviation = drawn = windows.new_zeros(len(windows), 1)
        for step in windows.unbind(dim=1):
            state = self.cell(torch.cat([drawn, step], dim=1), state)
            mean, spread = self.gaussian(state[0]).chunk(2, dim=1)
            deviation = functional.softplus(spread)
            drawn = mean + deviation * torch.randn_like(mean) if self.training else mean
        return mean.squeeze(-1).float(), deviation.squeeze(-1).float()
