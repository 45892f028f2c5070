"""A day has two bars here. Scores of bar 1 are traded at the open of bar 2, which starts the second day."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from transalpha.research.evaluation.evaluate import EvaluationOptions, evaluate
from transalpha.research.evaluation.tradable import TradableBook

from .markets import MAIN_BOARD, _, ledger_of, market, scores_of

FREE = EvaluationOptions(book_size=1, commission=0, buffer=0)
DUTY = 0.0005
FIRST, SECOND = [2, 1], [1, 2]


def flat(bars, stocks=2):
    return np.full((bars, stocks), 10.0)


def test_a_ledger_in_shares_and_cash(tmp_path):
    opens = [[10, 20], [10.1, 20], [10.4, 20.5], [10.2, 21]]
    closes = [[10, 20], [10.3, 20.2], [10.2, 21], [10.2, 20.8]]
    options = replace(FREE, commission=0.0003, slippage=0.0007)
    ledger = ledger_of(
        TradableBook, market(tmp_path, open=opens, close=closes), [FIRST, SECOND, SECOND], options
    )

    first_shares = 1 / (10.1 * 1.001)
    cash = first_shares * 10.4 * (1 - 0.001 - DUTY)
    second_shares = cash / (20.5 * 1.001)
    capital = [first_shares * 10.3, second_shares * 21, second_shares * 20.8]
    assert np.cumprod(1 + np.array(ledger.returns)) == approx(capital)
    assert ledger.sold == approx([0, 10.4 / 10.3, 0])
    paid = first_shares * 10.4 * (0.001 + DUTY) + second_shares * 20.5 * 0.001
    assert ledger.costs == approx([first_shares * 10.1 * 0.001, paid / capital[0], 0])


def test_the_gap_before_the_next_open_is_not_earned(tmp_path):
    prices = [[10, 10], [10.5, 10]]
    ledger = ledger_of(TradableBook, market(tmp_path, open=prices, close=prices), [FIRST], FREE)
    assert (ledger.returns, ledger.benchmark) == ([0], [0])


@pytest.mark.parametrize(
    ("place", "sold", "cost"),
    [
        ({}, [0, 0, 1], DUTY),
        ({"first": "2023-08-23T11:30"}, [0, 0, 1], 0.001),  # sold on the last day of the old duty
        ({"first": "2023-08-24T11:30"}, [0, 0, 1], DUTY),
        (
            {"calendar": "XNYS", "minutes": 195, "first": "2025-03-03T12:45", "symbols": ["A", "B"]},
            [0, 1, 0],
            0,
        ),
    ],
)
def test_t_plus_one_and_stamp_duty_hold_only_in_china(tmp_path, place, sold, cost):
    data = market(tmp_path, open=flat(5), close=flat(5), **place)
    ledger = ledger_of(TradableBook, data, [FIRST, SECOND, SECOND], FREE, first=1)
    assert ledger.sold == approx(sold)
    assert sum(ledger.costs) == approx(cost)


def test_t_plus_one_binds_each_lot_from_its_own_day(tmp_path):
    data = market(tmp_path, open=flat(5, 5), close=flat(5, 5))
    scores = [[5, 4, 3, 2, 1], [5, 1, 4, 3, 2], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]]
    ledger = ledger_of(TradableBook, data, scores, replace(FREE, book_size=2))
    # Day two sells yesterday's lots, one a bar. The two lots that it bought wait for day three.
    assert ledger.sold == approx([0, 0.5, 0.5, 0.5], rel=1e-3)


def test_a_holding_locked_at_limit_down_is_carried_down(tmp_path):
    prices = [[10, 10], [10, 10], [9, 10], [9, 10], [8.5, 10]]
    ledger = ledger_of(
        TradableBook, market(tmp_path, open=prices, close=prices), [FIRST, *[SECOND] * 3], FREE
    )
    assert ledger.sold == approx([0, 0, 0, 8.5 / 9])
    assert np.prod(1 + np.array(ledger.returns)) == approx(0.85 * (1 - DUTY))


@pytest.mark.parametrize("halt", ["no prices", "no volume"])
def test_a_halted_holding_stays_and_bears_the_resumption(tmp_path, halt):
    gone = _ if halt == "no prices" else 10
    prices = [[10, 10], [10, 10], [gone, 10.5], [gone, 11], [9.3, 11]]
    data = market(tmp_path, open=prices, close=prices, volume=[[1, 1], [1, 1], [0, 1], [0, 1], [1, 1]])
    ledger = ledger_of(TradableBook, data, [FIRST, *[SECOND] * 3], FREE)
    assert ledger.returns == approx([0, 0, 0, 0.93 * (1 - DUTY) - 1])
    assert ledger_of(TradableBook, data, [FIRST, SECOND], FREE).frozen == 1


@pytest.mark.parametrize(
    ("symbol", "price", "extra", "bought"),
    [
        ("600001.SH", 11, {}, False),
        ("600001.SH", 10.99, {}, True),
        ("688001.SH", 11, {}, True),
        ("688001.SH", 12, {}, False),
        ("OTHER", 11, {}, True),
        ("600001.SH", 10.5, {"limit_up": 10.5}, False),
        ("600001.SH", 11, {"limit_up": 14.4}, True),
        ("600001.SH", 11, {"limit_up": _}, False),
        ("600001.SH", 10.5, {"high": 10.5, "low": 10.5}, False),  # stuck at an ST stock's 5%
        ("600001.SH", 10.5, {"high": 10.5, "low": 10.4}, True),
        ("600001.SH", 10.3, {"high": 10.3, "low": 10.3}, True),
        ("600001.SH", 10, {"volume": 0}, False),
    ],
)
def test_what_cannot_be_bought(tmp_path, symbol, price, extra, bought):
    # The limit comes from yesterday's close of 10, not from the 10.2 of the bar before.
    prices = [[10, 10], [10, 10], [10.2, 10], [price, 10]]
    columns = {name: [[10, 10]] * 3 + [[value, 10]] for name, value in extra.items()}
    data = market(tmp_path, [symbol, "600002.SH"], open=prices, close=prices, **columns)
    ledger = ledger_of(TradableBook, data, [FIRST], replace(FREE, commission=0.001), first=2)
    assert ledger.costs == approx([0.001 / 1.001 if bought else 0])


def test_the_place_of_a_locked_stock_goes_to_the_next_inside_the_buffer(tmp_path):
    opens, closes = flat(3, 4), flat(3, 4)
    opens[2], closes[2] = [11, 10, 10, 10], [11, 10.3, 10, 10]
    data = market(tmp_path, open=opens, close=closes)
    ledger = ledger_of(TradableBook, data, [[4, 3, 2, 1]], replace(FREE, buffer=0.5), first=1)
    assert ledger.returns == approx([0.03])


@pytest.mark.parametrize(("buffer", "sold"), [(0, [0, 1, 0, 0]), (0.5, [0, 0, 0, 1]), (1, [0, 0, 0, 0])])
def test_the_buffer_keeps_a_holding_that_slips(tmp_path, buffer, sold):
    slipping = [[9, 4, 3, 2, 1], [3.5, 4, 3, 2, 1], [2.5, 4, 3, 2, 1], [1.5, 4, 3, 2, 1]]
    data = market(tmp_path, open=flat(5, 5), close=flat(5, 5))
    assert ledger_of(TradableBook, data, slipping, replace(FREE, buffer=buffer)).sold == approx(sold)


def test_few_tied_stocks_buy_the_first_half_by_symbol(tmp_path):
    data = market(tmp_path, MAIN_BOARD[4::-1], open=flat(2, 5), close=[[10] * 5, [9, 9, 9, 10.2, 10.6]])
    tradable = evaluate(scores_of([[1] * 5]), data, EvaluationOptions(commission=0)).tradable
    assert tradable.daily_returns == approx([0.04])
    assert tradable.daily_benchmark_returns == approx([(-0.3 + 0.08) / 5])


def test_a_bar_without_scores_holds_the_book_and_the_benchmark(tmp_path):
    prices = [[10, 10], [10, 10], [10.4, 10], [10.4, 10]]
    ledger = ledger_of(
        TradableBook, market(tmp_path, open=prices, close=prices), [FIRST, [_, _], FIRST], FREE
    )
    assert (ledger.returns, ledger.benchmark) == (approx([0, 0.04, 0]), approx([0, 0.02, 0]))


def test_the_benchmark_gains_nothing_from_a_bounce_within_the_day(tmp_path):
    data = market(tmp_path, open=[*flat(3), [10.5, 9.5]], close=[*flat(2), [10.5, 9.5], [10, 10]])
    assert ledger_of(TradableBook, data, [FIRST] * 2, FREE, first=1).benchmark == approx([0, 0])


@given(seed=st.integers(0, 1000), size=st.integers(1, 4), buffer=st.floats(0, 1))
def test_at_constant_prices_only_costs_are_lost_and_no_lot_turns_twice_a_day(
    tmp_path_factory, seed, size, buffer
):
    random = np.random.default_rng(seed)
    prices = np.where(random.random((12, 6)) < 0.2, _, 10)
    scores = np.where(random.random((10, 6)) < 0.2, _, random.normal(size=(10, 6)))
    data = market(tmp_path_factory.getbasetemp(), open=prices, close=prices)
    ledger = ledger_of(TradableBook, data, scores, EvaluationOptions(book_size=size, buffer=buffer), first=1)
    assert ledger.returns == approx(-np.array(ledger.costs), abs=1e-12)
    assert np.reshape(ledger.sold, (5, 2)).sum(axis=1).max() < 1.002
