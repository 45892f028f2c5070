from datetime import date

import numpy as np
import pytest
import torch

from harness.samples import factor_dataset, planted, rough
from transalpha.market.errors import InputError
from transalpha.model.recipe import load_recipe
from transalpha.training.checkpoint import Checkpoint
from transalpha.training.distributed import ProcessGroup
from transalpha.training.fit import fit, refit
from transalpha.training.runs import RunSource
from transalpha.training.scoring import score_bars
from transalpha.training.splits import split_by_date
from transalpha.training.train import build_network

ALONE = ProcessGroup(torch.device("cpu"))
VALUES, RETURNS = planted()


class DyingCheckpoint(Checkpoint):
    def save(self, state):
        super().save(state)
        raise KeyboardInterrupt


def source_of(path, values=VALUES, returns=RETURNS, preset="default", **settings):
    dataset, recipe = factor_dataset(path, values, returns), load_recipe(preset, **{"epochs": 3} | settings)
    return RunSource(dataset, split_by_date(dataset, recipe.horizon), recipe, None)


def fitted(source, checkpoint=None):
    return fit(lambda: build_network(source), source, ALONE, checkpoint)


def rank_ic_on_test(source):
    return score_bars(fitted(source).network, source, source.periods.test, ALONE).ic(source.dataset).rank_ic


def same_weights(first, second):
    return all(map(torch.equal, first.network.parameters(), second.network.parameters()))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_learns_a_planted_signal_in_factors_of_any_scale(tmp_path, preset):
    assert (
        rank_ic_on_test(
            source_of(tmp_path, rough(VALUES) * [1e6, 1e-5, 1, 1] + 1e-4, preset=preset, epochs=8)
        )
        > 0.5
    )


def test_shuffled_labels_leave_no_skill(tmp_path):
    values, returns = planted(days=60)
    shuffled = np.random.default_rng(0).permuted(returns, axis=1)
    assert abs(rank_ic_on_test(source_of(tmp_path, values, shuffled))) < 0.04


def test_the_seed_decides_the_weights(tmp_path):
    first, again, other = (
        fitted(source_of(tmp_path / str(n), seed=seed)) for n, seed in enumerate([1, 1, 2])
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.parametrize("horizon", [1, 4])
def test_nothing_after_a_split_reaches_back_into_it(tmp_path, horizon):
    source = source_of(tmp_path / "original", horizon=horizon, epochs=1)
    values, returns, first_valid = VALUES.copy(), RETURNS.copy(), source.periods.valid.start
    values[first_valid:] = values[first_valid:] * 5 + 1
    returns[first_valid - 1 :] *= -1  # the last training bar's return ends in the validation period
    changed = source_of(tmp_path / "changed", values, returns, horizon=horizon, epochs=1)
    assert changed.scaling == source.scaling
    assert same_weights(fitted(source), fitted(changed))
    assert source.periods.valid[-1] + horizon < source.periods.test.start


def test_a_missing_label_does_not_change_who_is_scored(tmp_path):
    returns = RETURNS.copy()
    returns[:, :10] = np.nan
    source = source_of(tmp_path, returns=returns)
    run = source.run(range(20, 30), ALONE.device)
    assert run.averaged.all() and run.ranked.all()
    assert source.targets(range(20, 30))[1].sum(dim=1).tolist() == [30] * 10


def test_stops_early_and_keeps_the_best_epoch(tmp_path, caplog):
    returns = RETURNS.copy()
    returns[14 * 16 :] *= -1  # whatever is learned does harm on validation
    with caplog.at_level("INFO"):
        result = fitted(source_of(tmp_path, returns=returns, preset="paper", epochs=50, patience=2))
    by_epoch = [record.args[3] for record in caplog.records if record.msg.startswith("Epoch")]
    assert len(by_epoch) == result.best_epoch + 2 < 50
    assert result.validation.rank_ic == max(by_epoch)


def test_a_resumed_fit_ends_where_an_unbroken_one_does(tmp_path, caplog):
    source = source_of(tmp_path / "data")
    with pytest.raises(KeyboardInterrupt):
        fitted(source, DyingCheckpoint(tmp_path / "checkpoint", source, ALONE))
    with caplog.at_level("INFO"):
        resumed = fitted(source, Checkpoint(tmp_path / "checkpoint", source, ALONE))
    assert "Resuming after epoch 1" in caplog.text
    assert same_weights(resumed, fitted(source))
    assert Checkpoint(tmp_path / "checkpoint", source_of(tmp_path / "other", seed=9), ALONE).load() is None


def test_split_dates_are_inclusive_and_must_leave_both_periods(tmp_path):
    dataset = factor_dataset(tmp_path, VALUES, RETURNS)
    periods = split_by_date(dataset, 1, date(2025, 1, 5), date(2025, 1, 6))
    assert (periods.train, periods.valid, periods.test) == (range(31), range(32, 47), range(48, 320))
    with pytest.raises(InputError, match="no validation bars"):
        split_by_date(dataset, 1, date(2026, 1, 1))


def test_a_refit_learns_the_validation_days_and_keeps_the_spread_of_the_scores(tmp_path):
    returns = RETURNS.copy()
    returns[14 * 16 : 17 * 16] += 0.02 * VALUES[14 * 16 : 17 * 16, :, 1]
    source = source_of(tmp_path, returns=returns)
    first = fitted(source)
    again = score_bars(
        refit(lambda: build_network(source), source, ALONE, first), source, first.scores.bars, ALONE
    )
    assert again.ic(source.dataset).rank_ic > first.validation.rank_ic + 0.05
    assert again.values.std(axis=1).mean() == pytest.approx(first.scores.values.std(axis=1).mean(), rel=0.1)


def test_a_fit_says_why_it_stopped(tmp_path):
    source = source_of(tmp_path, epochs=9, patience=1, min_gain=1)
    assert fitted(source).stopped_by == "patience"
    assert fit(lambda: build_network(source), source, ALONE, seconds=1e-9).stopped_by == "seconds"
