"""TCN, TimesNet and ModernTCN."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

from ...model.filters import WINDOW
from .blocks import WIDTH, Baseline, Forecaster, StepConv


class TCN(Baseline):
    """Residual causal convolutions of size 2, dilated by 1, 2, 4 and 8 (Bai et al., 2018).

    The last step's output reads only every second output of the level below, so the others are left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(weight_norm(nn.Linear(2 * WIDTH, WIDTH)) for _ in range(4))
        self.out = nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        x = windows
        for level in self.levels:
            x = (x[:, 1::2] + level(x.reshape(len(x), -1, 2 * WIDTH)).relu()).relu()
        return self.out(x).flatten()


class Inception(nn.Module):
    """The sum of a 1 by 1 and a 3 by 3 convolution, run as one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.point = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.square = nn.Conv2d(inputs, outputs, 3)

    def forward(self, grid: Tensor) -> Tensor:
        kernel = self.square.weight + functional.pad(self.point.weight, (1, 1, 1, 1))
        return functional.conv2d(grid, kernel, self.square.bias, padding=1)


class TimesNet(Baseline):
    """Folds a window by each of its strongest periods, and convolves it in 2D (Wu et al., 2023)."""

    periods = 2
    bottleneck = 16

    def __init__(self) -> None:
        super().__init__()
        self.convolve = nn.Sequential(
            Inception(WIDTH, self.bottleneck), nn.GELU(), Inception(self.bottleneck, WIDTH)
        )
        self.norm, self.out = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        amplitudes, periods = self.strongest_periods(windows)
        weights, last = amplitudes.softmax(dim=1), windows[:, -1]
        for period in periods.unique().tolist():
            shares = (weights * (periods == period)).sum(dim=1, keepdim=True)
            rows = (periods == period).any(dim=1).nonzero().squeeze(1)
            change = self.convolve(self.fold(windows.index_select(0, rows), period))[..., -1, -1]
            last = last.index_add(0, rows, (change * shares[rows]).to(last.dtype))
        return self.out(self.norm(last)).squeeze(-1)

    def strongest_periods(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Each window's own amplitudes and periods, both [windows, 2]."""
        waves = torch.fft.rfft(torch.eye(WINDOW, device=windows.device), dim=0)[1:]
        real, imaginary = (torch.cat([waves.real, waves.imag]) @ windows.detach()).chunk(2, dim=1)
        amplitudes, places = (real.square() + imaginary.square()).sqrt().mean(dim=2).topk(self.periods)
        return amplitudes, WINDOW // (places + 1)

    def fold(self, windows: Tensor, period: int) -> Tensor:
        """[windows, channels, cycles, period], cut to the corner that reaches the last step."""
        cycles = functional.pad(windows, (0, 0, -WINDOW % period, 0)).unflatten(1, (-1, period))
        return cycles[:, -3:, -3:].contiguous().permute(0, 3, 1, 2)


class GroupedFeedForward(nn.Module):
    """A feed-forward network for each group of [groups, rows, width]: two grouped 1 by 1 convolutions."""

    def __init__(self, groups: int, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.empty(2, groups, width, width).uniform_(-1, 1) / width**0.5)
        self.biases = nn.Parameter(torch.zeros(2, groups, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        hidden = functional.gelu(torch.baddbmm(self.biases[0], x, self.weights[0]))
        return torch.baddbmm(self.biases[1], hidden, self.weights[1])


class ModernTCN(Forecaster):
    """Mixes time by a large depthwise kernel, then features, then series, apart (Luo and Wang, 2024)."""

    channels = 4
    patch = 4

    def __init__(self) -> None:
        super().__init__()
        patches, depth = WINDOW // self.patch, self.channels * WIDTH
        self.embed = nn.Linear(self.patch, WIDTH)
        self.across_time = StepConv(depth, 2 * patches - 1, groups=depth)
        self.norm = nn.LayerNorm(WIDTH)
        self.across_features = GroupedFeedForward(self.channels, WIDTH)
        self.across_series = GroupedFeedForward(WIDTH, self.channels)
        self.out = nn.Linear(patches * WIDTH, 1)

    def forecast(self, series: Tensor) -> Tensor:
        x = self.embed(
            series.unflatten(-1, (-1, self.patch)).transpose(1, 2)
        )  # [windows, patches, series, d]
        mixed = self.norm(self.across_time(x.flatten(2)).reshape(-1, self.channels, WIDTH))
        mixed = self.across_features(mixed.transpose(0, 1))  # [series, windows * patches, d]
        mixed = self.across_series(mixed.transpose(0, 2).contiguous())  # [d, windows * patches, series]
        return self.out((x + mixed.permute(1, 2, 0).reshape(x.shape)).transpose(1, 2).flatten(2))
