"""The user's list of days on which the exchange is closed."""

import re
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from .chunk import Chunk
from .lines import utf8_pieces
from .times import TimeReader


def read_holidays(path: Path) -> list[date]:
    """A text file with a date at the start of each line. It may have a header, names and `#` comments."""
    with Path(path).open("rb") as file:
        lines = b"".join(utf8_pieces(file, str(path))).decode(errors="replace").splitlines()
    cells = [re.split(r"[,;\t#]| +(?=[^\d\s]{4})", line)[0].strip('\ufeff" ') for line in lines]
    first = next((row for row, cell in enumerate(cells) if re.search(r"\d\D*\d\D*\d\D*\d\D*\d", cell)), None)
    if first is None:
        first = 1 if cells and not re.search(r"\d", cells[0]) else 0
    frame = pl.DataFrame({"date": cells[first:]}, {"date": pl.String})
    chunk = Chunk(frame, str(path), np.arange(first, len(cells)) + 1)
    return sorted({day for day in TimeReader(ZoneInfo("UTC"), lambda: [chunk]).dates(chunk, "date") if day})
