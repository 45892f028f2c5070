"""Seeded tables of price bars and factors, and ways to compare what is made of them."""

import uuid

import numpy as np
import pandas as pd

from transalpha.market.clock import Clock
from transalpha.market.prepare.build import prepare

CLOCK = Clock()
SYMBOLS = ("000001.SZ", "300750.SZ", "600000.SH")


def stamps(clock=CLOCK, start="2025-01-13", days=2):
    known = clock.days(clock.stamps)
    return clock.stamps[np.isin(known, np.unique(known[known >= np.datetime64(start)])[:days])]


def local(times, clock=CLOCK):
    return pd.to_datetime(times, unit="s", utc=True).tz_convert(clock.timezone).tz_localize(None)


def bars(clock=CLOCK, start="2025-01-13", days=2, symbols=SYMBOLS, seed=0):
    """A long table in time order, with the exchange's own times."""
    times, random = stamps(clock, start, days), np.random.default_rng(seed)
    moves = random.normal(0, 0.0008 * clock.bar_minutes**0.5, (len(times) + 1, len(symbols)))
    path = (random.uniform(20, 60, len(symbols)) * np.exp(moves.cumsum(axis=0))).round(2)
    opens, closes = path[:-1].ravel(), path[1:].ravel()
    volume = 100.0 * random.integers(1000, 90000, len(opens))
    return pd.DataFrame(
        {
            "time": local(times, clock).repeat(len(symbols)),
            "symbol": np.tile(symbols, len(times)),
            "open": opens,
            "high": (np.maximum(opens, closes) + 0.02).round(2),
            "low": (np.minimum(opens, closes) - 0.01).round(2),
            "close": closes,
            "volume": volume,
            "amount": (volume * closes).round(),
        }
    )


def factors(days=2, symbols=SYMBOLS, seed=0):
    table = bars(days=days, symbols=symbols, seed=seed)
    noise = np.random.default_rng(seed + 1).normal(size=(2, len(table))).round(4)
    label = table.groupby("symbol").close.shift(-1) / table.close - 1
    return table[["time", "symbol"]].assign(value=noise[0], momentum=noise[1], forward_return=label.round(6))


def saved(folder, table, name="table.parquet"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(table, str | bytes):
        path.write_bytes(table.encode() if isinstance(table, str) else table)
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path, index=False)
    return path


def made(folder, **arguments):
    """`prepare` into a new folder. A table in place of the list of paths is saved first."""
    name = uuid.uuid4().hex
    for key in {"bars", "factors", "labels"}.intersection(arguments):
        if isinstance(arguments[key], pd.DataFrame):
            arguments[key] = [saved(folder, arguments[key], f"{key}{name}.parquet")]
    return prepare(arguments.pop("out", folder / f"made{name}"), **arguments)


def field(dataset, name):
    return dataset.field(name, range(len(dataset)))


def assert_same(dataset, expected):
    everything, plain = range(len(expected)), {"parts"}
    assert dataset.manifest.model_dump(exclude=plain) == expected.manifest.model_dump(exclude=plain)
    np.testing.assert_array_equal(dataset.times, expected.times)
    for name in expected.manifest.fields:
        np.testing.assert_array_equal(field(dataset, name), field(expected, name), name)
    np.testing.assert_array_equal(dataset.values(everything), expected.values(everything))
