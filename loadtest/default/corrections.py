"""Corrections: how many it takes, how long each takes, and what it spoils."""

from pathlib import Path

import numpy as np

import scribblecut
from loadtest import peers
from loadtest.annotator import GOAL, MOST_STROKES, strokes_to_goal
from loadtest.scores import Labels
from loadtest.sets import cases_of
from loadtest.timing import table, timed
from training.cases import Case


def _follow(case: Case, add) -> tuple[int, float, list[float], list[float]]:
    """Strokes, the first answer's ms, and each correction's ms and share of the image spoiled."""
    labels, first_ms = timed(add, case.scribbles)
    times, spoiled = [], []

    def watched(stroke: np.ndarray) -> Labels:
        nonlocal labels
        right = labels == case.truth
        labels, ms = timed(add, stroke)
        times.append(ms)
        spoiled.append((right & (labels != case.truth)).mean())
        return labels

    return strokes_to_goal(case, labels, watched), first_ms, times, spoiled


def with_session(case: Case, method: str = "auto") -> tuple:
    session = scribblecut.Session(case.image, method=method, device="cpu")
    return _follow(case, lambda scribbles: session.add(scribbles).labels)


def with_grabcut(case: Case) -> tuple:
    marks, labels = np.zeros_like(case.scribbles), None

    def add(scribbles: np.ndarray) -> Labels:
        nonlocal labels
        np.copyto(marks, scribbles, where=scribbles > 0)
        labels = peers.grabcut(case.image, marks, last=labels)
        return labels

    return _follow(case, add)


def editing(data: Path, every: int = 1, method: str = "auto") -> str:
    cases = cases_of(data, "gulshan", 6 * every) + cases_of(data, "voc", 8 * every)
    with_session(cases[0], method)
    runs = [(with_session(case, method), with_grabcut(case)) for case in cases]
    rows = []
    for name, outcomes in zip(
        (f"`{method}`", "OpenCV `grabCut`"), zip(*runs, strict=True), strict=True
    ):
        strokes, first, times, spoiled = zip(*outcomes, strict=True)
        further = np.median(np.concatenate(times))
        rows.append(
            (
                name,
                f"{np.mean(strokes):.1f}",
                f"{sum(count == MOST_STROKES for count in strokes)} of {len(cases)}",
                f"{np.concatenate(spoiled).mean():.2%}",
                f"{np.median(first):.1f}",
                f"{further:.1f} ({np.median(first) / further:.1f} x faster)",
            )
        )
    header = (f"strokes to {GOAL:.2f} IoU", "never there", "pixels spoiled a stroke")
    return table(("", *header, "first answer, ms", "a further stroke, ms"), rows)
