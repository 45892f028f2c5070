"""One bar of 5,000 stocks by 400 factors, from `Client.post` to the full ranking, beside Triton."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.empty import EmptyService
from benchmarks.timing import Work, in_turn, print_table, print_times, seconds
from benchmarks.workload import FACTORS, STOCKS, WIDTH, bar_matrix, symbols_of, trained_bundle
from harness.programs import free_port
from harness.samples import bar_time
from harness.servers import DURABLE, RedisServer, Service
from transalpha.client import Client
from transalpha.client.transport import Transport
from transalpha.market.price_rules import CLOSE, LIMIT_DOWN, LIMIT_UP
from transalpha.model.bundle import STEP_GRAPH, WINDOW_GRAPH, Bundle

ARCHIVE_SECONDS = 1
SYMBOLS = symbols_of(STOCKS)
Bars = Callable[[int], dict]  # the numbered bar, as the arguments of `Client.post`


def steady(bar: int) -> dict:
    return {"data": bar_matrix(bar), "symbols": SYMBOLS, "factors": FACTORS}


def churning(bar: int) -> dict:
    """Each bar lacks a random 1% of the stocks, has 1% that are new, and comes in a new order."""
    listed = np.array(symbols_of(STOCKS + 50 * (bar + 1))[-STOCKS - 50 :])
    return steady(bar) | {"symbols": np.random.default_rng(bar).permutation(listed)[:STOCKS].tolist()}


def priced(bar: int) -> dict:
    """With the columns that mark what can be bought, as `feed` posts them."""
    prices = {CLOSE: 20, LIMIT_UP: 22, LIMIT_DOWN: 18}
    values = np.hstack([bar_matrix(bar), np.tile(np.float32([*prices.values()]), (STOCKS, 1))])
    return {"data": values, "symbols": SYMBOLS, "factors": [*FACTORS, *prices]}


def pandas_frame(bar: int) -> dict:
    return {"data": pd.DataFrame({"symbol": SYMBOLS, **dict(zip(FACTORS, bar_matrix(bar).T, strict=True))})}


def polars_frame(bar: int) -> dict:
    return {"data": pl.DataFrame(bar_matrix(bar), FACTORS).with_columns(symbol=pl.Series(SYMBOLS))}


@contextmanager
def posting(folder: Path, bundle: Bundle, bars: Bars, *options: str, stages: str = "") -> Iterator[Work]:
    """With `stages`, it ends by printing the time of each under that title."""
    with Service(folder, bundle.path, *options) as service, Client(service.url) as client:

        def post(bar: int) -> float:
            elapsed = seconds(client.post, bar_time(bar), **bars(bar))
            assert bar < 15 or client.latest(top=0).status == "ranked"
            return elapsed

        yield post
        if stages:
            medians = httpx.get(f"{service.url}/v1/overview").json()["median_milliseconds"]
            print_table([stages, "median ms"], medians.items())


@contextmanager
def only_sending(folder: Path) -> Iterator[Work]:
    with EmptyService(folder) as service, closing((transport := Transport(service.url, None, 60, 0)).http):
        yield lambda bar: seconds(transport.send, "POST", "/", body=[bar_matrix(bar).data.cast("B")])


@contextmanager
def triton(graphs: Mapping[str, Path], python: Path, log: Path) -> Iterator[dict[str, Work]]:
    numbers = STOCKS, len(FACTORS), free_port(), free_port(), free_port()
    command = [python, Path(__file__).with_name("triton_rival.py"), *map(str, numbers), *graphs.values()]
    libraries = subprocess.check_output(
        [python, "-c", "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"], text=True
    )
    environment = os.environ | {"LD_LIBRARY_PATH": libraries.strip(), "ORT_DISABLE_TELEMETRY": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with log.open("w") as errors, subprocess.Popen(command, env=environment, stderr=errors, **pipes) as rival:

        def infer(graph: int, _: int) -> float:
            print(graph, file=rival.stdin, flush=True)
            answer = next((line for line in rival.stdout if line.startswith("seconds")), None)
            assert answer, log.read_text()
            return float(answer.split()[1])

        yield {f"Triton, {name}": partial(infer, number) for number, name in enumerate(graphs)}
        rival.communicate()


def write_and_sync(file: Path, bar: int) -> float:
    data = bar_matrix(bar).data
    with file.open("ab", buffering=0) as out:
        return seconds(out.write, data) + seconds(os.fsync, out.fileno())


def main(folder: Path, rounds: int = 60, triton_python: Path | None = None) -> None:
    bundle = trained_bundle(folder)
    graphs = {"our step graph": bundle.path / STEP_GRAPH} | {
        f"the paper's window at width {width}": trained_bundle(folder, "paper", width).path / WINDOW_GRAPH
        for width in (64, WIDTH)
    }
    with ExitStack() as stack:
        plain = stack.enter_context(RedisServer(folder / "plain")).url
        durable = stack.enter_context(RedisServer(folder / "durable", *DURABLE)).url
        cases = {
            "numpy": (steady, "--redis", plain),
            "appendfsync always": (steady, "--redis", durable),
            "embedded store": (steady, "--state", folder / "state"),
            "with an archive": (steady, "--redis", plain, "--archive", folder / "archive"),
            "with prices": (priced, "--redis", plain),
            "2% churn, new order": (churning, "--redis", plain),
            "pandas": (pandas_frame, "--redis", plain),
            "polars": (polars_frame, "--redis", plain),
        }
        rivals = {
            name: stack.enter_context(
                posting(
                    folder, bundle, *case, "--redis-prefix", f"case{number}", stages="" if number else name
                )
            )
            for number, (name, case) in enumerate(cases.items())
        }
        archiving = rivals["with an archive"]
        # Its archiver works after the answer, and must be done before the next rival's turn.
        rivals["with an archive"] = lambda bar: (archiving(bar), time.sleep(ARCHIVE_SECONDS))[0]
        rivals["an endpoint that only reads the body"] = stack.enter_context(only_sending(folder))
        rivals["a write and fsync of the bar"] = partial(write_and_sync, folder / "synced")
        if triton_python:
            rivals |= stack.enter_context(triton(graphs, triton_python, folder / "triton.log"))
        medians = print_times(in_turn(rivals, rounds))
    print_table(["", "times the numpy path"], ([name, ms / medians["numpy"]] for name, ms in medians.items()))
    floor = medians["numpy"] + medians["a write and fsync of the bar"]
    durables = ([name, medians[name] / floor] for name in ("appendfsync always", "embedded store"))
    print_table(["", "times the numpy path plus the write and fsync"], durables)
