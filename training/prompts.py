"""Prompts in many styles, drawn from the truth, so that the network learns no one person's hand."""

import cv2
import numpy as np

from scribblecut.engine.marks import Marks
from training.views import View

MOST_LABELS = 4  # in an example, to bound its time. Further ones are merged into these.


def _depth(region: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]


def draw(
    pixels: np.ndarray,
    region: np.ndarray,
    value: int,
    count: int,
    length: float,
    rng: np.random.Generator,
) -> None:
    """Add wandering strokes well inside a region. With no length they are clicks."""
    if not region.any():
        return
    depth = _depth(region)
    totals = np.cumsum(np.minimum(depth, 25, dtype=np.float64) ** 2)
    for _ in range(count):
        start = np.divmod(
            np.searchsorted(totals, rng.uniform(1e-9, 1) * totals[-1]), depth.shape[1]
        )
        least, heading = depth[start] * rng.uniform(0.2, 0.7), rng.uniform(0, 2 * np.pi)
        path, wander = [start, start], rng.choice([0.05, 0.2, 0.5])
        for turn in rng.normal(0, wander, int(length * rng.uniform(0.4, 1.6) / 5)):
            for swerve in (0, 0.5, -0.5, 1, -1):
                angle = heading + turn + swerve
                y, x = path[-1][0] + 5 * np.sin(angle), path[-1][1] + 5 * np.cos(angle)
                if (
                    0 <= y < len(depth)
                    and 0 <= x < depth.shape[1]
                    and depth[int(y), int(x)] > least
                ):
                    path.append((y, x))
                    heading = angle
                    break
        line = np.zeros_like(pixels)
        cv2.polylines(
            line, [np.asarray(path, np.int32)[:, ::-1].copy()], False, 1, int(rng.integers(1, 4))
        )
        pixels[(line > 0) & region] = value


def correct(
    pixels: np.ndarray, labels: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add a click or stroke in the widest error, and return that error. Labels count from 1."""
    errors = [(truth == k) & (labels != k) for k in range(1, truth.max() + 1)]
    depths = [_depth(error) for error in errors]
    k = int(np.argmax([depth.max() for depth in depths]))
    parts = cv2.connectedComponents(errors[k].view(np.uint8))[1]
    widest = (parts == parts.flat[depths[k].argmax()]) & errors[k]
    draw(pixels, widest, k + 1, 1, rng.choice([0, 0, 0.7, 1.5]) * widest.sum() ** 0.5, rng)
    return np.asarray(widest)


def random_prompts(view: View, rng: np.random.Generator) -> tuple[Marks, np.ndarray] | None:
    """Marks, and the truth with labels counted from 1; or None if fewer than two are in view."""
    present = np.flatnonzero(np.bincount(view.truth.ravel())[1:] > 20) + 1
    if len(present) < 2:
        return None
    style = rng.choice(
        ["given", "strokes", "clicks", "object", "near"], p=[0.53, 0.08, 0.03, 0.12, 0.24]
    )
    table = np.zeros(256, np.uint8)
    if view.box:
        table[1:3] = 1, 2
    elif style in ("object", "near"):
        rim = np.concatenate([view.truth[[0, -1]].ravel(), view.truth[:, [0, -1]].ravel()])
        table[present] = 1
        table[rng.choice(np.delete(present, np.argmax([(rim == k).sum() for k in present])))] = 2
    else:
        table[rng.permutation(present)] = np.arange(len(present)) % MOST_LABELS + 1
    truth, count = cv2.LUT(view.truth, table), int(table.max())
    pixels: np.ndarray = np.zeros_like(truth)

    def strokes(label: int, most: int, longest: float) -> None:
        region = truth == label
        length = rng.uniform(0.15, 1) * longest * min(region.sum() ** 0.5, 120)
        draw(pixels, region, label, int(rng.integers(1, most + 1)), length, rng)

    if view.box:
        if (chance := rng.random()) < 0.15:
            pixels = view.scribbles.copy()
        elif chance < 0.3:
            strokes(2, 2, float(rng.choice([0, 1.5])))
        return Marks(pixels, 2, view.box, 1, 0), truth
    if style == "object":
        strokes(2, int(rng.choice([1, 3])), float(rng.choice([0, 0, 1.5])))
        if rng.random() < 0.4:
            strokes(1, 3, float(rng.choice([0, 0, 1])))
        return Marks(pixels, 2, background=0), truth
    if style == "given":
        pixels = cv2.LUT(view.scribbles, table)
    elif style == "near":
        # One stroke on the object, and a few short ones not far outside it.
        strokes(2, 1, 1.0)
        away = cv2.distanceTransform(np.asarray(truth != 2, np.uint8), cv2.DIST_L2, 3)
        around = (away > 3) & (away < rng.uniform(30, 80)) & (truth > 0)
        draw(pixels, around, 1, int(rng.integers(2, 5)), rng.uniform(30, 80), rng)
    for label in range(1, count + 1):
        if not (pixels == label).any():
            strokes(label, 3, 0 if style == "clicks" else 1.8)
    return Marks(pixels, count), truth
