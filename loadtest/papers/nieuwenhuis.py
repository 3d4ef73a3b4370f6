"""Tables 2 and 3 and figure 4 of Nieuwenhuis et al."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import scribblecut
from loadtest.papers.pictures import SOLVERS, plot_times
from loadtest.scores import dice
from loadtest.timing import table, timed
from scribblecut.core.methods.potts import PottsParameters
from training.cases import Case, load_cases

PAPER_DICE = dict(zip(SOLVERS, (0.929, 0.931, 0.931, 0.934), strict=True))
PAPER_SECONDS = dict(zip(SOLVERS, (1.24, 2.54, 0.43, 1.27), strict=True))
FACTORS = (0.01, 0.1, 1, 10, 100)
PAPER_BY_FACTOR = {
    "4 neighbours": (0.47, 0.84, 1.24, 4.06, 17.13),
    "lellmann": (0.08, 0.16, 0.43, 1.86, 5.41),
}


def measure(case: Case, brush: int = 13, **options: object) -> tuple[float, float]:
    """Dice and milliseconds. A brush of 13 is the set's own; others are painted on its trails."""
    scribbles = case.scribbles
    if brush != 13:
        trails = np.array(Image.open(case.folder / "seeds.png"))
        scribbles = cv2.dilate(trails, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (brush, brush)))
    result, ms = timed(scribblecut.segment, case.image, scribbles, device="cpu", **options)
    return dice(result.labels, case.truth), ms


@cache
def _all_solvers(data: Path) -> tuple[list[Case], np.ndarray]:
    """The cases, and Dice and time for each case and solver."""
    cases = load_cases(data / "graz")
    runs = [[measure(case, **solver) for solver in SOLVERS.values()] for case in [cases[0], *cases]]
    return cases, np.array(runs[1:])


def table_2(data: Path) -> str:
    cases, runs = _all_solvers(data)
    rows = []
    for model, brush, paper in (("constant", 3, 0.872), ("space-varying", 5, 0.923)):
        options = {"method": "lellmann", "space_varying": model != "constant"}
        score = np.mean([measure(case, brush, **options)[0] for case in cases])
        rows.append((model, brush, "lellmann", paper, f"{score:.4f}"))
    for name, score in zip(SOLVERS, runs[..., 0].mean(0), strict=True):
        rows.append(("space-varying", 13, name, PAPER_DICE[name], f"{score:.4f}"))
    return table(("colour model", "brush", "solver", "paper's Dice", "our Dice"), rows)


def figure_4(data: Path) -> str:
    cases, runs = _all_solvers(data)
    counts = np.array([len(np.unique(case.scribbles)) - 1 for case in cases])
    picture = plot_times(counts, runs[..., 1])
    ours = dict(zip(SOLVERS, runs[..., 1].mean(0), strict=True))
    rows = [
        (
            name,
            f"{1000 * seconds:.0f}",
            f"{seconds / PAPER_SECONDS['lellmann']:.1f}",
            f"{ours[name]:.0f}",
            f"{ours[name] / ours['lellmann']:.1f}",
        )
        for name, seconds in PAPER_SECONDS.items()
    ]
    header = ("solver", "paper's mean ms", "over lellmann", "our mean ms", "over lellmann")
    return f"{table(header, rows)}\n![Mean time against the number of labels]({picture})\n"


def table_3(data: Path) -> str:
    cases, rows = load_cases(data / "graz", 16), []
    for name, paper in PAPER_BY_FACTOR.items():
        measure(cases[0], **SOLVERS[name])
        values = [factor * PottsParameters().smoothness for factor in FACTORS]
        runs = [[measure(case, smoothness=v, **SOLVERS[name]) for case in cases] for v in values]
        scores, times = np.mean(runs, axis=1).T
        rows.append((f"{name}: paper's ms", *(f"{1000 * seconds:.0f}" for seconds in paper)))
        rows.append((f"{name}: our ms", *(f"{ms:.0f}" for ms in times)))
        rows.append((f"{name}: our Dice", *(f"{score:.3f}" for score in scores)))
    return table(("smoothness, times the default", *FACTORS), rows)
