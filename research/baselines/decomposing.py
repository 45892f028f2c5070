"""Autoformer and FEDformer, which take the trend out after each sub-layer."""

import torch
from torch import Tensor, nn

from ...model.filters import WINDOW
from .blocks import WIDTH, Baseline, MovingAverage, feed_forward

FOURIER_HEADS = 4


class Decomposing(Baseline):
    """One layer works on the seasonal part, while the trends that it sheds add up. The score reads both."""

    def __init__(self, mixer: nn.Module, first_trend: nn.Module, second_trend: nn.Module) -> None:
        super().__init__()
        self.mixer, self.feed_forward = mixer, feed_forward()
        self.first_trend, self.second_trend = first_trend, second_trend
        self.norm = nn.LayerNorm(WIDTH)
        self.of_season, self.of_trend = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 1, bias=False)

    def forward(self, windows: Tensor) -> Tensor:
        x = windows + self.mixer(windows)
        first = self.first_trend(x)
        x = x - first
        x = x + self.feed_forward(x)
        second = self.second_trend(x)[:, -1]
        return (self.of_season(self.norm(x[:, -1] - second)) + self.of_trend(first[:, -1] + second)).flatten()


class AutoCorrelation(nn.Module):
    """Averages the values rolled by the delays at which a window's own queries and keys correlate most."""

    lags: Tensor
    delays = 3

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        step = torch.arange(WINDOW)
        self.register_buffer("lags", (step[:, None] - step) % WINDOW, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        strongest, delays = self.correlation(self.query(x), self.key(x)).topk(self.delays)
        weights = x.new_zeros(len(x), WINDOW).scatter(1, delays, strongest.softmax(dim=1).to(x.dtype))
        rolls = weights.index_select(1, self.lags.T.flatten()).view(-1, WINDOW, WINDOW)
        return self.out(rolls @ self.value(x))

    def correlation(self, query: Tensor, key: Tensor) -> Tensor:
        """The circular correlation [windows, delays]. On 16 steps direct sums are quicker than an FFT."""
        products = (query @ key.mT).flatten(1) / WIDTH
        return query.new_zeros(len(query), WINDOW).index_add(1, self.lags.flatten(), products)


class Autoformer(Decomposing):
    """Auto-correlation in place of attention, with moving-average decomposition (Wu et al., 2021)."""

    def __init__(self) -> None:
        super().__init__(AutoCorrelation(), MovingAverage(5), MovingAverage(5))


class FourierBlock(nn.Module):
    """Keeps a random few frequencies, drawn when the model is made, and gives each a complex matrix."""

    waves: Tensor
    modes = 4

    def __init__(self) -> None:
        super().__init__()
        size = WIDTH // FOURIER_HEADS
        self.value, self.out = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.weights = nn.Parameter(torch.randn(2, self.modes, FOURIER_HEADS, size, size) / size)
        kept = torch.randperm(WINDOW // 2 - 1)[: self.modes] + 1
        waves = torch.fft.rfft(torch.eye(WINDOW), dim=0)[kept] * (2 / WINDOW) ** 0.5
        self.register_buffer("waves", torch.view_as_real(waves).transpose(1, 2).flatten(0, 1))

    def forward(self, x: Tensor) -> Tensor:
        waves = self.waves.expand(len(x), -1, -1)
        spectrum = self.value(waves @ x).view(len(x), self.modes, 2, FOURIER_HEADS, -1)
        real, imaginary = self.weights
        product = torch.stack([torch.stack([real, imaginary]), torch.stack([-imaginary, real])])
        mixed = torch.einsum("nmahi,abmhio->nmbho", spectrum, product).reshape(len(x), -1, WIDTH)
        return waves.mT @ self.out(mixed)


class MixedTrend(nn.Module):
    """A mixture of moving averages of several lengths, weighted by each step's own values."""

    lengths = (3, 9)

    def __init__(self) -> None:
        super().__init__()
        self.short, self.long = map(MovingAverage, self.lengths)
        self.gate = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.lerp(self.short.weights, self.long.weights, self.gate(x).float().sigmoid()) @ x


class FEDformer(Decomposing):
    """A frequency-enhanced block in place of attention, with a mixture of trends (Zhou et al., 2022)."""

    def __init__(self) -> None:
        super().__init__(FourierBlock(), MixedTrend(), MixedTrend())
