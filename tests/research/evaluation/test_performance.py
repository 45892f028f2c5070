import math

import empyrical
import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from transalpha.market.clock import Clock
from transalpha.research.evaluation.days import Days
from transalpha.research.evaluation.performance import Ledger, summarise_backtest

CLOCK = Clock()


def summarised(returns, benchmark=0.0, costs=0.0, sold=0.0, risk_free=0.0, seed=0):
    ledger = Ledger(*(column.tolist() for column in np.broadcast_arrays(returns, costs, sold, benchmark)))
    return summarise_backtest(ledger, Days(CLOCK.days(CLOCK.stamps[: len(returns)]), seed), CLOCK, risk_free)


@given(seed=st.integers(0, 1000), bars=st.integers(17, 200), risk_free=st.floats(0, 0.05))
def test_the_figures_agree_with_empyrical(seed, bars, risk_free):
    returns, benchmark = np.random.default_rng(seed).normal(0, 0.003, (2, bars))
    found = summarised(returns, benchmark, risk_free=risk_free)
    daily, daily_benchmark = (
        pd.Series(1 + series).groupby(np.arange(bars) // 16).prod().to_numpy() - 1
        for series in (returns, benchmark)
    )
    assert found.daily_returns == approx(daily)
    assert found.annual_return == approx(empyrical.annual_return(returns, annualization=242 * 16))
    assert found.benchmark_annual_return == approx(empyrical.annual_return(benchmark, annualization=242 * 16))
    assert found.max_drawdown == approx(-empyrical.max_drawdown(returns))
    daily_rate = (1 + risk_free) ** (1 / 242) - 1
    assert found.sharpe == approx(empyrical.sharpe_ratio(daily, daily_rate, annualization=242))
    assert found.information_ratio == approx(empyrical.excess_sharpe(daily, daily_benchmark) * 242**0.5)


def test_drawdown_counts_from_the_starting_capital():
    assert summarised([-0.1, -0.1, 0.5]).max_drawdown == approx(0.19)


def test_the_break_even_cost_uses_up_the_edge():
    found = summarised([0.002, 0.0], benchmark=[0.0004, 0.0], costs=[0.0, 0.001], sold=[0.3, 1.0])
    assert found.turnover == approx(0.65)
    assert found.break_even_cost == approx((0.003 - 0.0004) / 1.3)


def test_undefined_figures_are_nan():
    steady = summarised([0.001] * 160)
    assert all(map(math.isnan, [steady.sharpe, steady.information_ratio, steady.break_even_cost]))
    one_day = summarised([0.001, 0.002])
    assert math.isnan(one_day.sharpe)
    assert one_day.intervals == {}


def test_losing_more_than_the_capital_is_ruin():
    found = summarised([0.01, -1.5, -1.5, 0.01])
    assert (found.annual_return, found.max_drawdown) == approx((-1, 1))


def test_intervals_draw_whole_days_and_follow_the_seed():
    daily = np.random.default_rng(0).uniform(0, 1, 200)
    sold = daily.repeat(16)  # as independent bars, these would give an interval a quarter as wide
    first, again, other = (summarised(sold / 1e3, sold=sold, seed=seed).intervals for seed in (0, 0, 1))
    margin = 1.96 * daily.std() / 200**0.5
    assert first["turnover"] == approx((daily.mean() - margin, daily.mean() + margin), abs=margin / 6)
    assert first == again != other
