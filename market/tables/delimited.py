"""CSV as people save it: any common separator or encoding, with titles, empty rows and totals."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from ..errors import InputError
from .chunk import Chunk
from .limits import Limits
from .lines import HEAD_BYTES, Readable, utf8_pieces
from .names import KEYS, Columns, require_distinct, role_of

HEAD_LINES = 30
SEPARATORS = "\t;|, "
REMARK = r"(?i)^\s*(#\D*$|# |(grand )?totals?:?$|sum$|合计|总计|数据来源|source:)"

_NUMBER = re.compile(r"\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|-?inf|)", re.IGNORECASE)
_MOSTLY_NUMBERS = re.compile(r"[-\d.,;eE\s]{60}")
_NUMBER_WITH_COMMA = re.compile(r"\W*[\d.\s']*\d,\d[\d.,eE+-]*\W*")


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    header_lines: int
    numeric: set[str]  # the columns worth trying to parse as floats straight away


def read_csv(file: Readable, source: str, columns: Columns, limits: Limits | None = None) -> Iterator[Chunk]:
    """The rows of a seekable file, a piece at a time; in one piece if there are `limits`."""
    layout, first_row = None, 1
    for data in utf8_pieces(file, source, limits.max_bytes if limits else 0):
        skip = 0
        if layout is None:
            layout = _find_layout(data, source, columns, limits)
            skip = layout.header_lines
        frame = _parse(data, layout, skip, source, limits)
        rows = np.arange(len(frame)) + first_row + skip
        first_row += skip + len(frame)
        named = [name for name in layout.names if not name.startswith("\0")]
        yield _without_furniture(
            Chunk(frame if len(named) == frame.width else frame[named], source, rows, columns)
        )
    if layout is None:
        raise InputError(f"{source} is empty")


def _find_layout(data: bytes, source: str, columns: Columns, limits: Limits | None) -> _Layout:
    head = io.BytesIO(data[: 32 * HEAD_BYTES])
    lines = [line.decode(errors="replace").lstrip("\ufeff") for line in islice(head, HEAD_LINES)]
    lines = [line.replace("\0", "").replace("\r", "") for line in lines]
    # Rows of numbers are all alike: two are enough, and a wide table has thousands of cells in each.
    numeric_lines = [
        at for at, line in enumerate(lines) if len(line) > 1000 and _MOSTLY_NUMBERS.search(line[-200:])
    ]
    lines = lines[: numeric_lines[2] + 1] if len(numeric_lines) > 2 else lines
    separator = max(SEPARATORS, key=lambda mark: _evidence(lines, mark))
    if limits:
        limits.check_shape(0, max(line.count(separator) for line in lines))
    try:
        rows = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
            for line in lines
        ]
    except csv.Error as error:
        raise InputError(f"{source} is not CSV text: {error}") from None

    def likeness_to_header(row: list[str]) -> tuple[int, int]:
        roles = {role_of(cell.strip(), columns) for cell in row if not cell[-1:].isdigit() or cell in columns}
        filled = sum(map(bool, row[1:]))
        return len(roles - {None}) * (2 * filled + 2 >= widest), filled

    widest = max(sum(map(bool, row)) for row in rows)
    at = rows.index(max(rows, key=likeness_to_header))
    width = max(len(row) for row in rows[at:] if not any(row[len(rows[at]) :]))
    names = [cell.strip() for cell in rows[at]] + [""] * (width - len(rows[at]))
    names = [name or (f"\0{place}" if place else "Unnamed: 0") for place, name in enumerate(names)]
    require_distinct(names, source)
    sample = next((row for row in rows[at + 1 :] if any(row)), [])
    numeric = {
        name
        for name, cell in zip(names[1:], sample[1:], strict=False)
        if _NUMBER.fullmatch(cell) and role_of(name, columns) not in (*KEYS, "start", "end")
    }
    has_commas = any("," in cell and _NUMBER_WITH_COMMA.fullmatch(cell[:60]) for cell in sample)
    return _Layout(separator, names, at + 1, set() if has_commas else numeric)


def _evidence(lines: list[str], separator: str) -> tuple[bool, bool, int]:
    """A true separator is on most lines, the header among them; a space is the last resort."""
    counts = [re.sub(r'"[^"]*"', "", line[:2000]).count(separator) for line in lines if line.strip()]
    on_most = 2 * sum(map(bool, counts)) > len(counts)
    between_words = any(re.search(rf'[^\W\d]"?\s*[{separator}]\s*"?\S', line[:2000]) for line in lines)
    usable = on_most and between_words and (separator != " " or len(set(counts)) == 1)
    return usable and separator != " ", usable or separator == ",", sum(map(bool, counts))


def _parse(data: bytes, layout: _Layout, skip: int, source: str, limits: Limits | None) -> pl.DataFrame:
    def read(numeric: set[str]) -> pl.DataFrame:
        return pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            skip_lines=skip,
            schema={name: pl.Float64 if name in numeric else pl.String for name in layout.names},
            encoding="utf8-lossy",
            n_rows=limits.most_rows(len(layout.names)) + 1 if limits else None,
            raise_if_empty=False,
            missing_columns="insert",
        )

    try:
        try:
            frame = read(layout.numeric)
        except pl.exceptions.ComputeError:
            frame = read(set())
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{source} {_why_unreadable(data, layout, skip) or str(error).splitlines()[0]}"
        ) from None
    if limits:
        limits.check_shape(len(frame), frame.width - 1)
    return frame


def _why_unreadable(data: bytes, layout: _Layout, skip: int) -> str | None:
    lines = (line.decode(errors="replace") for line in islice(io.BytesIO(data), skip, None))
    reader = csv.reader(lines, delimiter=layout.separator, strict=True)
    try:
        for row in reader:
            if len(row) > len(layout.names):
                return (
                    f"has {len(row)} cells under {len(layout.names)} headers in the row that starts "
                    f"{layout.separator.join(row)[:60]!r}: quote cells that hold {layout.separator!r}"
                )
    except csv.Error as error:
        return f"has broken quotes or line ends near row {reader.line_num + skip}: {error}"
    return None


def _without_furniture(chunk: Chunk) -> Chunk:
    """Drop empty rows, repeated headers, remarks, totals and a row of units."""
    frame = chunk.frame
    keys = [chunk.roles[role] for role in KEYS if role in chunk.roles] or frame.columns[:1]
    blank = pl.DataFrame([chunk.texts(name).is_null() for name in keys])
    keyless = blank.select(pl.any_horizontal(pl.all())).to_series().to_numpy()
    first = chunk.texts(frame.columns[0]).str.strip_prefix("\ufeff")
    drop = (chunk.texts(keys[0]).str.strip_prefix("\ufeff") == keys[0]).fill_null(False).to_numpy().copy()
    if keyless.any() or frame.width == 1:
        drop |= (keyless | (frame.width == 1)) & first.str.contains(REMARK).fill_null(False).to_numpy()
        digits = pl.all().cast(pl.String).str.contains(r"\d").fill_null(False)
        has_digits = frame.filter(keyless).select(pl.any_horizontal(digits)).to_series().to_numpy()
        drop[keyless] |= ~has_digits
    drop |= first.str.contains(r"^(# |```|Total$|合计$|总计$)").fill_null(False).to_numpy()
    return chunk.keep(~drop)
