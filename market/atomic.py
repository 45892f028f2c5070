"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


def require_vacant(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists and is never overwritten: choose another path or remove it")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder that becomes `path` if the block succeeds."""
    require_vacant(path)
    draft = _draft_beside(path)
    draft.mkdir()
    try:
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                flush(file)
        draft.replace(path.resolve())
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def replaced_file(path: Path) -> Iterator[Path]:
    """Yield a draft file name that replaces `path` if the block succeeds."""
    draft = _draft_beside(path)
    try:
        yield draft
        flush(draft)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())


def _draft_beside(path: Path) -> Path:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
