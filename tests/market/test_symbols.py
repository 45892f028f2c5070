import pytest
from hypothesis import given
from hypothesis import strategies as st

from transalpha.market.errors import InputError
from transalpha.market.symbols import as_symbols, canonical, canonical_symbols, positions

SPELLINGS = {
    "600519.SH": ["600519", "sh600519", "SH.600519", "600519.XSHG", " 600519.ss ", "SHSE.600519", "600519.0"],
    "000973.SZ": ["973", "000973", "sz.000973", "000973.XSHE"],
    "688981.SH": ["688981"],
    "920002.BJ": ["920002", "bj920002"],
    "830799.BJ": ["830799"],
    "000001.SH": ["sh000001"],
    "BRK.b": ["BRK.b"],
    "0700.HK": ["0700.HK"],
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_spellings(expected):
    assert {canonical(spelling) for spelling in SPELLINGS[expected]} == {expected}


def test_a_bare_code_on_another_market_is_left_alone():
    assert canonical("005930", "XKRX") == "005930"


@pytest.mark.parametrize("symbols", [["600519", "600519.SH"], ["A", " "], ["A", None], ["A\nB"], ["x" * 65]])
def test_refuses_a_cross_section_with_a_repeated_or_unusable_symbol(symbols):
    with pytest.raises(InputError):
        canonical_symbols(as_symbols(symbols), "XSHG")


@given(st.from_regex(r"(sh|SZ|X)?\.?[0-9]{1,7}(\.SH|\.XSHE)?", fullmatch=True))
def test_a_canonical_symbol_is_its_own_canonical_form(symbol):
    assert canonical(canonical(symbol)) == canonical(symbol)


@given(*[st.lists(st.sampled_from("ABCDEF"), unique=True)] * 2)
def test_positions(wanted, within):
    expected = [within.index(symbol) if symbol in within else -1 for symbol in wanted]
    assert positions(as_symbols(wanted), as_symbols(within)).tolist() == expected
