"""The first answer: its accuracy and its time."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

import scribblecut
from loadtest import peers
from loadtest.annotator import next_stroke
from loadtest.default.unseen import blind_to, fitted_without
from loadtest.scores import Labels, dice, iou
from loadtest.timing import table, timed
from training.cases import Case, load_cases

COLUMNS = ("graz", "gulshan", "voc", "box", "click")


@cache
def cases_of(data: Path, column: str) -> list[Case]:
    if column in ("box", "click"):
        return [case for case in cases_of(data, "gulshan") if case.box or column == "click"]
    return load_cases(data / column)


def prompts_of(case: Case, column: str) -> dict:
    if column == "click":
        y, x = np.argwhere(next_stroke(np.ones_like(case.truth), case.truth)).T
        return {"strokes": [scribblecut.Stroke(2, [(x[len(x) // 2], y[len(y) // 2])])]}
    return {"box": case.box} if column == "box" else {"scribbles": case.scribbles}


def _ours(method: str, context: Callable = lambda case: nullcontext()) -> Callable[..., Labels]:
    def run(case: Case, prompts: dict) -> Labels:
        with context(case):
            return scribblecut.segment(case.image, **prompts, method=method, device="cpu").labels

    return run


def _peer(function: Callable[..., Labels]) -> Callable[..., Labels]:
    return lambda case, prompts: function(case.image, **prompts)


def accuracy(data: Path) -> str:
    rivals = {
        "`auto`, cross-validated": (_ours("auto", blind_to), COLUMNS),
        "`auto`, fitted without `voc`": (_ours("auto", lambda _: fitted_without("voc")), ["voc"]),
        "`auto` as shipped, in-sample": (_ours("auto"), COLUMNS),
        "`lellmann`": (_ours("lellmann"), COLUMNS[:4]),
        "OpenCV `grabCut`": (_peer(peers.grabcut), COLUMNS[1:4]),
        "OpenCV `watershed`": (_peer(peers.watershed), COLUMNS[:3]),
    }
    rows = []
    for name, (run, columns) in rivals.items():
        row = dict.fromkeys(COLUMNS, "")
        for column in columns:
            score = dice if column == "graz" else iou
            scores = [score(run(c, prompts_of(c, column)), c.truth) for c in cases_of(data, column)]
            row[column] = f"{np.mean(scores):.3f}"
        rows.append((name, *row.values()))
    return table(
        ("", "`graz` Dice", "`gulshan` IoU", "`voc` IoU", "box IoU", "one click IoU"), rows
    )


def speed(data: Path) -> str:
    rivals = {
        "`auto`": _ours("auto"),
        "`lellmann`": _ours("lellmann"),
        "OpenCV `grabCut`": _peer(peers.grabcut),
        "scikit-image `random_walker`": _peer(peers.random_walker),
        "OpenCV `watershed`": _peer(peers.watershed),
    }
    columns = []
    for column in COLUMNS[:3]:
        cases, times = cases_of(data, column)[::10], {name: [] for name in rivals}
        for case in [cases[0], *cases]:
            for name, run in rivals.items():
                if "grabCut" not in name or column != "graz":
                    times[name].append(timed(run, case, prompts_of(case, column))[1])
        medians = [np.median(ms[1:]) if ms else None for ms in times.values()]
        columns.append([f"{ms:.0f} ({ms / medians[0]:.1f} x)" if ms else "" for ms in medians])
    return table(
        ("median ms", *(f"`{name}`" for name in COLUMNS[:3])), zip(rivals, *columns, strict=True)
    )
