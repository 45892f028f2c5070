"""Running one long benchmark as `python -m benchmarks.NAME [ROUNDS]`."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path


def run(main: Callable[..., None]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", help="Bars or kills, in place of the default.")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="transalpha-benchmark-") as folder:
        main(Path(folder), *([rounds] if rounds else []))
