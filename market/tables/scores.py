"""Scores from any long table of `time, symbol, score`."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..dataset import Dataset
from ..errors import InputError, listed
from ..scores import Scores
from ..symbols import as_symbols, positions
from .chunk import Chunk
from .files import list_files, read_chunks
from .sessions import bars_started_by, place
from .times import TimeReader

log = logging.getLogger(__name__)


def read_scores(path: Path, dataset: Dataset) -> Scores:
    """A file's or folder's scores for the dataset's bars and stocks. Other rows are counted and left out."""
    clock, files = dataset.clock, list_files([path])

    def chunks() -> Iterator[Chunk]:
        return (chunk for file in files for chunk in read_chunks(file, {}))

    reader = TimeReader(clock.timezone, chunks)
    pieces = []
    for chunk in chunks():
        symbols, places = chunk.symbols(clock.calendar)
        stocks = positions(as_symbols(symbols), dataset.symbols)[places]
        pieces.append((reader.times(chunk), stocks, chunk.matrix([chunk.column("score")])[:, 0], chunk.rows))
    if not pieces:
        raise InputError(f"{path} holds no rows")
    times, stocks, scores, rows = map(np.concatenate, zip(*pieces, strict=True))

    distinct, which = np.unique(times, return_inverse=True)
    placed = place(distinct, clock)
    if placed.at_open.any() and not placed.at_close.any() and np.isin(distinct, clock.starts).all():
        log.info("%s is stamped at each bar's start", path)
        distinct = clock.stamps[bars_started_by(distinct, clock)]
    bars = np.where(np.isin(distinct, dataset.times), dataset.times.searchsorted(distinct), -1)[which]
    known = (bars >= 0) & (stocks >= 0)
    if not known.all():
        log.info(
            "%s: left out %d of %d rows, whose time or symbol the dataset lacks",
            path,
            (~known).sum(),
            len(known),
        )
    known &= np.isfinite(scores)
    if not known.any():
        raise InputError(
            f"no score in {path} is for a bar and stock of {dataset.path}, which runs from "
            f"{clock.format(dataset.times[0])} to {clock.format(dataset.times[-1])} "
            f"and has symbols such as {listed(dataset.manifest.symbols[:2])}"
        )

    bars, stocks, scores, rows = bars[known], stocks[known], scores[known], rows[known]
    span = range(bars.min(), bars.max() + 1)
    values = np.full((len(span), len(dataset.symbols)), np.nan, np.float32)
    values[bars - span.start, stocks] = scores
    if (differs := values[bars - span.start, stocks] != scores).any():
        at = int(differs.argmax())
        raise InputError(
            f"{path}, row {rows[at]}: {dataset.manifest.symbols[stocks[at]]} has another score at "
            f"{clock.format(int(dataset.times[bars[at]]))} in another row: keep one of them"
        )
    return Scores(span, values)
