"""Large photographs: time, memory, and boundaries against a solve at full resolution.

The photographs have no truth, so a known shape is cut from one and laid on the next.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from loadtest.clicker import OBJECT
from loadtest.default.accuracy import ours
from loadtest.papers.growth import time_and_memory
from loadtest.sets import rough_mask, tight_box
from loadtest.timing import table
from scribblecut import Stroke

SIZE = (5472, 3648)
_RUNS = (*(("auto", kind) for kind in ("strokes", "click", "box", "mask")), ("lellmann", "strokes"))


def collage(
    ground: np.ndarray, source: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, ...]:
    """The image, strokes one pixel wide, and the truth: a wavy disc with label 2."""
    angle = np.linspace(0, 2 * np.pi, 4000)

    def ring(radius: np.ndarray | float) -> list[np.ndarray]:
        return [np.int32((0.5 + (radius * np.array([np.cos(angle), np.sin(angle)])).T) * size)]

    inside, scribbles = np.zeros((2, size[1], size[0]), np.uint8)
    cv2.fillPoly(inside, ring(0.3 + 0.05 * np.sin(5 * angle) + 0.004 * np.sin(61 * angle)), 1)
    for label, radius in ((1, 0.43), (2, 0.17)):
        cv2.polylines(scribbles, ring(radius), True, label)
    image = cv2.copyTo(cv2.resize(source, size), inside, cv2.resize(ground, size))
    return image, scribbles, inside + 1


def _boundary_found(labels: np.ndarray, truth: np.ndarray) -> float:
    """The share of the true boundary that has ours within a pixel of it."""
    found, true = (
        cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, None) > 0 for plane in (labels, truth)
    )
    return cv2.dilate(np.uint8(found), None)[true].mean()


def collages(data: Path, every: int = 1) -> Iterator[tuple[np.ndarray, ...]]:
    paths = sorted(data.glob("photos/*.jpg"))
    for pair in list(zip(paths, paths[1:] + paths[:1], strict=True))[::every]:
        yield collage(*(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in pair), SIZE)


def large_figures(
    image: np.ndarray, scribbles: np.ndarray, truth: np.ndarray, method: str, kind: str
) -> tuple[float, ...]:
    """From one kind of prompt: ms, MiB, and the shares of boundary found and of pixels wrong."""
    prompts = {
        "strokes": {"scribbles": scribbles},
        "click": {"strokes": [Stroke(OBJECT, [np.divide(truth.shape[::-1], 2)])]},
        "box": {"box": tight_box(truth == OBJECT)},
        "mask": {"mask": rough_mask(truth)},
    }[kind]
    ms, mib = time_and_memory([(image, scribbles)], {"method": method}, prompts)
    labels = ours(method)(image, **prompts)
    return ms, mib, _boundary_found(labels, truth), (labels != truth).mean()


def large_photos(data: Path, every: int = 1) -> str:
    figures = [[large_figures(*made, *run) for run in _RUNS] for made in collages(data, every)]
    rows = [
        (f"`{method}`", kind, f"{ms:.0f}", f"{mib:.0f}", f"{found:.1%}", f"{wrong:.2%}")
        for (method, kind), (ms, mib, found, wrong) in zip(_RUNS, np.mean(figures, 0), strict=True)
    ]
    return table(("means", "prompt", "ms", "MiB", "boundary found", "pixels wrong"), rows)
