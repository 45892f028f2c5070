"""The one fit loop, for TransAlpha and for every model that it is compared with."""

import copy
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from ..market.ic import IcSummary
from ..market.scores import Scores
from ..model.recipe import Recipe
from .checkpoint import Checkpoint
from .distributed import ProcessGroup
from .learner import Learner
from .objectives import Network
from .run_network import RunNetwork
from .runs import RunSource
from .scoring import PeriodScorer, score_bars

Stop = Literal["patience", "epochs", "seconds"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    """The network of the best epoch, with its scores on the validation period. `seconds` is of its steps."""

    network: Network
    best_epoch: int
    scores: Scores
    validation: IcSummary
    seconds: float
    stopped_by: Stop


def fit(
    build: Callable[[], Network],
    source: RunSource,
    group: ProcessGroup,
    checkpoint: Checkpoint | None = None,
    seconds: float | None = None,
) -> Fitted:
    """Train until the epochs, patience or seconds run out, and keep the best epoch by validation Rank IC."""
    recipe, valid, seconds = source.recipe, source.periods.valid, seconds or math.inf
    learner, history, best = _start(build, source, group, checkpoint)
    best_scores, validate = None, PeriodScorer(source, valid, group, repeated=True)
    while not (stopped_by := _reason_to_stop(history, recipe, learner.seconds >= seconds)):
        started = time.monotonic()
        loss = learner.train_epoch(len(history), seconds)
        scores = validate(learner.average)
        rank_ic = scores.ic(source.dataset).rank_ic
        history.append(rank_ic if math.isfinite(rank_ic) else -1.0)
        if np.argmax(history) == len(history) - 1:
            best, best_scores = copy.deepcopy(learner.average.state_dict()), scores
        if checkpoint:
            checkpoint.save({"learner": learner.state_dict(), "history": history, "best": best})
        if group.is_main:
            log.info(
                "Epoch %d of %d: loss %.4f, validation Rank IC %.4f (%.1f s)",
                *(len(history), recipe.epochs, loss, rank_ic, time.monotonic() - started),
            )
    learner.average.load_state_dict(best)
    scores = best_scores or validate(learner.average)
    best_epoch = int(np.argmax(history)) + 1
    return Fitted(learner.average, best_epoch, scores, scores.ic(source.dataset), learner.seconds, stopped_by)


def refit(
    build: Callable[[], Network],
    source: RunSource,
    group: ProcessGroup,
    fitted: Fitted,
    checkpoint: Checkpoint | None = None,
) -> Network:
    """A new network that learns training and validation together, for as many epochs as `fitted` did.

    TransAlpha's forecasts are then given the spread of `fitted`'s, so that its calibration still holds.
    """
    epochs = fitted.best_epoch
    source = copy.copy(source)
    source.periods = source.periods.joined()
    learner, losses, _ = _start(build, source, group, checkpoint)
    while len(losses) < epochs:
        losses.append(learner.train_epoch(len(losses)))
        if checkpoint:
            checkpoint.save({"learner": learner.state_dict(), "history": losses, "best": {}})
        if group.is_main:
            log.info("Refit, epoch %d of %d: loss %.4f", len(losses), epochs, losses[-1])
    if isinstance(network := learner.average, RunNetwork):
        ratios = _spreads(fitted.scores) / _spreads(score_bars(network, source, fitted.scores.bars, group))
        for head, ratio in (network.head.out, ratios[:1]), (network.head.tradable, ratios[1:]):
            if head:
                head.weight.data *= ratio[:, None].to(group.device)
    return network


def _start(
    build: Callable[[], Network], source: RunSource, group: ProcessGroup, checkpoint: Checkpoint | None
) -> tuple[Learner, list[float], dict[str, torch.Tensor]]:
    """A new or resumed learner, a figure for each epoch that it has done, and the best weights so far."""
    torch.manual_seed(source.recipe.seed)
    learner = Learner(build().to(group.device), source, group)
    if not (saved := checkpoint and checkpoint.load()):
        return learner, [], {}
    learner.load_state_dict(saved["learner"])
    log.info("Resuming after epoch %d", len(saved["history"]))
    return learner, saved["history"], saved["best"]


def _spreads(scores: Scores) -> torch.Tensor:
    """The mean distance from the bar's mean, of the score and then of each tradable forecast."""
    forecasts = map(torch.from_numpy, (scores.values, *scores.tradable.values()))
    return torch.stack([(x - x.nanmean(dim=1, keepdim=True)).abs().nanmean() for x in forecasts]) + 1e-12


def _reason_to_stop(history: list[float], recipe: Recipe, out_of_time: bool) -> Stop | None:
    earlier, recent = history[: -recipe.patience], history[-recipe.patience :]
    if earlier and max(recent) <= max(earlier) + recipe.min_gain:
        return "patience"
    if len(history) >= recipe.epochs:
        return "epochs"
    return "seconds" if out_of_time else None
