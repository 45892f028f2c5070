"""A network in training, with its optimiser and the running average of its weights."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..market.errors import InputError
from ..market.progress import progress
from .devices import keep_freed_memory, timer
from .distributed import ProcessGroup
from .loss import penalty
from .objectives import JointObjective, Network, ScoreObjective
from .optimiser import Optimiser, apply_gains
from .run_network import RunNetwork
from .runs import RunSource


class Learner:
    def __init__(self, network: Network, source: RunSource, group: ProcessGroup) -> None:
        self.network, self._source, self._group = network, source, group
        self._recipe = recipe = source.recipe
        self.seconds = 0.0
        labels = source.labelled(source.periods.train, "training")
        self._labelled = labels > 0
        keep_freed_memory()
        apply_gains(network, recipe)
        self.average: Network = copy.deepcopy(network) if recipe.average_epochs else network
        kind = JointObjective if isinstance(network, RunNetwork) else ScoreObjective
        self.objective = kind(network, source, group.device)
        self._parameters = [p for p in self.objective.parameters() if p.requires_grad]
        self._optimiser = Optimiser(self.objective, recipe, int(labels.sum()))

    def train_epoch(self, epoch: int, seconds: float = math.inf) -> float:
        """One pass over the training period, cut short once all steps so far have taken `seconds`.

        It depends on the seed and the weights alone, and waits for the device only for its mean loss.
        """
        recipe, group = self._recipe, self._group
        random = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)) + group.rank)
        offset = int(random.integers(recipe.run_length))
        runs = self._source.cut(self._source.periods.train, recipe.run_length, offset)
        runs = [runs[index] for index in random.permutation(len(runs)) if self._labelled[runs[index]].any()]
        together = max(recipe.runs_per_step, group.size)
        steps = [runs[start : start + together] for start in range(0, len(runs), together)]
        self.network.train()
        losses, now = [], timer(group.device)
        started = now() - self.seconds
        for done, step in enumerate(progress(steps, f"Epoch {epoch + 1}") if group.is_main else steps):
            losses.append(self.set_gradients(step))
            self._update(epoch, done, len(steps))
            if now() - started >= seconds:
                break
        if not math.isfinite(loss := torch.stack(losses).mean().item()):
            raise InputError("training diverged: the loss is not finite, so lower the learning_rate")
        self.seconds = now() - started
        return loss

    def set_gradients(self, runs: Sequence[range]) -> Tensor:
        """Set the gradients of the mean loss over the runs' labelled bars, and return it.

        The group divides the runs, so each process sees whole cross-sections.
        """
        gradients = self.objective.gradients.zero_()
        bars, total = sum(int(self._labelled[run].sum()) for run in runs), gradients.new_zeros(())
        for windows in self._group.share(runs):
            total += self.objective.add_gradients(windows)
        self._group.all_reduce([gradients, total])
        gradients /= bars
        total /= bars
        if self._recipe.loss == "paper":
            weight_penalty = penalty(self._parameters)
            weight_penalty.backward()
            total += weight_penalty.detach()
        return total

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"trained": self.objective, "average": self.average, "optimiser": self._optimiser}

    @torch.no_grad()
    def _update(self, epoch: int, done: int, steps: int) -> None:
        recipe = self._recipe
        self._optimiser.step(epoch + done / steps)
        if recipe.average_epochs:
            # Early on the memory is short, so the average soon forgets the random start.
            memory = min(recipe.average_epochs * steps, (epoch * steps + done) / 4)
            means, currents = list(self.average.parameters()), list(self.network.parameters())
            get_ema_multi_avg_fn(memory / (1 + memory))(means, currents, None)
