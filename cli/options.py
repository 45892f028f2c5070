"""Arguments that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer


def date_option(meaning: str) -> Any:
    return typer.Option(parser=date.fromisoformat, metavar="YYYY-MM-DD", help=meaning)


DatasetPath = Annotated[Path, typer.Argument(metavar="DATASET", help="A folder made by `prepare`.")]
BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder made by `train`.")]
Start = Annotated[date | None, date_option("The first day, included.")]
End = Annotated[date | None, date_option("The last day, included.")]
TrainEnd = Annotated[date | None, date_option("The last training day. Default: 70% of the days.")]
ValidEnd = Annotated[date | None, date_option("The last validation day. Default: half of the days left.")]
UniverseFile = Annotated[Path | None, typer.Option(help="A table of symbol, start, end.")]
Url = Annotated[str, typer.Option(envvar="TRANSALPHA_URL", help="The service's address.")]

DEFAULT_URL = "http://127.0.0.1:8000"
