import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from transalpha.market.ic import average_ranks, ic_by_bar, summarise_ic


@given(st.integers(0, 10_000))
def test_agrees_with_scipy_through_ties_and_gaps(seed):
    random = np.random.default_rng(seed)
    scores, returns = random.standard_normal((2, 5, 30)).round(1)
    scores[random.random(scores.shape) < 0.1] = returns[random.random(scores.shape) < 0.1] = np.nan
    assert np.array_equal(
        average_ranks(scores), stats.rankdata(scores, axis=1, nan_policy="omit"), equal_nan=True
    )
    known = np.isfinite(scores + returns)
    pairs = [(left[keep], right[keep]) for left, right, keep in zip(scores, returns, known, strict=True)]
    ic, rank_ic = ic_by_bar(scores, returns)
    assert ic == pytest.approx([stats.pearsonr(*pair).statistic for pair in pairs])
    assert rank_ic == pytest.approx([stats.spearmanr(*pair).statistic for pair in pairs])
    assert summarise_ic(ic, rank_ic).rank_icir == pytest.approx(rank_ic.mean() / rank_ic.std(ddof=1))


def test_a_constant_or_tiny_bar_does_not_count():
    scores = np.array([[0.1, 0.1, 0.1], [1, 2, np.nan], [1, 2, 3]])
    summary = summarise_ic(*ic_by_bar(scores, np.tile([3.0, 2, 1], (3, 1))))
    assert (summary.bars, summary.rank_ic) == (1, -1)
