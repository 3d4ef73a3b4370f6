"""The first answer from strokes: its accuracy and its time."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

import scribblecut
from loadtest import peers
from loadtest.scores import Labels, dice, iou, object_dice
from loadtest.sets import cases_of
from loadtest.timing import table, timed
from training.cases import Case

type Segmenter = Callable[..., Labels]  # from an image, and prompts by name

# Each column's heading and score.
COLUMNS = {
    "graz": ("`graz` Dice", dice),
    "gulshan": ("`gulshan` IoU", iou),
    "voc": ("`voc` IoU", iou),
    "medical": ("`medical` Dice", object_dice),
    "box": ("box IoU", iou),
}
_TIMED = ("graz", "gulshan", "voc")


def ours(method: str = "auto") -> Segmenter:
    def run(image: np.ndarray, **prompts: object) -> Labels:
        return scribblecut.segment(image, **prompts, method=method, device="cpu").labels

    return run


def prompts_of(case: Case, column: str) -> dict:
    return {"box": case.box} if column == "box" else {"scribbles": case.scribbles}


def score(column: str, labels: Labels, case: Case) -> float:
    return COLUMNS[column][1](labels, case.truth)


def mean_score(data: Path, column: str, run: Segmenter, every: int = 1) -> float:
    cases = cases_of(data, column, every)
    return np.mean([score(column, run(c.image, **prompts_of(c, column)), c) for c in cases])


def compare(data: Path, rivals: Mapping[str, tuple[Segmenter, Sequence[str]]], every: int) -> str:
    """A table of each rival, in the columns that it can take."""
    rows = [
        (name, *(f"{mean_score(data, c, run, every):.3f}" if c in own else "" for c in COLUMNS))
        for name, (run, own) in rivals.items()
    ]
    return table(("", *(heading for heading, _ in COLUMNS.values())), rows)


def accuracy(data: Path, every: int = 1, method: str = "auto") -> str:
    rivals = {
        f"`{method}`": (ours(method), COLUMNS),
        "`lellmann`": (ours("lellmann"), COLUMNS),
        "OpenCV `grabCut`": (peers.grabcut, COLUMNS.keys() - {"graz"}),
        "OpenCV `watershed`": (peers.watershed, COLUMNS.keys() - {"box"}),
    }
    return compare(data, rivals, every)


def speed(data: Path, every: int = 1) -> str:
    rivals = {
        "`auto`": ours("auto"),
        "`lellmann`": ours("lellmann"),
        "OpenCV `grabCut`": peers.grabcut,
        "scikit-image `random_walker`": peers.random_walker,
        "OpenCV `watershed`": peers.watershed,
    }
    columns = []
    for column in _TIMED:
        cases, times = cases_of(data, column, 10 * every), {name: [] for name in rivals}
        for case in [cases[0], *cases]:
            for name, run in rivals.items():
                if "grabCut" not in name or column != "graz":
                    times[name].append(timed(run, case.image, scribbles=case.scribbles)[1])
        medians = [np.median(ms[1:]) if ms else None for ms in times.values()]
        columns.append([f"{ms:.0f} ({ms / medians[0]:.1f} x)" if ms else "" for ms in medians])
    return table(
        ("median ms", *(f"`{name}`" for name in _TIMED)), zip(rivals, *columns, strict=True)
    )
