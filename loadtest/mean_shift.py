"""`mean-shift` against OpenCV's filter, and against the rivals in table 1 of Liu et al.

python -m loadtest.mean_shift --data FOLDER
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import scribblecut
from loadtest.region_rivals import OBJECT, graph_cut, histograms, maximal_similarity
from loadtest.scores import iou
from loadtest.timing import processor, table, timed, use_one_thread
from scribblecut.core.methods.mean_shift import MeanShiftParameters
from scribblecut.engine.cache import CACHE
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.marks import Marks
from scribblecut.engine.mean_shift.labelling import OBJECT_WEIGHT, label_regions
from scribblecut.engine.mean_shift.prompts import Labels, MarkedRegions, mark_regions
from scribblecut.engine.mean_shift.regions import Regions, find_regions
from training.cases import Case, load_cases

Rule = Callable[[MarkedRegions], Labels]

_DEFAULTS = MeanShiftParameters()
_REPEATS = 3
_MARGIN = 10  # pixels between an object and a box that is made from its truth
_TUNED_SMOOTHNESS = 30  # of the graph cut, on the box cases
# The medians of the six images in the paper's table 1.
_PAPER_REGIONS, _PAPER_MS = 567, {"clustering": 102, "graph cut": 14_366, "MSRM": 12_091}


def _least_ms(call: Callable[..., object], *arguments: object) -> float:
    return min(timed(call, *arguments)[1] for _ in range(_REPEATS))


def against_opencv(cases: Sequence[Case]) -> str:
    """The whole method, with the cases' own strokes, against OpenCV's filtering alone."""

    def ours(case: Case) -> None:
        scribblecut.segment(case.image, case.scribbles, method="mean-shift")

    def opencv(case: Case) -> None:
        cv2.pyrMeanShiftFiltering(case.image, 7, 16)

    runs = {
        "OpenCV `pyrMeanShiftFiltering(7, 16)`": opencv,
        "`mean-shift`, whole": ours,
        "`mean-shift`, a further stroke": ours,
    }
    use_one_thread()
    for case in cases[:2]:
        ours(case)
    times = []
    for case in cases:
        CACHE.clear()
        times.append([timed(run, case)[1] for run in runs.values()])
    ratios = np.array(times)[:, :1] / times
    rows = [
        (name, f"{median:.1f}", f"{np.median(ratio):.1f}", f"{ratio.min():.1f}")
        for name, median, ratio in zip(runs, np.median(times, axis=0), ratios.T, strict=True)
    ]
    return table((f"{len(cases)} cases", "median ms", "median speed-up", "least speed-up"), rows)


def _box_and_strokes(case: Case) -> Marks:
    """The object's strokes, and the case's box or else one around its truth."""
    x, y, across, down = cv2.boundingRect(np.uint8(case.truth == OBJECT))
    corners = np.add((x, y, x + across, y + down), (-_MARGIN, -_MARGIN, _MARGIN, _MARGIN))
    box = case.box or tuple(corners.clip(0, case.truth.shape[::-1] * 2).tolist())
    return Marks(case.scribbles * (case.scribbles == OBJECT), 2, box, 1, 0)


def _rules(case: Case, marked: MarkedRegions) -> dict[tuple[str, str], Rule]:
    cluster = partial(label_regions, doubling=_DEFAULTS.doubling_threshold)
    tuned_cut = partial(graph_cut, smoothness=_TUNED_SMOOTHNESS, object_weight=OBJECT_WEIGHT)
    # Histograms depend on the image alone, as the mean colours do, so they are not timed.
    merge = partial(maximal_similarity, counts=histograms(case.image, marked))
    return {
        ("clustering", "`mean-shift`"): cluster,
        ("clustering", "with no object weight, as published"): partial(cluster, object_weight=1),
        ("graph cut", "as published"): graph_cut,
        ("graph cut", "with the object weight, and λ tuned"): tuned_cut,
        ("MSRM", "as published"): merge,
    }


def _relabel(regions: Regions, marks: Marks, rule: Rule) -> Labels:
    marked = mark_regions(regions, marks)
    return marked.paint(rule(marked))


def table_1(box_cases: Sequence[Case]) -> str:
    """From known regions, a box and the object's strokes to every pixel's label."""
    use_one_thread()
    scales = _DEFAULTS.spatial_radius, _DEFAULTS.colour_radius, _DEFAULTS.min_region_size
    counts, figures = [], []
    for case in box_cases:
        regions = find_regions(load_backend("cpu"), case.image, *scales)
        marks = _box_and_strokes(case)
        marked = mark_regions(regions, marks)
        rules = _rules(case, marked)
        counts.append(len(regions.graph))
        figures.append(
            [
                (
                    iou(_relabel(regions, marks, rule) + 1, case.truth),
                    _least_ms(_relabel, regions, marks, rule),
                    _least_ms(rule, marked),
                )
                for rule in rules.values()
            ]
        )
    count, scores, medians = np.median(counts), np.mean(figures, axis=0), np.median(figures, axis=0)
    rows = [
        (
            f"{kind}: {variant}",
            f"{count:,.0f}",
            f"{score:.3f}",
            f"{whole:.1f}",
            f"{alone:.1f}",
            f"{_PAPER_MS[kind]:,}",
        )
        for (kind, variant), (score, _, _), (_, whole, alone) in zip(
            rules, scores, medians, strict=True
        )
    ]
    header = f"{len(box_cases)} cases", "median regions", "mean IoU", "median ms"
    return table((*header, "the rule alone", f"the paper's ms ({_PAPER_REGIONS} regions)"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the sets")
    data = parser.parse_args().data
    gulshan = load_cases(data / "gulshan")
    # The defaults were tuned on the box cases, and on every fourth of the others from the first.
    unseen = [case for case in gulshan if not case.box][2::4]
    print(f"One thread of {processor()}\n")
    print("Graz", against_opencv(load_cases(data / "graz", 10)), sep="\n\n")
    print("The box cases", table_1([case for case in gulshan if case.box]), sep="\n\n")
    print("Gulshan's cases, not tuned on", table_1(unseen), sep="\n\n")
    print("VOC, not tuned on", table_1(load_cases(data / "voc", 6)), sep="\n\n")


if __name__ == "__main__":
    main()
