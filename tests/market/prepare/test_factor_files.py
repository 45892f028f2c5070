import h5py
import numpy as np
import pandas as pd
import pytest

from tests.market.prepare.quotes import SYMBOLS, assert_same, bars, factors, field, made, saved
from transalpha.market.clock import Clock
from transalpha.market.errors import InputError
from transalpha.market.prepare.columns import looks_ahead
from transalpha.market.prepare.options import Market, Reading

TABLE = factors()
INDEXED = TABLE.set_index(["time", "symbol"])
MANY = [f"{600000 + number}.SH" for number in range(20)]


def hdf(folder, parts, **options):
    for key, part in parts:
        part.to_hdf(folder / "store.h5", key=key, **options)


def arrays(folder, packed):
    with h5py.File(folder / "arrays.h5", "w") as file:
        file["time"] = TABLE.time.unique().strftime("%Y-%m-%d %H:%M").to_numpy("S")
        file["symbol"] = list(SYMBOLS)
        cube = INDEXED.to_numpy().reshape(32, 3, 3)
        if packed:
            file["factors"], file["values"], file["forward_return"] = (
                ["value", "momentum"],
                cube[..., :2],
                cube[..., 2],
            )
        else:
            file.update({name: cube[..., place] for place, name in enumerate(INDEXED)})


LAYOUTS = {
    "csv": lambda folder: TABLE.to_csv(folder / "f.csv"),
    "feather": lambda folder: TABLE.astype({"symbol": "category"}).to_feather(folder / "f.arrow"),
    "unnamed index": lambda folder: INDEXED.rename_axis([None, None]).to_parquet(folder / "f.parquet"),
    "fixed": lambda folder: hdf(folder, [("f", TABLE)]),
    "table": lambda folder: hdf(folder, [("f", INDEXED)], format="table"),
    "key per day": lambda folder: hdf(
        folder, [(f"d{day}", rows) for day, rows in TABLE.groupby(TABLE.time.dt.day)]
    ),
    "key per bar": lambda folder: hdf(
        folder, [(f"t{time:%Y%m%d_%H%M}", rows.droplevel(0)) for time, rows in INDEXED.groupby("time")]
    ),
    "series per factor": lambda folder: hdf(folder, [(name, INDEXED[name].rename(None)) for name in INDEXED]),
    "wide keys": lambda folder: hdf(folder, [(name, INDEXED[name].unstack()) for name in INDEXED]),
    "file per bar": lambda folder: [
        saved(folder, rows.drop(columns="time"), f"{time:%Y-%m-%d/%H%M}.csv")
        for time, rows in TABLE.groupby("time")
    ],
    "wide csv": lambda folder: [
        INDEXED[name].unstack().rename_axis(None).to_csv(folder / f"{name}.csv") for name in INDEXED
    ],
    "wide parquet": lambda folder: [
        INDEXED[name].unstack().to_parquet(folder / f"{name}.parquet") for name in INDEXED
    ],
    "arrays": lambda folder: arrays(folder, packed=False),
    "cube": lambda folder: arrays(folder, packed=True),
}


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_values(tmp_path, layout):
    (tmp_path / "in").mkdir()
    LAYOUTS[layout](tmp_path / "in")
    dataset = made(tmp_path, factors=[tmp_path / "in"]).dataset
    assert dataset.manifest.symbols == list(SYMBOLS)
    assert sorted(dataset.factors) == ["momentum", "value"]
    np.testing.assert_array_equal(
        dataset.values(range(32)).reshape(96, 2), TABLE[list(dataset.factors)].astype("f4")
    )
    np.testing.assert_array_equal(dataset.labels(range(32)).ravel(), TABLE.forward_return)


def test_tickers_that_spell_a_role_stay_stocks_in_a_wide_file(tmp_path):
    table = bars(Clock("XNYS", 30), symbols=("AAPL", "DT", "LOW"))
    table.pivot(index="time", columns="symbol", values="volume").to_csv(tmp_path / "size.csv")
    dataset = made(tmp_path, factors=[tmp_path / "size.csv"], market=Market("XNYS", 30)).dataset
    assert (dataset.factors, dataset.manifest.symbols) == (("size",), ["AAPL", "DT", "LOW"])


def test_labels_come_from_a_file_that_decides_nothing_else(tmp_path):
    wider = factors(days=3, symbols=["600519.SH"])
    labels = pd.concat([TABLE, wider]).assign(value=0.0)
    dataset = made(tmp_path, factors=TABLE.drop(columns="forward_return"), labels=labels).dataset
    assert_same(dataset, made(tmp_path, factors=TABLE).dataset)
    with pytest.raises(InputError, match="no label in"):
        made(tmp_path, factors=TABLE.drop(columns="forward_return"), labels=wider)


