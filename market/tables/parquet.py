"""Parquet files in bounded memory, however large their row groups."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# pyarrow holds a page, a dictionary and their compressed forms for each column: some 3 MB in all.
COLUMNS_AT_ONCE = 200
LARGE_ROW_GROUP_BYTES = 256 << 20


def open_parquet(path: Path) -> pq.ParquetFile:
    # Without a buffer size, pyarrow loads a whole row group however small the batches are.
    return pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)


def parquet_batches(file: pq.ParquetFile, rows: int) -> Iterator[pa.RecordBatch]:
    footer = file.metadata
    groups = range(footer.num_row_groups)
    largest = max((footer.row_group(group).total_byte_size for group in groups), default=0)
    if footer.num_columns <= COLUMNS_AT_ONCE or largest <= LARGE_ROW_GROUP_BYTES:
        yield from file.iter_batches(rows)
    else:
        for group in groups:
            yield from _staged_batches(file, group, rows)
    pa.default_memory_pool().release_unused()


def _staged_batches(file: pq.ParquetFile, group: int, rows: int) -> Iterator[pa.RecordBatch]:
    """Unpack a row group to disk some columns at a time, then join the columns again."""
    names = file.schema_arrow.names
    with tempfile.TemporaryFile() as scratch:
        stages = []
        for start in range(0, len(names), COLUMNS_AT_ONCE):
            batches = file.iter_batches(rows, [group], names[start : start + COLUMNS_AT_ONCE])
            stages.append([(scratch.tell(), scratch.write(_stream(batch))) for batch in batches])
        for places in zip(*stages, strict=True):
            parts = []
            for position, size in places:
                scratch.seek(position)
                parts.append(pa.ipc.open_stream(scratch.read(size)).read_next_batch())
            yield pa.record_batch([column for part in parts for column in part.columns], names=names)


def _stream(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue())
