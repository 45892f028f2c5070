"""Every model that can be compared, by name, and how to fit it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..market.errors import InputError
from ..market.scores import Scores
from ..model.recipe import Recipe, load_recipe
from ..training.calibration import calibrate, calibrated
from ..training.devices import timer
from ..training.distributed import ProcessGroup
from ..training.fit import fit, refit
from ..training.objectives import Network
from ..training.runs import RunSource
from ..training.scoring import score_bars
from ..training.train import build_network
from .ablations import WithoutPooling, without_csd, without_tag
from .baselines import BASELINES, Baseline
from .baselines.tuning import tune
from .labelled_rows import pieces
from .tabular import TabularModel, fit_lightgbm, fit_ridge

PAPER = "transalpha-paper"
NO_SIDES = "transalpha-no-sides"


Scorer = Callable[[range], Scores]


@dataclass(frozen=True)
class Trained:
    """`score` is the model that validation chose. `refit` makes one that learns the validation days too."""

    score: Scorer
    refit: Callable[[], Scorer]
    validation: Scores
    parameters: int = 0
    seconds: float = 0.0
    learning_rate: float = math.nan
    stopped_by: str = ""

    def calibrated(self, scores: Scores, source: RunSource) -> Scores:
        """The scores with expected returns for their tradable horizons, calibrated as `train` does it."""
        return calibrated(scores, calibrate(self.validation, source.dataset, source.recipe), source.dataset)


# From the data, the device and the seconds allowed (None for no limit) to a trained model.
Fitter = Callable[[RunSource, ProcessGroup, float | None], Trained]


def _network(
    build: Callable[[], Network], source: RunSource, group: ProcessGroup, seconds: float | None
) -> Trained:
    def scorer(network: Network) -> Scorer:
        return partial(score_bars, network, source, group=group)

    fitted = fit(build, source, group, seconds=seconds)
    return Trained(
        scorer(fitted.network),
        lambda: scorer(refit(build, source, group, fitted)),
        fitted.scores,
        sum(parameter.numel() for parameter in fitted.network.parameters()),
        fitted.seconds,
        source.recipe.learning_rate,
        fitted.stopped_by,
    )


def _transalpha(build: Callable[[RunSource], Network]) -> Fitter:
    return lambda source, group, seconds: _network(partial(build, source), source, group, seconds)


def _baseline(baseline: type[Baseline]) -> Fitter:
    return lambda source, group, seconds: _network(*tune(baseline, source, group, seconds), group, seconds)


def _tabular(fit_model: Callable[[RunSource], TabularModel]) -> Fitter:
    def fitter(source: RunSource, group: ProcessGroup, seconds: float | None) -> Trained:
        now = timer(group.device)
        started, model = now(), fit_model(source)
        spent, validation = now() - started, model.score(source.periods.valid)
        return Trained(model.score, lambda: model.refit().score, validation, model.parameters, spent)

    return fitter


def _reversal(source: RunSource, group: ProcessGroup, seconds: float | None) -> Trained:
    def score(bars: range) -> Scores:
        values = np.full((len(bars), len(source.dataset.symbols)), np.nan, np.float32)
        for run, at in pieces(source, bars):
            last_returns = source.dataset.labels(range(run.start - 1, run.stop - 1))
            values[at] = np.where(source.ranked(run), -last_returns, np.nan)
        return Scores(bars, values, horizon=source.recipe.horizon, entry=source.recipe.entry)

    return Trained(score, lambda: score, score(source.periods.valid))


MODELS: dict[str, Fitter] = {
    "transalpha": _transalpha(build_network),
    PAPER: _transalpha(build_network),
    NO_SIDES: _transalpha(build_network),
    "transalpha-no-csd": _transalpha(lambda source: without_csd(build_network(source))),
    "transalpha-no-tag": _transalpha(lambda source: without_tag(build_network(source))),
    "transalpha-no-pooling": _transalpha(partial(build_network, kind=WithoutPooling)),
    **{name: _baseline(baseline) for name, baseline in BASELINES.items()},
    "ridge": _tabular(fit_ridge),
    "lightgbm": _tabular(fit_lightgbm),
    "reversal": _reversal,
}


def model_names(names: Iterable[str]) -> list[str]:
    """The catalogue's spelling of each name, without repeats."""
    chosen = list(dict.fromkeys(name.strip().lower() for name in names))
    if unknown := [name for name in chosen if name not in MODELS]:
        raise InputError(f"unknown model {unknown[0]!r}: choose from {', '.join(MODELS)}")
    return chosen


def recipe_for(model: str, recipe: Recipe) -> Recipe:
    """Every model takes `recipe`, but the paper's preset takes only its target, epochs and seed."""
    if model == NO_SIDES:
        return recipe.model_copy(update={"side_weight": 0.0})
    if model != PAPER:
        return recipe
    return load_recipe("paper", **recipe.model_dump(include={"seed", "horizon", "entry", "epochs"}))
