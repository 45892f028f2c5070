"""The NaN filter and the completeness filter, shared by training, `predict` and the service."""

from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..market.arrays import Floats, Mask
from .scaling import Scaling

WINDOW = 16
CACHED_VALUES = 1 << 16


class RowState(IntEnum):
    VALID = 0
    NON_FINITE = 1
    OUT_OF_RANGE = 2


def screen(values: Floats, scaling: Scaling) -> NDArray[np.uint8]:
    """The NaN filter: the `RowState` of each row of [rows, factors]."""
    rows = max(1, CACHED_VALUES // values.shape[1])
    valid = np.empty(len(values), bool)
    for start in range(0, len(values), rows):
        usable(values[start : start + rows], scaling).all(axis=1, out=valid[start : start + rows])
    states = np.zeros(len(values), np.uint8)
    finite = np.isfinite(values[~valid]).all(axis=1)
    states[~valid] = np.where(finite, RowState.OUT_OF_RANGE, RowState.NON_FINITE)
    return states


def usable(values: Floats, scaling: Scaling) -> Mask:
    """Which values are finite and inside their factor's bounds. NaN fails both comparisons."""
    return (values >= scaling.bounds.lowest) & (values <= scaling.bounds.highest)


def complete(valid: Mask) -> Mask:
    """The completeness filter: [bars, stocks] -> [bars - 15, stocks], true if valid in all 16 steps."""
    return np.asarray(sliding_window_view(valid, WINDOW, axis=0).all(axis=-1))


def averaged(valid: Mask, members: Mask) -> Mask:
    """Who makes beta, along the last axis: the valid members, or all valid stocks if there is none."""
    chosen = valid & members
    return np.where(chosen.any(axis=-1, keepdims=True), chosen, valid)
