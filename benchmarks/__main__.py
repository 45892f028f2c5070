"""python -m benchmarks [NAME...]: each prints Markdown tables. Run them on an idle machine."""

import importlib
import inspect
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

QUICK = ["serving", "bodies", "reading", "sizes", "training", "predicting", "commands"]
LONG = ["spaced", "streaming", "year", "readers", "kills", "gpu", "feed_checks"]


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: {QUICK}. Also: {LONG}.")] = None,
    rounds: Annotated[
        int | None, typer.Option(help="Bars, windows or kills, in place of the default.")
    ] = None,
    triton_python: Annotated[Path | None, typer.Option(help="A Python that has nvidia-pytriton.")] = None,
    device: Annotated[str | None, typer.Option(help="For `gpu`: cpu rehearses it.")] = None,
    bundle: Annotated[Path | None, typer.Option(help="For `feed_checks`: a model of real bars.")] = None,
    dataset: Annotated[Path | None, typer.Option(help="For `feed_checks`: its dataset.")] = None,
    end: Annotated[str | None, typer.Option(help="For `feed_checks`: the last day.")] = None,
) -> None:
    options = dict(locals())
    if "feed_checks" in (names or ()) and not (bundle and dataset):
        raise typer.BadParameter("feed_checks needs --bundle and --dataset")
    if unknown := set(names or ()) - {*QUICK, *LONG}:
        raise typer.BadParameter(f"no benchmark is named {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="transalpha-benchmark-") as folder:
        for name in names or QUICK:
            module = importlib.import_module(f"benchmarks.{name}")
            print(f"\n## {module.__doc__} ({os.cpu_count()} cores)", flush=True)
            takes = inspect.signature(module.main).parameters
            module.main(
                Path(folder), **{key: value for key, value in options.items() if value and key in takes}
            )


typer.run(main)
