"""Runs `auto` with weights that were fitted without a case."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from scribblecut.engine.evidence.auto import weights
from training.cases import Case
from training.folds import is_held_out

FOLDER = Path(__file__).parents[2] / "build/weights"


@contextmanager
def fitted_without(held_out: str) -> Iterator[None]:
    path, shipped = FOLDER / f"{held_out}.npz", weights.FILE
    if not path.exists():
        raise SystemExit(f"{path} is missing; `make cross-validate DATA=FOLDER` fits it")
    weights.FILE = path
    try:
        yield
    finally:
        weights.FILE = shipped


def blind_to(case: Case) -> AbstractContextManager[None]:
    return fitted_without("fold-0" if is_held_out(case, "fold-0") else "fold-1")
