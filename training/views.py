"""Random warps, crops and recolourings of the cases, so that a few hundred images go further."""

from dataclasses import dataclass

import cv2
import numpy as np

from scribblecut.engine.evidence.auto.scene import grid_shape
from training.cases import Case


@dataclass(frozen=True, eq=False)
class View:
    """A case at the working size. In a view of a box, the truth's object is label 2."""

    image: np.ndarray
    scribbles: np.ndarray
    truth: np.ndarray
    box: tuple[int, int, int, int] | None
    window: tuple[slice, slice]


def _recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    image = (image / np.float32(255)) ** np.float32(np.exp(rng.normal(0, 0.2)))
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.6, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing = mixing[rng.permutation(3)] if rng.random() < 0.4 else mixing
    return cv2.transform(image, mixing * np.exp(rng.normal(0, 0.06 * saturation, (3, 1))))


def _warp(case: Case, rng: np.random.Generator) -> list[np.ndarray]:
    """The image, scribbles and truth, tilted and bent so that no shape is learnt by heart."""
    height, width = case.truth.shape
    y, x = (
        np.indices((height, width), np.float32)
        - np.asarray([height, width], np.float32)[:, None, None] / 2
    )
    angle, bends = (
        rng.normal(0, 0.12),
        np.asarray(rng.normal(0, 0.025 * width, (2, 4, 4)), np.float32),
    )
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    across, down = (cv2.resize(b, (width, height), interpolation=cv2.INTER_CUBIC) for b in bends)
    maps = cos * x + sin * y + width / 2 + across, cos * y - sin * x + height / 2 + down
    planes = (
        (case.image, cv2.INTER_LINEAR),
        *((p, cv2.INTER_NEAREST) for p in (case.scribbles, case.truth)),
    )
    return [cv2.remap(plane, *maps, how, borderMode=cv2.BORDER_REFLECT) for plane, how in planes]


def _window_of_box(inside: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A box as a person would draw it, tight or loose, and the window that the engine looks at."""
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    slack = rng.random(4) * rng.choice([0.02, 0.08, 0.2]) * (-width, -height, width, height)
    limit = inside.shape[::-1] * 2
    box = np.clip(np.add((x, y, x + width, y + height), slack), 0, limit)
    margin = 2 + 0.08 * np.prod(box[2:] - box[:2]) ** 0.5
    return box, np.clip(box + np.multiply(margin, (-1, -1, 1, 1)), 0, limit).astype(int)


def random_view(case: Case, rng: np.random.Generator, boxed: bool, moved: bool = True) -> View:
    """Unless it is `moved`, it is the whole case or a box's window, as in the engine."""
    plain, box = (case.image, case.scribbles, case.truth), None
    image, scribbles, truth = _warp(case, rng) if moved and rng.random() < 0.75 else plain
    size = np.array(truth.shape[::-1])
    if boxed:
        # The object is any label but the one that owns most of the border.
        labels = np.flatnonzero(np.bincount(truth.ravel())[1:]) + 1
        rim = np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]])
        if len(labels) < 2:
            return random_view(case, rng, False, moved)
        label = rng.choice(np.delete(labels, np.argmax([(rim == k).sum() for k in labels])))
        table = np.asarray([0, *(1 + (np.arange(1, 256) == label))], np.uint8)
        scribbles, truth = cv2.LUT(scribbles, table), cv2.LUT(truth, table)
        box, window = _window_of_box(truth == 2, rng)
    else:
        kept = np.ones(2) if not moved or rng.random() < 0.45 else rng.uniform(0.7, 1, 2)
        corner = rng.random(2) * (1 - kept) * size
        window = np.asarray([*corner, *(corner + kept * size)], np.int32)
    x0, y0, x1, y1 = window
    rows, columns = grid_shape((y1 - y0) * np.exp(rng.normal(0, 0.12)), x1 - x0)
    to = (2 * columns, 2 * rows)
    image = cv2.resize(image[y0:y1, x0:x1], (2 * to[0], 2 * to[1]))
    planes = [_recolour(cv2.resize(image, to, interpolation=cv2.INTER_AREA), rng)]
    for ids in (scribbles, truth):
        planes.append(cv2.resize(ids[y0:y1, x0:x1], to, interpolation=cv2.INTER_NEAREST_EXACT))
    mirrored = moved and rng.random() < 0.5
    if mirrored:
        planes = [np.ascontiguousarray(plane[:, ::-1]) for plane in planes]
    corners = None
    if box is not None:
        scaled = (box - (x0, y0, x0, y0)) * np.tile(np.divide(to, (x1 - x0, y1 - y0)), 2)
        left, top, right, bottom = np.clip(np.rint(scaled), 0, to * 2).astype(int).tolist()
        left, right = (to[0] - right, to[0] - left) if mirrored else (left, right)
        corners = left, top, right, bottom
    return View(planes[0], planes[1], planes[2], corners, np.s_[y0:y1, x0:x1])
