import numpy as np
import pytest

from transalpha.model.filters import RowState, screen
from transalpha.model.scaling import fit_scaling

RANDOM = np.random.default_rng(0)
ROWS = 20_000
KINDS = {
    "unit": RANDOM.standard_normal(ROWS),
    "heavy tails": RANDOM.standard_t(3, ROWS),
    "turnover": RANDOM.lognormal(18, 2, ROWS),
    "flag": RANDOM.random(ROWS) < 0.05,
    "rare event": 1e6 * (RANDOM.random(ROWS) < 0.001),
    "signs among rounding errors": np.sin(
        np.pi / 2 * RANDOM.choice(1000, ROWS) * (RANDOM.random(ROWS) < 0.5)
    ),
    "amounts among rounding errors": np.where(RANDOM.random(ROWS) < 0.05, 1e6, 1e-12) * RANDOM.random(ROWS),
    "constant": np.full(ROWS, 7.0),
}


def states(values, scaling):
    return screen(np.array(values, np.float32)[:, None], scaling).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_real_values_are_inside_the_bounds(kind):
    scaling = fit_scaling(KINDS[kind].astype(np.float32)[:, None], 5)
    assert scaling.scale[0] > 0
    assert set(states(KINDS[kind], scaling)) == {RowState.VALID}


@pytest.mark.parametrize("kind", ["unit", "heavy tails", "flag"])
@pytest.mark.parametrize("sentinels_in_training", [0, 30, 1000])
def test_sentinels_are_out_of_range_even_if_training_had_some(kind, sentinels_in_training):
    sample = KINDS[kind].astype(np.float32)
    sample[:sentinels_in_training] = -9999
    scaling = fit_scaling(sample[:, None], 5)
    assert states([999, -9999, 1e30, np.nan, -np.inf, 1], scaling) == [2, 2, 2, 1, 1, 0]


def test_the_paper_preset_leaves_only_unit_scale_factors_untouched():
    scaling = fit_scaling(np.c_[KINDS["unit"], 100 * KINDS["unit"] + 5], None, keep_unit_scale=True)
    assert (scaling.centre[0], scaling.scale[0]) == (0, 1)
    assert (scaling.centre[1], scaling.scale[1]) == pytest.approx((5, 100), abs=3)
