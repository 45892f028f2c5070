"""Train models on the same rows, per universe and seed, and judge them on the test period."""

import logging
import math
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import product
from pathlib import Path
from urllib.parse import quote

from ..market.dataset import Dataset
from ..market.errors import InputError
from ..market.scores import Scores
from ..market.universe import Universe
from ..model.engines.base import Device
from ..model.engines.torch_engine import torch_device
from ..model.recipe import Recipe, load_recipe
from ..training.devices import timer
from ..training.distributed import ProcessGroup
from ..training.runs import RunSource
from ..training.splits import Periods, split_by_date
from .baselines.tuning import MOST_EPOCHS
from .catalogue import MODELS, model_names, recipe_for
from .correlation import rank_correlations
from .evaluation.evaluate import evaluate
from .experiment import fingerprint, load_scores, open_experiment, save_scores, write_score_table, write_text
from .report import (
    Comparison,
    ComparisonRow,
    ScoreCorrelation,
    comparison_csv,
    comparison_markdown,
    write_comparison_report,
)
from .sources import labelled_source, varied

WHOLE_DATASET = "all"

log = logging.getLogger(__name__)


def compare(
    dataset: Dataset,
    out: Path,
    models: Iterable[str] = MODELS,
    seeds: Iterable[int] = (0,),
    universes: Mapping[str, Universe | None] | None = None,
    recipe: Recipe | None = None,
    seconds: float | None = None,
    train_end: date | None = None,
    valid_end: date | None = None,
    device: Device = "auto",
) -> Comparison:
    """Write `table.md`, `table.csv` and `report.html` in `out`, for the models, universes and seeds given.

    Each run is saved as it ends, and one that `out` already holds is not made again.
    """
    recipe, universes = recipe or load_recipe(), universes or {WHOLE_DATASET: None}
    models, seeds = model_names(models), [load_recipe(seed=seed).seed for seed in dict.fromkeys(seeds)]
    if not (models and seeds):
        raise InputError("a comparison needs at least one model and one seed")
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"the limit is a positive number of seconds, not {seconds}")
    periods, group = (
        split_by_date(dataset, recipe.horizon, train_end, valid_end),
        ProcessGroup(torch_device(device)),
    )
    if len(periods.test) < 2:
        raise InputError(f"validating to {periods.dates.valid_end} leaves no bars to test on")
    settings = {"command": "compare", "dataset": dataset.fingerprint, **periods.dates.model_dump()}
    settings |= {"seconds": seconds, "device": group.device.type, **recipe.model_dump(exclude={"seed"})}
    open_experiment(out, settings)
    folders = {name: out / f"universe-{quote(name, safe='')}" for name in universes}
    for name, universe in universes.items():
        open_experiment(folders[name], {"members": fingerprint(universe)})

    rows, correlations = [], []
    for name, universe in universes.items():
        source = None
        for model, seed in product(models, seeds):
            saved = folders[name] / f"{model}-seed{seed}.json"
            if not saved.exists():
                runs = len(universes) * len(models) * len(seeds)
                log.info("Run %d of %d: %s on %s, seed %d", len(rows) + 1, runs, model, name, seed)
                if not source or source.recipe != recipe_for(model, recipe):
                    source = _source(dataset, periods, universe, recipe_for(model, recipe))
                _save(saved, *_run(model, name, varied(source, seed=seed), group, seconds), dataset)
            rows.append(ComparisonRow.model_validate_json(saved.read_bytes()))
        scores = [
            load_scores(folders[name] / f"{model}-seed{seeds[0]}.npy", periods.test) for model in models
        ]
        matrix = rank_correlations(scores).tolist()
        correlations.append(ScoreCorrelation(universe=name, models=models, matrix=matrix))

    comparison = Comparison(rows=rows, correlations=correlations, budget=_budget(recipe, seconds, group))
    write_text(out / "table.md", comparison_markdown(comparison))
    write_text(out / "table.csv", comparison_csv(comparison))
    write_comparison_report(out / "report.html", comparison)
    return comparison


def _source(dataset: Dataset, periods: Periods, universe: Universe | None, recipe: Recipe) -> RunSource:
    source = labelled_source(dataset, periods, recipe, universe)
    # Screening the test bars now also keeps it out of the first model's timing.
    if not sum(source.ranked(run).sum() for run in source.cut(periods.test, recipe.run_length)):
        raise InputError("no stock is valid for 16 bars in a row in the test period")
    return source


def _run(
    model: str, universe: str, source: RunSource, group: ProcessGroup, seconds: float | None
) -> tuple[ComparisonRow, Scores]:
    dataset, periods, recipe = source.dataset, source.periods, source.recipe
    trained = MODELS[model](source, group, seconds)
    validation, now = trained.validation.ic(dataset), timer(group.device)
    started, scores = now(), trained.score(periods.test)
    spent, scores = now() - started, trained.calibrated(scores, source)
    row = ComparisonRow(
        model=model,
        universe=universe,
        seed=recipe.seed,
        parameters=trained.parameters,
        training_seconds=trained.seconds,
        inference_ms_per_bar=1000 * spent / len(periods.test),
        validation_rank_ic=validation.rank_ic,
        learning_rate=trained.learning_rate,
        stopped_by=trained.stopped_by,
        evaluation=evaluate(scores, dataset),
    )
    log.info(
        "%s: validation Rank IC %.4f after %.1f s of training", model, validation.rank_ic, trained.seconds
    )
    return row, scores


def _save(path: Path, row: ComparisonRow, scores: Scores, dataset: Dataset) -> None:
    """The row comes last, since it marks the run as done."""
    save_scores(path.with_suffix(".npy"), scores)
    write_score_table(path.with_suffix(".parquet"), scores, dataset)
    write_text(path, row.model_dump_json())


def _budget(recipe: Recipe, seconds: float | None, group: ProcessGroup) -> str:
    unit = "CPU seconds" if group.device.type == "cpu" else "seconds on the GPU"
    epochs = f"{recipe.epochs} epochs ({MOST_EPOCHS * recipe.epochs} for a baseline)"
    allowed = epochs if seconds is None else f"{seconds:g} {unit} of training steps and {epochs}"
    return (
        f"Each network trains until validation stops improving, within {allowed}. Validation chooses each "
        f"baseline's learning rate, ridge's penalty and LightGBM's rounds. Timings are {unit}."
    )
