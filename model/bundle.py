"""A bundle: a trained model as a folder of a manifest, weights and two ONNX graphs."""

import hashlib
import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..market.arrays import Floats
from ..market.clock import Clock
from ..market.errors import InputError, listed
from ..market.universe import Membership, Universe
from .recipe import Recipe
from .scaling import Scaling

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
WINDOW_GRAPH = "window.onnx"
STEP_GRAPH = "step.onnx"
FILES = (WEIGHTS, WINDOW_GRAPH, STEP_GRAPH)


class BundleError(InputError):
    """The bundle is missing, damaged or from a later release."""


class Splits(BaseModel):
    train_start: date
    train_end: date
    valid_end: date


class Calibration(BaseModel):
    """Return per unit of score, for labels within a day and for those that span a night."""

    slope: float
    overnight_slope: float

    def expected_returns(self, scores: Floats, overnight: bool) -> Floats:
        """Each ranked stock's return over the average of the ranked stocks."""
        if not len(scores):
            return scores
        return (self.overnight_slope if overnight else self.slope) * (scores - scores.mean())


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    factors: list[str]
    calendar: str
    bar_minutes: int
    holidays: list[date]
    settings: Recipe
    splits: Splits
    horizon: int
    builtin_factors: int | None
    synthetic: bool
    validation: dict[str, float | None]
    calibration: Calibration
    scaling: Scaling
    factor_means: list[float]
    factor_deviations: list[float]
    universe: list[Membership] | None
    checksums: dict[str, str] = {}


def checksums(manifest_json: bytes | str, files: dict[str, bytes]) -> dict[str, str]:
    """SHA-256 of `files`, and of the manifest's other entries, which change scores as the weights do."""
    facts = json.dumps(json.loads(manifest_json) | {"checksums": None}, sort_keys=True).encode()
    return {name: hashlib.sha256(data).hexdigest() for name, data in {**files, MANIFEST: facts}.items()}


class Bundle:
    """A bundle read into memory and checked against its checksums. `files` are the ones to read."""

    def __init__(self, path: Path | str, files: Sequence[str] = FILES) -> None:
        self.path = Path(path)
        self.manifest, text = _read_manifest(self.path)
        try:
            self.files = {name: (self.path / name).read_bytes() for name in files}
        except OSError as error:
            raise BundleError(f"bundle {self.path} is damaged: {error}") from None
        found = checksums(text, self.files)
        if damaged := [name for name in found if found[name] != self.manifest.checksums.get(name)]:
            raise BundleError(f"bundle {self.path} is damaged: wrong checksum for {listed(damaged)}")
        self.digest = hashlib.sha256((found[WEIGHTS] + found[MANIFEST]).encode()).hexdigest()[:8]

    def clock(self, holidays: tuple[date, ...] = ()) -> Clock:
        return Clock(self.manifest.calendar, self.manifest.bar_minutes, [*self.manifest.holidays, *holidays])

    def universe(self) -> Universe | None:
        """The universe that the model was trained on, if it had one."""
        return Universe(self.manifest.universe, self.manifest.calendar) if self.manifest.universe else None


class _Versioned(BaseModel):
    format_version: int


def _read_manifest(path: Path) -> tuple[Manifest, bytes]:
    try:
        text = (path / MANIFEST).read_bytes()
        if (version := _Versioned.model_validate_json(text).format_version) != FORMAT_VERSION:
            raise BundleError(f"{path} has bundle format {version}: upgrade TransAlpha to read it")
        return Manifest.model_validate_json(text), text
    except OSError:
        raise BundleError(
            f"{path} is not a bundle (no {MANIFEST}): make one with `transalpha train`"
        ) from None
    except ValidationError as error:
        raise BundleError.from_validation(error, f"bundle {path} is damaged: {MANIFEST}") from None
