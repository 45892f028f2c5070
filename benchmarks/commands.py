"""Every other command and endpoint, on a small and a large input."""

import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.timing import print_table, seconds
from harness.programs import TRANSALPHA
from harness.servers import RedisServer, Service
from transalpha.market.clock import Clock
from transalpha.market.synthetic import synthetic_bars

SIZES = {"300 stocks": 300, "5,000 stocks": 5000}
DAYS = 30
LAST_DAY = "2025-04-14"
ENDPOINTS = {
    "/v1/rankings/latest": {},
    "/v1/rankings/latest as CSV": {"accept": "text/csv"},
    f"/v1/rankings/{LAST_DAY}T10:00": {},
    "/v1/rankings/latest?horizon=16&top=50": {},
    f"/v1/snapshots/{LAST_DAY}T15:00": {},
    "/v1/stocks/SYN0001": {},
    "/v1/stocks/SYN0001/explanation": {},
    **{path: {} for path in ("/v1/models", "/v1/snapshots", "/v1/overview", "/metrics", "/readyz", "/")},
}


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and the peak of its own memory in MB: mapped files' pages do not count."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen([*TRANSALPHA, *map(str, arguments)], stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.01)
        output.seek(0)
        assert process.returncode == 0, output.read()
    return time.perf_counter() - started, peak / 1e6


def write_bars(path: Path, stocks: int) -> None:
    clock = Clock()
    bars = synthetic_bars(clock, stocks, DAYS)
    keys = {"time": bars.times.repeat(stocks), "symbol": np.tile(bars.symbols, len(bars.times))}
    fields = {name: values.ravel() for name, values in bars.fields.items() if name != "previous_close"}
    frame = pl.DataFrame(keys | fields).drop_nans()
    frame.with_columns(pl.from_epoch("time").dt.convert_time_zone(str(clock.timezone))).write_parquet(path)


def measure(folder: Path, stocks: int) -> dict[str, str]:
    bars, dataset, bundle, scores = (
        folder / name for name in ("bars.parquet", "dataset", "model", "scores.parquet")
    )
    folder.mkdir()
    write_bars(bars, stocks)
    figures = {}

    def command(name: str, *arguments: object) -> None:
        figures[f"`{name}`"] = "{:.1f} s, {:,.0f} MB".format(*run(*name.split(), *arguments))

    command("--help")
    command("prepare --bars", bars, "--out", dataset)
    command("factors", dataset)
    command("train --epochs 1", dataset, "--out", bundle)
    command("retrain --epochs 1", folder, "--models", folder / "models")
    command("export", bundle, "--out", folder / "copy")
    command("predict", bundle, dataset, "--out", scores)
    command("evaluate", scores, dataset)
    command("evaluate --report", folder / "report.html", scores, dataset, "--bundle", bundle)
    command("compare --epochs 1 --models ridge,transalpha", dataset, "--out", folder / "comparison")
    command("models compare", bundle, folder / "copy", dataset)
    with Service(folder, bundle, "--state", folder / "fed") as service:
        command("feed", "--bars", bars, "--url", service.url)
    archive = folder / "archive"
    with (
        RedisServer(folder) as redis,
        Service(folder, bundle, "--redis", redis.url, "--archive", archive) as service,
    ):
        command(f"replay --start {LAST_DAY}", dataset, "--url", service.url)
        command("rankings", "--url", service.url)
        command("models list", "--url", service.url)
        with httpx.Client(base_url=service.url) as http:
            for name, headers in ENDPOINTS.items():
                path = name.split()[0]
                first, *later = (1000 * seconds(http.get, path, headers=headers) for _ in range(21))
                http.get(path).raise_for_status()
                figures[f"`GET {name}`"] = f"{first:.1f} ms, then {np.median(later):.1f} ms"
    command("verify", archive, bundle)
    return figures


def main(folder: Path) -> None:
    small, large = (measure(folder / f"commands-{stocks}", stocks) for stocks in SIZES.values())
    print_table([f"{DAYS} days of", *SIZES], ([name, small[name], large[name]] for name in small))
