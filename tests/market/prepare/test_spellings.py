"""The same bars, saved as vendors and spreadsheets save them."""

import gzip
import os

import numpy as np
import pandas as pd
import pytest

from tests.market.prepare.quotes import CLOCK, assert_same, bars, field, local, made, saved
from transalpha.market.clock import Clock
from transalpha.market.errors import InputError
from transalpha.market.prepare.options import Market, Reading

TABLE = bars()
TEXT = TABLE.to_csv(index=False)
CHINESE = ["时间", "股票代码", "开盘", "最高", "最低", "收盘", "成交量", "成交额"]
AWARE = TABLE.time.dt.tz_localize("Asia/Shanghai")
STARTS = TABLE.assign(time=TABLE.time - pd.Timedelta(minutes=15))


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def timed(pattern):
    return csv(date_format=pattern)


def grouped(mark, decimal):
    numbers = TABLE.columns[2:]
    cells = {
        name: TABLE[name].map(lambda x: f"{x:_.2f}".replace(".", decimal).replace("_", mark))
        for name in numbers
    }
    return csv(TABLE.assign(**cells), sep=";")


SPELLINGS = {
    "semicolons": csv(sep=";"),
    "tabs in UTF-16": csv(sep="\t").encode("utf-16"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "BOM and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "gzip": gzip.compress(TEXT.encode()),
    "a stray quote": csv(TABLE.assign(note="a")).replace(",a\n", ',5" x\n', 1),
    "all quoted": csv(quoting=1),
    "spaces after commas": TEXT.replace(",", ", "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "title, blanks and a total": f"Export\nDate:,2025-01-15\n\n{TEXT},,,,,,,\n  \nTotal,,1,2,3,4,5,6\n",
    "row of units": TEXT.replace("\n", "\n,,CNY,CNY,CNY,CNY,shares,CNY\n", 1),
    "two files joined": TEXT + TEXT,
    "code fence": f"```csv\n{TEXT}```\n",
    "GBK and bare codes": (
        "行情,,,,,,,\n" + csv(TABLE.assign(symbol=TABLE.symbol.str[:6].astype(int)), header=CHINESE)
    ).encode("gbk"),
    "other names": csv(
        header=["Trade Time", "ts_code", "$open", "HIGH", "Low Price", "close (CNY)", "vol", "money"]
    ),
    "index and newest first": TABLE[::-1].to_csv(),
    "exchange first": csv(TABLE.assign(symbol=TABLE.symbol.str[7:].str.lower() + "." + TABLE.symbol.str[:6])),
    "lots": csv(TABLE.assign(volume=TABLE.volume / 100)),
    "decimal comma": csv(sep=";", decimal=","),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\xa0", ","),
    "slashes": timed("%Y/%m/%d %H:%M").replace("/01/", "/1/").replace(" 09:", " 9:"),
    "day first": timed("%d/%m/%Y %H:%M"),
    "month first": timed("%m/%d/%y %I:%M %p"),
    "month names": timed("%d %b %Y %H:%M"),
    "Chinese dates": timed("%Y年%m月%d日 %H:%M"),
    "17 digits": timed("%Y%m%d%H%M%S000"),
    "UTC+8": timed("%Y-%m-%d %H:%M UTC+8"),
    "UTC": csv(TABLE.assign(time=AWARE.dt.tz_convert("UTC"))),
    "epoch milliseconds": csv(TABLE.assign(time=AWARE.dt.as_unit("ms").astype(int))),
    "spreadsheet serials": csv(
        TABLE.assign(time=((TABLE.time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(5))
    ),
    "date and time apart": csv(
        TABLE.assign(date=TABLE.time.dt.strftime("%Y%m%d"), time=TABLE.time.dt.strftime("%H%M").astype(int))
    ),
    "bar starts": csv(STARTS),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return made(tmp_path_factory.mktemp("clean"), bars=TABLE).dataset


def test_the_clean_table_is_stored_as_given(clean):
    assert clean.manifest.symbols == ["000001.SZ", "300750.SZ", "600000.SH"]
    assert CLOCK.format(clean.times[0]) == "2025-01-13T09:45:00+08:00"
    for name in TABLE.columns[2:]:
        np.testing.assert_array_equal(field(clean, name).ravel(), TABLE[name])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_same_dataset(tmp_path, clean, spelling):
    assert_same(made(tmp_path, bars=[saved(tmp_path, SPELLINGS[spelling], "bars.csv")]).dataset, clean)


def test_float32_prices_keep_their_cents(tmp_path, clean):
    single = TABLE.astype(dict.fromkeys(["open", "high", "low", "close"], "float32"))
    assert_same(made(tmp_path, bars=single).dataset, clean)


@pytest.mark.parametrize("name", ["{0}.csv", "{1}{0}_15min.csv", "symbol={0}/part-0.parquet"])
def test_a_folder_by_stock(tmp_path, clean, name):
    for symbol, rows in TABLE.groupby("symbol"):
        saved(tmp_path / "in", rows.drop(columns="symbol"), name.format(symbol[:6], symbol[7:].lower()))
    saved(tmp_path / "in", "not a table", "._600000.csv")
    assert_same(made(tmp_path, bars=[tmp_path / "in"]).dataset, clean)


def test_large_row_numbers_are_not_symbols(tmp_path):
    rows = TABLE[TABLE.symbol == "600000.SH"].drop(columns="symbol")
    file = saved(tmp_path, rows.set_axis(rows.index + 300_000).to_csv(), "600000.csv")
    assert made(tmp_path, bars=[file]).dataset.manifest.symbols == ["600000.SH"]


@pytest.mark.parametrize(
    ("calendar", "name", "symbol"), [("XNYS", "brk.b_30min", "BRK.B"), ("XKRX", "005930", "005930")]
)
def test_a_file_named_after_a_stock_of_another_market(tmp_path, calendar, name, symbol):
    file = saved(tmp_path, bars(Clock(calendar, 30), symbols=["A"]).drop(columns="symbol"), f"{name}.csv")
    assert made(tmp_path, bars=[file], market=Market(calendar, 30)).dataset.manifest.symbols == [symbol]


def test_a_folder_by_day_with_the_date_in_the_name(tmp_path, clean):
    for day, rows in STARTS.groupby(STARTS.time.dt.date):
        saved(tmp_path / "in", rows.assign(time=rows.time.dt.strftime("%H:%M")), f"bars_{day:%Y%m%d}.csv")
    assert_same(made(tmp_path, bars=[tmp_path / "in"]).dataset, clean)


def test_vendors_that_stamp_different_ends_can_be_mixed(tmp_path, clean):
    first = TABLE.symbol == "000001.SZ"
    files = [saved(tmp_path, STARTS[first], "a.csv"), saved(tmp_path, TABLE[~first], "b.csv")]
    assert_same(made(tmp_path, bars=files).dataset, clean)


def test_a_file_of_longer_bars_among_the_others_is_refused(tmp_path):
    longer = saved(tmp_path, bars(Clock(bar_minutes=30), symbols=["600519.SH"]), "longer.csv")
    with pytest.raises(InputError, match=r"longer\.csv never has two bars in a row"):
        made(tmp_path, bars=[saved(tmp_path, TABLE), longer])


def test_units_in_the_header_are_applied(tmp_path, clean):
    table = TABLE.drop(columns=["volume", "amount"]).assign(**{"成交量(手)": TABLE.volume / 100})
    np.testing.assert_array_equal(field(made(tmp_path, bars=table).dataset, "volume"), field(clean, "volume"))


def test_options_say_what_the_file_does_not(tmp_path, clean):
    table = TABLE.assign(time=TABLE.time - pd.Timedelta(hours=8)).rename(columns={"close": "px"})
    late = table.tail(1).assign(time=pd.Timestamp("2025-01-14 07:20"))
    reading = Reading({"px": "close"}, timezone="UTC", regular_hours=True)
    prepared = made(tmp_path, bars=pd.concat([table, late]), reading=reading)
    assert_same(prepared.dataset, clean)
    assert "Dropped 1 rows outside the sessions" in prepared.report


def test_a_later_file_settles_day_and_month(tmp_path):
    table = bars(start="2025-01-10")
    for day, rows in table.groupby(table.time.dt.day):
        saved(tmp_path / "in", csv(rows, date_format="%m/%d/%Y %H:%M"), f"{day}.csv")
    assert_same(made(tmp_path, bars=[tmp_path / "in"]).dataset, made(tmp_path, bars=table).dataset)


@pytest.mark.parametrize("minutes", [1, 5])
@pytest.mark.parametrize("at_start", [False, True])
def test_finer_bars_are_resampled_with_the_auction(tmp_path, minutes, at_start):
    fine = bars(Clock(bar_minutes=minutes))
    ends = fine.time.dt.ceil("15min")
    auction = fine[fine.time.dt.strftime("%H:%M") == f"09:{30 + minutes}"].copy()
    auction[["open", "high", "low", "close"]] += 0.5
    auction["time"] -= pd.Timedelta(minutes=minutes + 5 * at_start)
    fine["time"] -= pd.Timedelta(minutes=minutes * at_start)
    both = pd.concat([auction, fine])
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum", "amount": "sum"}
    expected = (
        both.assign(time=pd.concat([ends[auction.index], ends]).to_numpy())
        .groupby(["time", "symbol"])
        .agg(rules)
    )
    dataset = made(tmp_path, bars=both.sample(frac=1, random_state=0)).dataset
    assert_same(dataset, made(tmp_path, bars=expected.reset_index()).dataset)


def test_a_bar_whose_minutes_are_not_all_there_yet_is_left_out(tmp_path):
    fine = bars(Clock(bar_minutes=5))
    dataset = made(tmp_path, bars=fine[fine.time <= "2025-01-14 10:10"]).dataset
    assert CLOCK.format(dataset.times[-1]) == "2025-01-14T10:00:00+08:00"


@pytest.mark.parametrize("stamp", ["10:00", "10:07", "10:15"])
def test_the_bar_during_which_a_file_was_saved_is_left_out(tmp_path, stamp):
    table = (STARTS if stamp == "10:00" else TABLE)[TABLE.time <= "2025-01-14 10:15"].copy()
    table.loc[table.index[-3:], "time"] = pd.Timestamp(f"2025-01-14 {stamp}")
    file = saved(tmp_path, table)
    os.utime(file, (0, CLOCK.parse("2025-01-14T10:00") + 7 * 60))
    assert CLOCK.format(made(tmp_path, bars=[file]).dataset.times[-1]) == "2025-01-14T10:00:00+08:00"


@pytest.mark.parametrize("start", ["2025-03-07", "2025-11-26"], ids=["daylight saving", "half day"])
def test_hourly_new_york_bars_stamped_at_their_start(tmp_path, start):
    clock, market = Clock("XNYS", 60), Market("XNYS", 60)
    table = bars(clock, start, days=3, symbols=("AAPL", "NA", "7203"))
    expected = made(tmp_path, bars=table, market=market).dataset
    starts = local(clock.starts[clock.stamps.searchsorted(expected.times)], clock).repeat(3)
    file = saved(tmp_path, table.assign(time=starts), "us.csv")
    assert_same(made(tmp_path, bars=[file], market=market).dataset, expected)
    assert expected.manifest.symbols == ["7203", "AAPL", "NA"]
    assert len(expected) == len(table) // 3 == (21 if "03" in start else 18)


def moved(row, minutes):
    return csv(TABLE.assign(time=TABLE.time + pd.to_timedelta((TABLE.index == row) * minutes, "min")))


DAILY = TABLE[TABLE.time.dt.hour == 15]
REFUSALS = {
    r"row 2, column time.*daily rows": csv(DAILY, date_format="%Y-%m-%d"),
    r"row 2: .*daily bars": csv(DAILY),
    r"--bar-minutes 30": csv(bars(Clock(bar_minutes=30))),
    r"row 9: 2025-01-13T10:17.* off the 15-minute clock": moved(7, 2),
    r"row 2: .* off the 15-minute clock": csv(bars(Clock(bar_minutes=10))),
    r"row 2: 2025-01-13T09:44.* off": csv(TABLE.assign(time=TABLE.time - pd.Timedelta(minutes=1))),
    r"row 9, column time.*outside the XSHG sessions": moved(7, 600),
    r"gap of over a year.*row 9": moved(7, -728 * 1440 + 1440 * 28),
    r"row 2, column time.*--day-first": csv(bars(start="2025-01-02"), date_format="%d/%m/%Y %H:%M"),
    r"row 2, column time.*not a date": TEXT.replace("2025-01-13 09:45", "2025-13-01 09:45", 1),
    r"--stamps start": csv(pd.concat([STARTS, TABLE.tail(3)])),
    r"000001.SZ at 2025-01-13T09:45.* close .*row 2, but .*row 98": csv(
        pd.concat([TABLE, TABLE[:1].assign(close=1.5)])
    ),
    r"row 5, column volume: 'lots' is not a number": csv(
        TABLE.assign(volume=TABLE.volume.astype(str).mask(TABLE.index == 3, "lots"))
    ),
    r"row 2, column volume.*decimal comma or a thousands": csv(
        TABLE.assign(open=5, high=5, low=5, close=5, volume="1,200", amount=9)
    ),
    r"row 2, column high.*below the low": TEXT.replace("high,low", "low,high"),
    r"row 3, column symbol: an empty cell": TEXT.replace("300750.SZ", "", 1),
    r"no close column.*--column NAME=close": TEXT.replace("close", "px"),
    r"no time column.*--column NAME=time": TEXT.replace("time", "when"),
    r"no symbol column.*--column NAME=symbol": TEXT.replace("symbol", "who"),
    r"appears twice: open": TEXT.replace("high", "open"),
    r"9 cells under 8 headers": TEXT + "2025-01-15 09:45,600000,1,1,1,1,1,000,1\n",
    r"row 97: 6 cells under 8": TEXT[: -len(TEXT.split(",", 6 + 7 * 96)[-1]) - 2],
    r"row 7: 7 cells under 8": TEXT.replace(f",{TABLE.volume[5]},", ",", 1),
    r"no header": "\n\n",
    r"is empty": "",
    r"workbook": b"PK\x03\x04 and so on",
    r"cannot be read as Parquet": b"PAR1 cut short",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_is_unclear_is_refused_with_the_file_and_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=message) as refusal:
        made(tmp_path, bars=[saved(tmp_path, REFUSALS[message], "bars.csv")])
    assert "bars.csv" in str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["bars.csv"]
