"""The clock here counts the work that a network does, so no test depends on real time."""

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tests.research.experiments.conftest import CPU, planted, source_of
from transalpha.model.recipe import Recipe
from transalpha.research import budget
from transalpha.research.baselines import BASELINES, Windowed
from transalpha.training.fit import score_bars

STOCKS, RUN, TRAINING_WINDOWS = 100, 8, 128


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    recipe = Recipe(epochs=6, run_length=RUN, learning_rate=0.02, schedule="cosine", runs_per_step=1)
    return source_of(planted(tmp_path_factory.mktemp("wide") / "data", STOCKS), recipe)


class Meter:
    """A second for each stock-window of training, and a hundred for each of validation."""

    def __init__(self, source, slowdown=1):
        self.source, self.slowdown, self.now = source, slowdown, 0.0

    def build(self):
        network = Windowed(BASELINES["dlinear"](), self.source.scaling)
        network.embed.register_forward_pre_hook(lambda _, inputs: self.count(*inputs[0].shape[:2]))
        self.stocks, self.rates = [], []
        return network

    def count(self, bars, stocks):
        if torch.is_grad_enabled():
            self.now += (bars - 15) * stocks * (self.slowdown if len(self.stocks) > 10 else 1)
            self.stocks.append(stocks)
        else:
            self.now += 100 * (bars - 15) * stocks

    def fit(self, seconds):
        with register_optimizer_step_pre_hook(lambda adam, *_: self.rates.append(adam.param_groups[0]["lr"])):
            return budget.fit_within(self.build, self.source, CPU, seconds, lambda: self.now)


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr(budget, "LEAST_STEPS", 40)


@pytest.mark.parametrize(
    ("seconds", "slowdown", "stocks"),
    [(10_000, 1, 32), (25_000, 1, 64), (45_000, 1, STOCKS), (45_000, 2, STOCKS)],
)
def test_the_steps_and_the_schedule_fill_the_budget(source, seconds, slowdown, stocks):
    meter = Meter(source, slowdown)
    network, spent = meter.fit(seconds)
    assert spent == pytest.approx(seconds, rel=0.06)
    assert set(meter.stocks) == {stocks}
    assert meter.rates == sorted(meter.rates, reverse=True)
    assert meter.rates[0] == 0.02 and meter.rates[-1] < 0.0005
    assert score_bars(network, source, source.periods.test, CPU).ic(source.dataset).rank_ic > 0.4


def test_a_tiny_budget_still_gives_a_step(source):
    meter = Meter(source)
    meter.fit(1e-6)
    assert meter.stocks == [32]


@pytest.mark.parametrize("seconds", [None, 1e9])
def test_the_epochs_are_the_most(source, seconds):
    _, spent = Meter(source).fit(seconds)
    assert spent == pytest.approx(6 * TRAINING_WINDOWS * STOCKS, rel=0.1)