def test_a_close_gives_labels_and_is_no_factor(tmp_path):
    table = TABLE.drop(columns="forward_return").assign(close=bars().close, vol=1.5)
    dataset = made(tmp_path, factors=table).dataset
    assert dataset.factors == ("value", "momentum", "vol")
    np.testing.assert_allclose(dataset.labels(range(32)).ravel(), TABLE.forward_return, atol=1e-6)


def test_a_marked_halt_removes_the_factors_but_a_missing_label_does_not(tmp_path):
    table = TABLE.assign(close=bars().close, paused=0)
    table.loc[3, "close"], table.loc[7, "paused"], table.loc[11, ["close", "forward_return"]] = 0, 1, np.nan
    dataset = made(tmp_path, factors=table).dataset
    assert np.flatnonzero(np.isnan(dataset.values(range(32))[..., 0])).tolist() == [3, 7]
    assert np.isnan(field(dataset, "forward_return").ravel()[[3, 7, 11]]).all()


def test_labels_text_and_empty_columns_are_left_out_and_named(tmp_path):
    table = TABLE.assign(fwd_ret_5=1.0, forward_pe=2.0, industry="bank", unused=np.nan, date=20250113)
    prepared = made(tmp_path, factors=table, reading=Reading({"forward_pe": "factor"}))
    assert prepared.dataset.factors == ("value", "momentum", "forward_pe")
    left_out = "\n".join(line for line in prepared.report if line.startswith("Left out"))
    assert all(name in left_out for name in ("fwd_ret_5", "industry", "unused"))


def test_names_that_look_ahead():
    ahead = ["LABEL0", "y", "y_5", "nextRet", "ret_fwd5", "Ref($close, -2)/$close", "ret_t+1", "未来收益"]
    innocent = ["yield", "leading_eps", "Ref($close, 2)", "ret_5", "last_return", "volatility", "alpha001"]
    assert [name for name in ahead + innocent if looks_ahead(name)] == ahead


@pytest.mark.parametrize("leak", ["return", "five bars", "price", "sign"])
def test_a_leak_under_an_innocent_name_is_refused(tmp_path, leak):
    table = factors(days=3, symbols=MANY).assign(close=bars(days=3, symbols=MANY).close)
    label, later = table.pop("forward_return"), table.groupby("symbol").close.shift
    leaks = {
        "return": -3 * label,
        "five bars": later(-5) / table.close,
        "price": later(-1),
        "sign": np.sign(label),
    }
    table["alpha7"] = leaks[leak]
    with pytest.raises(InputError, match=r"alpha7 looks into the future.*--column alpha7=ignore"):
        made(tmp_path, factors=table, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert "alpha7" in made(tmp_path, factors=table, reading=Reading({"alpha7": "factor"})).dataset.factors


def test_a_strong_factor_and_a_past_return_are_no_leaks(tmp_path):
    table = factors(days=3, symbols=MANY)
    table["strong"] = table.value + 0.6 * table.forward_return.fillna(0) / table.forward_return.std()
    table["past"] = table.groupby("symbol").forward_return.shift(1)
    assert len(made(tmp_path, factors=table).dataset.factors) == 4


def test_a_label_that_looks_back_is_refused(tmp_path):
    table = factors(symbols=MANY).assign(close=bars(symbols=MANY).close)
    table["forward_return"] = table.groupby("symbol").forward_return.shift(1)
    with pytest.raises(InputError, match="follows its own bar"):
        made(tmp_path, factors=table)


def test_a_label_in_percent_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 5, column forward_return.*0\.01"):
        made(tmp_path, factors=TABLE.assign(forward_return=TABLE.forward_return.mask(TABLE.index == 4, -2.5)))


def test_finer_factors_are_refused(tmp_path):
    with pytest.raises(InputError, match="--bar-minutes 5"):
        made(tmp_path, factors=bars(Clock(bar_minutes=5)))


def test_a_column_that_is_text_in_one_file_is_refused(tmp_path):
    files = [
        saved(tmp_path, TABLE[:48].assign(value="failed"), "a.csv"),
        saved(tmp_path, TABLE[48:], "b.csv"),
    ]
    with pytest.raises(InputError, match=r"a\.csv, row 2, column value: 'failed'"):
        made(tmp_path, factors=files)


def test_a_misspelt_column_option_is_refused(tmp_path):
    with pytest.raises(InputError, match="valeu, which no file has"):
        made(tmp_path, factors=TABLE, reading=Reading({"valeu": "ignore"}))
