"""Large photographs: time, memory, and boundaries against a solve at full resolution.

The photographs have no truth, so a known shape is cut from one and laid on the next.
"""

from pathlib import Path

import cv2
import numpy as np

import scribblecut
from loadtest.papers.growth import time_and_memory
from loadtest.timing import table, timed

SIZE = (5472, 3648)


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


def _boundary_found(labels: np.ndarray, truth: np.ndarray) -> str:
    """The share of the true boundary that has ours within a pixel of it."""
    ours, true = (
        cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, None) > 0 for plane in (labels, truth)
    )
    return f"{(cv2.dilate(np.uint8(ours), None)[true]).mean():.1%}"


def large_photos(data: Path) -> str:
    photos = [cv2.imread(str(p), cv2.IMREAD_COLOR_RGB) for p in sorted(data.glob("photos/*.jpg"))]
    rows = []
    for number, pair in enumerate(zip(photos, photos[1:] + photos[:1], strict=True), 1):
        image, scribbles, truth = collage(*pair, SIZE)
        ms, mib = time_and_memory([(image, scribbles)], {})
        ours = scribblecut.segment(image, scribbles, device="cpu").labels
        full, full_ms = timed(
            scribblecut.segment, image, scribbles, method="lellmann", device="cpu"
        )
        errors = (_boundary_found(labels, truth) for labels in (ours, full.labels))
        wrong = (f"{(labels != truth).mean():.2%}" for labels in (ours, full.labels))
        rows.append((number, f"{ms:.0f}", f"{mib:.0f}", f"{full_ms:.0f}", *errors, *wrong))
    both = [
        f"{what}: `{name}`"
        for what in ("boundary found", "pixels wrong")
        for name in ("auto", "lellmann")
    ]
    return table(("collage", "`auto` ms", "`auto` MiB", "`lellmann` ms", *both), rows)
