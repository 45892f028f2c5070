"""Your own factor history to a live ranking: `python examples/own_factors.py`.

The history here is made up, with a planted signal, so the ranking says nothing about real stocks.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import bar_times, serving, transalpha

from transalpha.client import Client

STOCKS = [f"{600000 + number}.SH" for number in range(30)]
FACTORS = ["value", "momentum", "quality"]


def made_up_factors() -> pd.DataFrame:
    random = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([bar_times(days=20), STOCKS], names=["time", "symbol"])
    table = pd.DataFrame(random.normal(size=(len(rows), len(FACTORS))), rows, FACTORS).reset_index()
    return table.assign(forward_return=0.001 * table["momentum"] + random.normal(0, 0.003, len(table)))


def main(folder: Path) -> None:
    table = made_up_factors()
    live = table["time"].isin(table["time"].unique()[-4:])
    table[~live].to_parquet(folder / "history.parquet")

    transalpha("prepare", "--factors", folder / "history.parquet", "--out", folder / "dataset")
    transalpha("train", folder / "dataset", "--out", folder / "mine", "--epochs", 3)
    with serving(folder / "mine", folder / "state") as url, Client(url) as client:
        # A ranking needs 16 bars, so the end of the history goes first.
        transalpha("replay", folder / "dataset", "--url", url, "--start", table["time"].max().date())
        for time, bar in table[live].groupby("time"):
            ranking = client.post(time, bar[["symbol", *FACTORS]])
            print(ranking.time, ranking.status, [stock.symbol for stock in ranking.rankings[:3]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
