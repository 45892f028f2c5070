"""The loss of a run of windows and its gradients: for TransAlpha, and for any other network."""

from typing import Any

import torch
from torch import Tensor, nn

from ..model.inputs import Inputs
from ..model.recipe import Recipe
from .auxiliary import TARGETS, has_auxiliary_targets
from .batches import Batches
from .devices import replayed
from .loss import loss_by_bar, squared_error_by_bar
from .run_network import RunNetwork, linear
from .runs import RunSource

# An nn.Module with `score_run(factors, valid, averaged)`, as `RunNetwork` has. It may have an
# `own_loss(run, labels, mask)`, which gives each bar's loss, or None for the recipe's.
Network = Any


class Objective(nn.Module):
    """Its parameters' gradients are views of `gradients`, which stays in place for a replayed step."""

    def add_gradients(self, windows: range) -> Tensor:
        """Add those of the loss, summed over the windows' bars, and return that loss."""
        raise NotImplementedError

    def _hold_gradients(self) -> None:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in trained]
        self.gradients = trained[0].new_zeros(sum(sizes))
        for parameter, gradient in zip(trained, self.gradients.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)


class ScoreObjective(Objective):
    """The network learns the score alone."""

    def __init__(self, network: Network, source: RunSource, device: torch.device) -> None:
        super().__init__()
        self.network, self._source, self._device = network, source, device
        self._hold_gradients()

    def add_gradients(self, windows: range) -> Tensor:
        return _backward(self._loss(windows))

    def _loss(self, windows: range) -> Tensor:
        run = self._source.run(windows, self._device)
        labels, mask = (part.to(self._device) for part in self._source.targets(windows))
        if (
            hasattr(self.network, "own_loss")
            and (own := self.network.own_loss(run, labels, mask)) is not None
        ):
            return own.sum()
        scores = self.network.score_run(run.factors, run.valid, run.averaged)
        return _recipe_loss(self._source.recipe, scores, labels, mask, run.common_moves).sum()


class JointObjective(Objective):
    """One hidden layer learns the score, the tradable horizons and the auxiliary targets."""

    def __init__(self, network: RunNetwork, source: RunSource, device: torch.device) -> None:
        super().__init__()
        self.network, self._recipe = network, source.recipe
        self._heads = [network.head.out, *filter(None, [network.head.tradable])]
        weights = [1.0] + [source.recipe.tradable_weight] * len(source.horizons)
        if has_auxiliary_targets(source.dataset, source.recipe):
            self.auxiliary_head = nn.Linear(network.head.out.in_features, TARGETS).to(device)
            self._heads.append(self.auxiliary_head)
            weights += [source.recipe.side_weight / TARGETS] * TARGETS
        self._weights, self._common_moves = torch.tensor(weights).to(device), source.common_moves.to(device)
        self.batches = Batches(source, network.scaler, device)
        self._hold_gradients()
        # Runs cut short by an end of the period are too rare to record.
        run = source.cut(source.periods.train, source.recipe.run_length)[0]
        self._steps = {len(run): replayed(self._step, self._batch(run))}

    def add_gradients(self, windows: range) -> Tensor:
        return self._steps.get(len(windows), self._step)(*self._batch(windows))

    def _batch(self, windows: range) -> tuple[Tensor, ...]:
        return self.batches.labels(windows), *self.batches.inputs(windows)

    def _step(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        return _backward(self.loss(Inputs(*inputs), labels))

    def loss(self, inputs: Inputs, labels: Tensor) -> Tensor:
        """Fixed shapes, and nothing read back from the device. `labels` are as `Batches` gives them."""
        weight, bias = (
            torch.cat([getattr(head, part) for head in self._heads]) for part in ("weight", "bias")
        )
        blocks = self.network.features(self.network.embed(inputs))
        forecasts = torch.cat([linear(hidden, weight) for hidden in blocks], dim=1).float() + bias
        forecasts, labels = forecasts.transpose(1, 2).flatten(0, 1), labels.flatten(0, 1).float()
        losses = _recipe_loss(self._recipe, forecasts, labels, ~labels.isnan(), self._common_moves)
        return (losses.view(-1, len(self._weights)) * self._weights).sum()


def _backward(loss: Tensor) -> Tensor:
    loss.backward()
    return loss.detach()


def _recipe_loss(
    recipe: Recipe, scores: Tensor, labels: Tensor, mask: Tensor, common_moves: Tensor
) -> Tensor:
    if recipe.loss == "paper":
        return loss_by_bar(scores, labels, mask)
    return squared_error_by_bar(scores, labels, mask, common_moves)
