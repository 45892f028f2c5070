"""PatchTST, Crossformer and iTransformer, whose tokens are pieces of one series."""

from torch import Tensor, nn

from ...model.filters import WINDOW
from .blocks import WIDTH, Attention, Baseline, EncoderLayer, Forecaster, positions


class PatchTST(Forecaster):
    """Attention among overlapping patches of each series alone, with shared weights (Nie et al., 2023)."""

    channels = 4
    patch, stride = 8, 4

    def __init__(self) -> None:
        super().__init__()
        patches = (WINDOW - self.patch) // self.stride + 1
        self.embed, self.positions = nn.Linear(self.patch, WIDTH), positions(patches)
        self.layer, self.out = EncoderLayer(), nn.Linear(patches * WIDTH, 1)

    def forecast(self, series: Tensor) -> Tensor:
        tokens = self.embed(series.unfold(-1, self.patch, self.stride)) + self.positions
        return self.out(self.layer(tokens).flatten(2))


class Crossformer(Baseline):
    """Attention across each series' segments, then across series through routers (Zhang and Yan, 2023)."""

    channels = 4
    segment = 8
    routers_each = 2

    def __init__(self) -> None:
        super().__init__()
        segments = WINDOW // self.segment
        self.embed, self.positions = nn.Linear(self.segment, WIDTH), positions(self.channels, segments)
        self.routers = positions(segments, self.routers_each)
        self.across_time, self.collect, self.across_series = EncoderLayer(), Attention(), EncoderLayer()
        self.out = nn.Linear(self.channels * segments * WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        tokens = self.embed(windows.mT.unflatten(-1, (-1, self.segment))) + self.positions
        return self.out(self.two_stages(tokens).flatten(1)).squeeze(-1)

    def two_stages(self, tokens: Tensor) -> Tensor:
        """[windows, series, segments, d] -> [windows, segments, series, d]."""
        tokens = self.across_time(tokens).transpose(1, 2).contiguous()
        return self.across_series(tokens, self.collect(self.routers, tokens))


class ITransformer(Forecaster):
    """Each whole series is one token, and attention runs across series (Liu et al., 2024)."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.layer, self.out = nn.Linear(WINDOW, WIDTH), EncoderLayer(), nn.Linear(WIDTH, 1)

    def forecast(self, series: Tensor) -> Tensor:
        return self.out(self.layer(self.embed(series)))
