"""Memory of the offline commands on 16 GB of factors. It needs about 50 GB of disk."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import run
from benchmarks.timing import print_table
from benchmarks.workload import FACTORS, STOCKS, planted_block
from transalpha.market.dataset import Dataset
from transalpha.training.splits import split_by_date

BARS_A_DAY = 16
EPOCHS = 3
PAPER_TRAINING_BARS = 10_672


def write_days(folder: Path, bars: int) -> None:
    folder.mkdir()
    for first in range(0, bars, BARS_A_DAY):
        block = planted_block(first, BARS_A_DAY, STOCKS)
        pl.DataFrame(block.values.reshape(-1, len(FACTORS)), FACTORS).with_columns(
            time=pl.from_epoch(pl.Series(block.times.repeat(STOCKS))).dt.replace_time_zone("UTC"),
            symbol=np.tile(block.symbols, BARS_A_DAY),
            forward_return=block.fields["forward_return"].ravel(),
        ).write_ipc(folder / f"{first:05d}.arrow")


def main(folder: Path, rounds: int = 2048) -> None:
    days, dataset, bundle, scores = (
        folder / f"streaming-{name}" for name in ("days", "data", "model", "s.parquet")
    )
    write_days(days, rounds)
    figures = {"prepare": run("prepare", "--factors", days, "--out", dataset)}
    shutil.rmtree(days)
    figures["train"] = run("train", dataset, "--out", bundle, "--epochs", EPOCHS)
    figures["predict"] = run("predict", bundle, dataset, "--out", scores)
    figures["evaluate"] = run("evaluate", scores, dataset)
    size = sum(file.stat().st_size for file in dataset.rglob("factors.npy")) / 1e9
    print_table(
        [f"{rounds:,} bars, {size:.1f} GB", "seconds", "own memory, MB"],
        ([name, *pair] for name, pair in figures.items()),
    )
    trained = len(split_by_date(Dataset(dataset), 1).train)
    minutes = figures["train"][0] / EPOCHS / trained * PAPER_TRAINING_BARS / 60
    print(f"\nScaled from {trained:,} to {PAPER_TRAINING_BARS:,} training bars: {minutes:.1f} min an epoch")
    shutil.rmtree(dataset)
