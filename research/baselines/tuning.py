"""How a baseline is trained: its learning rate, and when it stops."""

import logging
from collections.abc import Callable

import numpy as np

from ...training.devices import training_dtype
from ...training.distributed import ProcessGroup
from ...training.fit import fit
from ...training.runs import RunSource
from ..sources import varied
from .adapter import Windowed
from .blocks import Baseline

RATES = (2e-3, 6e-3, 2e-2)
MOST_EPOCHS = 4  # times the recipe's, so that it is patience that stops a baseline
STOPPING = {"patience": 3, "min_gain": 3e-4}

log = logging.getLogger(__name__)


def tune(
    baseline: type[Baseline], source: RunSource, group: ProcessGroup, seconds: float | None
) -> tuple[Callable[[], Windowed], RunSource]:
    """What `fit` needs: a builder of the network, and the source with this baseline's own settings."""
    dtype = training_dtype(source.recipe, group.device)

    def build() -> Windowed:
        return Windowed(baseline(), source.scaling, source.recipe.dropout, dtype)

    def probe(rate: float) -> float:
        short = varied(source, epochs=1, learning_rate=rate)
        fitted = fit(build, short, group, seconds=seconds and seconds / len(RATES))
        return np.nan_to_num(fitted.validation.rank_ic, nan=-1)

    rate, epochs = max(RATES, key=probe), MOST_EPOCHS * source.recipe.epochs
    log.info("%s trains at a learning rate of %g", baseline.__name__, rate)
    # A rate that wins a short probe is too high for a long fit, so it decays.
    return build, varied(source, learning_rate=rate, schedule="inverse_sqrt", epochs=epochs, **STOPPING)
