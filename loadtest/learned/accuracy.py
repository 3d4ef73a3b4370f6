"""Every case, from embeddings that are kept on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

import scribblecut
from loadtest.default.accuracy import COLUMNS, cases_of, prompts_of
from loadtest.default.unseen import blind_to
from loadtest.learned.sam import Sam
from loadtest.scores import Labels, dice, iou
from loadtest.timing import table
from scribblecut.engine.evidence.learned import canvas
from scribblecut.engine.evidence.learned.runtime import load_runtime
from training.cases import Case
from training.embeddings import stored_embedding

HEADER = ("", "`graz` Dice", "`gulshan` IoU", "`voc` IoU", "box IoU", "one click IoU")


@contextmanager
def cross_validated(case: Case) -> Iterator[None]:
    with blind_to(case), patch.object(canvas, "embed", stored_embedding):
        yield


def learned(case: Case, prompts: dict) -> Labels:
    with cross_validated(case):
        return scribblecut.segment(case.image, **prompts, method="learned", device="cpu").labels


def _sam(case: Case, prompts: dict) -> Labels:
    return Sam(case.image, stored_embedding(load_runtime("cpu"), case.image).features).add(
        **prompts
    )


def score(column: str, labels: Labels, case: Case) -> float:
    return (dice if column == "graz" else iou)(labels, case.truth)


def accuracy(data: Path) -> str:
    rivals = {
        "`learned`, cross-validated": (learned, COLUMNS),
        "SAM alone, on our runtime": (_sam, COLUMNS[:4]),
    }
    rows = []
    for name, (run, columns) in rivals.items():
        means = [
            np.mean(
                [score(column, run(c, prompts_of(c, column)), c) for c in cases_of(data, column)]
            )
            for column in columns
        ]
        rows.append(
            (name, *(f"{mean:.3f}" for mean in means), *[""] * (len(COLUMNS) - len(columns)))
        )
    return table(HEADER, rows)
