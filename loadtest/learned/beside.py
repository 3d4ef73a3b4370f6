"""Beside SAM as it is published, which is too slow to run on every case; and everyone's time."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import scribblecut
from loadtest import peers
from loadtest.annotator import GOAL, next_stroke, strokes_to_goal
from loadtest.default.accuracy import COLUMNS, ours, prompts_of, score
from loadtest.default.corrections import with_session
from loadtest.learned.sam import PublishedSam, Sam
from loadtest.pages import DOCS
from loadtest.sets import cases_of
from loadtest.timing import processor, table, timed
from scribblecut.engine.cache import CACHE

_EVERY = {"graz": 12, "gulshan": 6, "voc": 8, "box": 1}
_OURS, _THEIRS = "`learned`", "SAM alone, in `transformers`"


def beside(data: Path, every: int = 1) -> str:
    scores = defaultdict(lambda: defaultdict(list))
    for column, step in _EVERY.items():
        for case in cases_of(data, column, step * every):
            prompts, sam = prompts_of(case, column), PublishedSam(case.image)
            answers = {_OURS: ours("learned")(case.image, **prompts), _THEIRS: sam.add(**prompts)}
            for name, labels in answers.items():
                scores[name][column].append(score(column, labels, case))
            if column in ("gulshan", "voc"):
                scores[_THEIRS]["strokes"].append(strokes_to_goal(case, answers[_THEIRS], sam.add))
                scores[_OURS]["strokes"].append(with_session(case, "learned")[0])
    rows = [
        (name, *(f"{np.mean(own[c]):.3f}" for c in _EVERY), f"{np.mean(own['strokes']):.1f}")
        for name, own in scores.items()
    ]
    return table(("", *(COLUMNS[c][0] for c in _EVERY), f"strokes to {GOAL:.2f} IoU"), rows)


def _session(method: str, image: np.ndarray):
    CACHE.clear()
    session = scribblecut.Session(image, method=method, device="cpu")
    return lambda scribbles: session.add(scribbles).labels


def speed(data: Path) -> str:
    """Each rival takes an image, and gives a function from further strokes to labels."""
    rivals = {
        "`learned`": partial(_session, "learned"),
        "`auto`": partial(_session, "auto"),
        _THEIRS: lambda image: PublishedSam(image).add,
        "SAM alone, on our runtime": lambda image: Sam(image).add,
    }
    once = {
        "grabCut": peers.grabcut,
        "random walker": peers.random_walker,
        "watershed": peers.watershed,
    }
    cases, first, further = cases_of(data, "gulshan", 16), defaultdict(list), defaultdict(list)
    for case in [cases[-1], *cases]:
        for name, start in rivals.items():
            add, opening = timed(start, case.image)
            labels, ms = timed(add, case.scribbles)
            first[name].append(opening + ms)
            for _ in range(3):
                labels, ms = timed(add, next_stroke(labels, case.truth))
                further[name].append(ms)
        for name, run in once.items():
            first[name].append(timed(run, case.image, case.scribbles)[1])
    firsts = {name: np.median(times[1:]) for name, times in first.items()}
    furthers = {name: np.median(times[3:]) for name, times in further.items()}
    _plot(firsts)

    def shown(medians: dict, name: str) -> str:
        return (
            f"{medians[name]:,.0f} ({medians[name] / medians['`learned`']:.2f} x)"
            if name in medians
            else ""
        )

    rows = [(name, shown(firsts, name), shown(furthers, name)) for name in firsts]
    return table(
        (f"median ms, one thread of an {processor()}", "first answer", "a further stroke"), rows
    )


def _plot(milliseconds: dict[str, float]) -> None:
    """Against the README's figures for `gulshan`."""
    readme = (DOCS.parent / "README.md").read_text("utf-8")
    figure = Figure((7, 3.6), layout="constrained")
    pane = figure.subplots()
    for name, overlap in re.findall(r"^\| (.+?) \|[^|]*\| \**(0\.\d+)", readme, re.MULTILINE):
        timed_as = next(key for key in milliseconds if key.startswith(name[:3]))
        place, colour = (
            (milliseconds[timed_as], float(overlap)),
            "#5b6cff" if "`" in name else "#888",
        )
        pane.semilogx(*place, "o", color=colour, markersize=9)
        pane.annotate(
            name.strip("`"),
            place,
            (0, -16 if name == "grabCut" else 9),
            textcoords="offset points",
            ha="center",
        )
    pane.set(
        xlabel="milliseconds to a first answer, on one CPU thread", ylabel="IoU from sparse strokes"
    )
    pane.xaxis.set_major_formatter("{x:,g}")
    pane.margins(0.1, 0.14)
    pane.grid(alpha=0.3)
    figure.savefig(DOCS / "images/accuracy-by-time.png", dpi=110)
