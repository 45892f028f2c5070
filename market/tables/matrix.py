"""Columns of numbers as one matrix in row order."""

import numpy as np
import pyarrow as pa

from ..arrays import Floats

BLOCK_ROWS = 256  # few enough that the rows being written stay in the cache
_INTEGERS = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())
_OTHERS = (
    pa.null(),
    pa.bool_(),
    pa.float16(),
    pa.float32(),
    pa.float64(),
    pa.decimal128(1),
    pa.decimal256(1),
)
NUMBER_TYPES = {kind.id for kind in (*_INTEGERS, *_OTHERS)}


def is_number(kind: pa.DataType) -> bool:
    return (kind.value_type if isinstance(kind, pa.DictionaryType) else kind).id in NUMBER_TYPES


def matrix_of_table(table: pa.Table) -> Floats:
    """Numeric columns as float32 [rows, columns], NaN for null."""
    if not table.num_columns or not table.num_rows:
        return np.empty(table.shape, np.float32)
    # Other types go through float64, so that a number rounds alike in every format.
    kinds, single, double = {kind.id for kind in table.schema.types}, pa.float32(), pa.float64()
    if kinds not in ({single.id}, {double.id}):
        columns = [
            column if column.type == single else column.cast(double, safe=False) for column in table.columns
        ]
        table = pa.table(columns, names=table.column_names)
    batch = table.combine_chunks().to_batches()[0]
    return row_major(batch.to_tensor(null_to_nan=True, row_major=True).to_numpy())


def row_major(values: np.ndarray) -> Floats:
    """float32 in C order; what is too large for it becomes infinite."""
    if values.dtype == np.float32 and values.flags.c_contiguous:
        return values
    matrix = np.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):
        for start in range(0, len(values), BLOCK_ROWS):
            matrix[start : start + BLOCK_ROWS] = values[start : start + BLOCK_ROWS]
    return matrix
