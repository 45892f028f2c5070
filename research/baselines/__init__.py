"""The 15 networks that the paper compares TransAlpha with. `Windowed` fits each to the one fit loop."""

from .adapter import Windowed
from .blocks import Baseline
from .convolutional import TCN, ModernTCN, TimesNet
from .decomposing import Autoformer, FEDformer
from .linear import DLinear, RLinear, TiDE
from .recurrent import GRU, DeepAR
from .sparse import Informer, Pyraformer
from .variates import Crossformer, ITransformer, PatchTST

BASELINES: dict[str, type[Baseline]] = {
    baseline.__name__.lower(): baseline
    for baseline in (
        *(DLinear, RLinear, TiDE),
        *(GRU, DeepAR, TCN, TimesNet, ModernTCN),
        *(Informer, Autoformer, PatchTST, Pyraformer, Crossformer, FEDformer, ITransformer),
    )
}

__all__ = ["BASELINES", "Baseline", "Windowed"]
