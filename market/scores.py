"""A model's scores over a span of a dataset."""

from dataclasses import dataclass

import numpy as np

from .arrays import Floats
from .dataset import Dataset, Entry
from .ic import IcSummary, ic_by_bar, summarise_ic

BARS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Scores:
    """`values` is float32 [len(bars), the dataset's symbols], NaN where a stock has no score."""

    bars: range
    values: Floats

    def ic(self, dataset: Dataset, horizon: int = 1, entry: Entry = "close") -> IcSummary:
        pieces = [slice(start, start + BARS_AT_ONCE) for start in range(0, len(self.bars), BARS_AT_ONCE)]
        series = [ic_by_bar(self.values[at], dataset.labels(self.bars[at], horizon, entry)) for at in pieces]
        return summarise_ic(*np.concatenate(series, axis=1))
