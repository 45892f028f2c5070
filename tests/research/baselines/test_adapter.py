import copy
import math

import pytest
import torch

from transalpha.model.scaling import Scaling
from transalpha.research.baselines import BASELINES, Windowed, adapter
from transalpha.training.runs import Run

FACTORS = 6
SCALING = Scaling(
    centre=[1] * FACTORS, scale=[2] * FACTORS, clip=5, lowest=[-99] * FACTORS, highest=[99] * FACTORS
)


@pytest.fixture(params=BASELINES)
def network(request):
    torch.manual_seed(0)
    return Windowed(BASELINES[request.param](), SCALING, dropout=0.1).eval()


def scores(network, factors):
    valid = factors.isfinite().all(dim=-1)
    return network.score_run(factors, valid, valid)


def test_the_paper_has_15_baselines():
    assert len(BASELINES) == 15


def test_a_score_depends_on_its_own_window_alone(network):
    factors = 1 + 2 * torch.randn(19, 7, FACTORS)
    together = scores(network, factors)
    assert torch.equal(together, scores(copy.deepcopy(network), factors))
    assert together.unique().numel() == together.numel()
    for first, stock in [(0, 0), (1, 6), (3, 2)]:
        alone = scores(network, factors[first : first + 16, stock : stock + 1])
        torch.testing.assert_close(alone[0, 0], together[first, stock])


def test_a_factors_level_reaches_the_score(network):
    factors = torch.randn(16, 20, FACTORS)
    assert (scores(network, factors + 2) - scores(network, factors)).abs().mean() > 1e-3


def test_every_weight_learns_and_training_changes_no_buffer(network):
    before = copy.deepcopy(dict(network.named_buffers()))
    factors = torch.randn(17, 12, FACTORS)
    factors[:, 0], factors[:, 1] = torch.nan, 1
    scores(network.train(), factors).square().sum().backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.any() or name.endswith("key.bias"), name  # softmax ignores a shift
    assert all(torch.equal(buffer, before[name]) for name, buffer in network.named_buffers())


def test_only_complete_members_are_computed():
    network, seen = Windowed(BASELINES["gru"](), SCALING), []
    network.baseline.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    factors = torch.randn(18, 3, FACTORS)
    factors[1, 0, 2] = torch.nan
    valid = factors.isfinite().all(dim=-1)
    found = network.score_run(factors, valid, valid & torch.tensor([True, True, False]))
    assert (found != 0).tolist() == [[False, True, False], [False, True, False], [True, True, False]]
    assert seen == [4]


def test_pieces_and_recomputation_leave_the_gradients_as_they_are(monkeypatch):
    torch.manual_seed(0)
    network, factors = Windowed(BASELINES["tcn"](), SCALING), torch.randn(18, 9, FACTORS)
    factors[:, :2] = torch.nan
    whole = torch.autograd.grad(scores(network, factors).square().sum(), list(network.parameters()))
    monkeypatch.setattr(adapter, "values_at_once", lambda _: 6 * adapter.WINDOW_VALUES)
    monkeypatch.setattr(adapter, "WINDOWS_KEPT", 1)
    pieces = torch.autograd.grad(scores(network, factors).square().sum(), list(network.parameters()))
    torch.testing.assert_close(pieces, whole)


def loss(network, factors, labels):
    valid, mask = torch.ones(factors.shape[:2], dtype=torch.bool), labels.isfinite()
    return network.own_loss(Run(factors, valid, valid, mask, None), labels.nan_to_num(), mask)


def test_a_baseline_without_a_likelihood_takes_the_recipes_loss():
    assert loss(Windowed(BASELINES["tcn"](), SCALING), torch.randn(16, 9, FACTORS), torch.ones(1, 9)) is None


def test_deepars_loss_is_the_negative_log_likelihood_of_its_last_gaussian():
    network, outputs = Windowed(BASELINES["deepar"](), SCALING), []
    network.baseline.gaussian.register_forward_hook(lambda *call: outputs.append(call[-1]))
    found = loss(network, torch.randn(16, 9, FACTORS), torch.full((1, 9), 2.0))
    mean, spread = outputs[-1].T
    likelihood = torch.distributions.Normal(mean, spread.exp().log1p()).log_prob(torch.tensor(2.0))
    assert found.item() == pytest.approx(-likelihood.mean().item() - math.log(2 * math.pi) / 2, rel=1e-4)


def test_a_hole_differs_from_a_value_at_the_bars_mean():
    scaling = SCALING.model_copy(update={"optional": [2], "takes_missing": True})
    network, factors = Windowed(BASELINES["gru"](), scaling), torch.randn(16, 5, FACTORS)
    factors[:, 0, 2], valid = factors[:, 1:, 2].mean(dim=1), torch.ones(16, 5, dtype=torch.bool)
    filled = network.score_run(factors, valid, valid)
    factors[:, 0, 2] = torch.nan
    holed = network.score_run(factors, valid, valid)
    torch.testing.assert_close(holed[:, 1:], filled[:, 1:])
    assert abs(holed[0, 0] - filled[0, 0]) > 1e-4
