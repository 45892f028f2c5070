"""python -m benchmarks [NAME...]: each prints Markdown tables. Run them on an idle machine."""

import importlib
import inspect
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

QUICK = ["serving", "bodies", "reading", "sizes", "training", "predicting", "commands"]
LONG = ["streaming", "year", "readers", "kills", "gpu"]


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: {QUICK}. Also: {LONG}.")] = None,
    rounds: Annotated[
        int | None, typer.Option(help="Bars, windows or kills, in place of the default.")
    ] = None,
    triton_python: Annotated[Path | None, typer.Option(help="A Python that has nvidia-pytriton.")] = None,
    device: Annotated[str | None, typer.Option(help="For `gpu`: cpu rehearses it.")] = None,
) -> None:
    options = {"rounds": rounds, "triton_python": triton_python, "device": device}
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
