"""Columns of numbers as one matrix in row order."""

import numpy as np
import pyarrow as pa

from ..arrays import Floats

BLOCK_ROWS = 256  # few enough that the rows being written stay in the cache


def is_number(kind: pa.DataType) -> bool:
    kind = kind.value_type if isinstance(kind, pa.DictionaryType) else kind
    checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(check(kind) for check in checks) or pa.types.is_null(kind)


def matrix_of_columns(columns: list[pa.ChunkedArray], rows: int) -> Floats:
    """float32 [rows, columns], NaN for null."""
    if not columns or not rows:
        return np.empty((rows, len(columns)), np.float32)
    single = pa.float32()
    # Through float64, so that a number rounds alike in every format.
    floats = [
        column if column.type == single else column.cast(pa.float64(), safe=False).cast(single, safe=False)
        for column in columns
    ]
    table = pa.table(floats, names=[""] * len(floats)).combine_chunks()
    return table.to_batches()[0].to_tensor(null_to_nan=True, row_major=True).to_numpy()


def row_major(values: np.ndarray) -> Floats:
    """float32 in C order; what is too large for it becomes infinite."""
    if values.dtype == np.float32 and values.flags.c_contiguous:
        return values
    matrix = np.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):
        for start in range(0, len(values), BLOCK_ROWS):
            matrix[start : start + BLOCK_ROWS] = values[start : start + BLOCK_ROWS]
    return matrix
