"""Price bars alone to a live ranking: `python examples/price_bars.py`.

The prices here are made up, with a planted signal, so the ranking says nothing about real stocks.
"""

import tempfile
from pathlib import Path

import pandas as pd
from commands import bar_times, serving, transalpha

from transalpha.market.clock import Clock
from transalpha.market.synthetic import synthetic_bars

DAYS = 28


def made_up_prices() -> pd.DataFrame:
    bars = synthetic_bars(Clock(), stocks=30, days=DAYS)
    rows = pd.MultiIndex.from_product([bar_times(DAYS), list(bars.symbols)], names=["time", "symbol"])
    names = ["open", "high", "low", "close", "volume", "amount"]
    return pd.DataFrame({name: bars.fields[name].ravel() for name in names}, rows).dropna().reset_index()


def main(folder: Path) -> None:
    table, prices = made_up_prices(), folder / "prices"
    live = table["time"].isin(table["time"].unique()[-4:])
    prices.mkdir()
    table[~live].to_csv(prices / "history.csv", index=False)

    transalpha("prepare", "--bars", prices, "--out", folder / "dataset")
    transalpha("train", folder / "dataset", "--out", folder / "reversal", "--epochs", 3)
    with serving(folder / "reversal", folder / "state") as url:
        table[live].to_csv(prices / "today.csv", index=False)  # what your vendor's download does
        transalpha("feed", "--bars", prices, "--url", url)
        transalpha("rankings", "--url", url, "--top", 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
