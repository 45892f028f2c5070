"""What new bars need from the dataset that they join."""

from collections.abc import Iterable, Sequence

import numpy as np

from .. import factors
from ..arrays import Floats
from ..atomic import replaced_file
from ..clock import Clock
from ..dataset import MANIFEST, Dataset, Description
from ..dataset_writer import Block, append_to_dataset
from ..errors import InputError, listed
from ..prices import PriceBars, last_quotes
from .columns import LABEL
from .grid import Grid

BARS_AT_ONCE = 512


def require_same_market(dataset: Dataset, clock: Clock) -> None:
    own = dataset.clock
    if (clock.calendar, clock.bar_minutes) != (own.calendar, own.bar_minutes):
        raise InputError(
            f"{dataset.path} holds {own.bar_minutes}-minute {own.calendar} bars, and no other kind"
        )
    if not np.array_equal(clock.between(dataset.times[0], dataset.times[-1]), dataset.times):
        raise InputError(f"--holidays has a day that {dataset.path} holds bars for: prepare it anew")


def require_same_columns(dataset: Dataset, found: Description) -> None:
    stored = dataset.manifest
    if found.builtin_factors != stored.builtin_factors:
        made = (
            "the user's own"
            if stored.builtin_factors is None
            else f"version {stored.builtin_factors} of the built-in"
        )
        raise InputError(f"{dataset.path} holds {made} factors, and these bars would not: prepare it anew")
    if lacking := [
        name for name in stored.factors + stored.fields if name not in found.factors + found.fields
    ]:
        raise InputError(f"the new files lack {listed(lacking)}, which {dataset.path} has")
    if extra := [name for name in found.fields if name not in stored.fields]:
        raise InputError(
            f"{dataset.path} has no {listed(extra)}: prepare it anew, or give --column NAME=ignore"
        )


def require_same_last_bar(dataset: Dataset, grid: Grid) -> None:
    """Files that restate the past, as adjusted prices do after each dividend, would leave a false move."""
    last, bar = range(len(dataset) - 1, len(dataset)), grid.clock.number(int(dataset.times[-1]))
    pairs, again = [], range(bar, bar + 1)
    if dataset.has("close"):
        close = grid.fields(again)["close"]
        pairs.append((dataset.field("close", last), np.where(close > 0, close, np.nan)))
    if dataset.manifest.builtin_factors is None:
        pairs.append((dataset.values(last), grid.factors(again, dataset.factors)))
    for stored, new in pairs:
        new = new[:, : stored.shape[1]]
        differs = ~np.isclose(stored, new, rtol=1e-5) & ~np.isnan(stored) & ~np.isnan(new)
        if differs.any():
            raise InputError(
                f"the files give {grid.symbols[np.argwhere(differs)[0][1]]} other values than {dataset.path} "
                f"has at {grid.clock.format(dataset.times[-1])}: prepare it anew from them"
            )


def price_history(dataset: Dataset, symbols: Sequence[str]) -> PriceBars:
    """As many of the last bars as the built-in factors look back on."""
    return _prices(
        dataset, range(len(dataset))[-factors.lookback(dataset.clock) :], symbols, dataset.manifest.fields
    )


def carried_quotes(dataset: Dataset, symbols: Sequence[str]) -> dict[str, Floats] | None:
    names = [name for name in ("close", "adjustment") if dataset.has(name)]
    carried = None
    for start in range(0, len(dataset), BARS_AT_ONCE) if names else ():
        bars = range(len(dataset))[start : start + BARS_AT_ONCE]
        carried = last_quotes(_prices(dataset, bars, symbols, names), dataset.clock, carried)
    return carried


def append(dataset: Dataset, clock: Clock, blocks: Iterable[Block]) -> Dataset:
    """Add the blocks, and the holidays that came with them."""
    manifest = dataset.manifest
    if clock.holidays == dataset.clock.holidays:
        return append_to_dataset(dataset, blocks)
    _write_manifest(dataset, manifest.model_copy(update={"holidays": list(clock.holidays)}))
    try:
        return append_to_dataset(Dataset(dataset.path), blocks)
    except BaseException:
        if Dataset(dataset.path).manifest.parts == manifest.parts:
            _write_manifest(dataset, manifest)
        raise


def fill_last_labels(dataset: Dataset, grid: Grid) -> None:
    """The label of `dataset`'s last bar could not be known when that bar was the newest."""
    if not dataset.has(LABEL):
        return
    bar = grid.clock.number(int(dataset.times[-1]))
    file = dataset.path / dataset.manifest.parts[-1].name / f"field-{LABEL}.npy"
    labels = np.load(file)
    present = ~np.isnan(dataset.values(range(len(dataset) - 1, len(dataset)))[0]).all(axis=1)
    new = grid.fields(range(bar, bar + 1))[LABEL][0, : labels.shape[1]]
    if (known_now := np.isnan(labels[-1]) & ~np.isnan(new) & present).any():
        labels[-1, known_now] = new[known_now]
        with replaced_file(file) as draft:
            np.save(draft, labels)


def _prices(dataset: Dataset, bars: range, symbols: Sequence[str], names: Sequence[str]) -> PriceBars:
    new_stocks = ((0, 0), (0, len(symbols) - len(dataset.symbols)))
    fields = {name: np.pad(dataset.field(name, bars), new_stocks, constant_values=np.nan) for name in names}
    return PriceBars(dataset.times[bars.start : bars.stop], symbols, fields)


def _write_manifest(dataset: Dataset, manifest: Description) -> None:
    with replaced_file(dataset.path / MANIFEST) as draft:
        draft.write_text(manifest.model_dump_json(), "utf-8")
