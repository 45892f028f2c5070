"""Timing rivals in turn, so that whatever else the machine does falls on all of them alike."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

WARM_UP = 18  # fills a service's window
IDLE_SECONDS = 0.2

Work = Callable[[int], float]  # does the numbered round, and returns its seconds


def seconds(action: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def in_turn(
    rivals: Mapping[str, Work], rounds: int, warm_up: int = WARM_UP, idle: float = IDLE_SECONDS
) -> dict[str, np.ndarray]:
    """Milliseconds of each round, each after a pause in which the machine is idle."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for number in range(warm_up + rounds):
        for name, work in rivals.items():
            time.sleep(idle * (number >= warm_up))
            times[name].append(1000 * work(number))
    return {name: np.array(series[warm_up:]) for name, series in times.items()}


def print_times(times: Mapping[str, np.ndarray]) -> dict[str, float]:
    medians = {name: float(np.median(series)) for name, series in times.items()}
    print_table(
        ["", "median ms", "p99 ms"], ([name, medians[name], np.quantile(times[name], 0.99)] for name in times)
    )
    return medians


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in [header, ["---"] * len(header), *rows]:
        cells = (
            f"{cell:,.{2 if cell < 10 else 1 if cell < 1000 else 0}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
