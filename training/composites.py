"""Made-up cases: a shape with thin limbs and holes, cut from one photograph and laid on another.

Most objects in the sets are compact, and a network fitted on those alone stops trusting colour.
"""

import cv2
import numpy as np

from training.cases import Case


def _shape(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    mask, size = np.zeros((height, width), np.uint8), min(height, width) * rng.uniform(0.15, 0.45)
    joints = [rng.uniform(0.3, 0.7, 2) * (width, height)]
    for _ in range(rng.integers(2, 8)):
        start = joints[rng.integers(len(joints))]
        joints.append(start + rng.normal(0, 0.5 * size, 2))
        ends = np.asarray([start, joints[-1]], np.int32).tolist()
        cv2.line(mask, ends[0], ends[1], 1, max(3, int(size * rng.choice([0.04, 0.1, 0.25, 0.5]))))
        if (chance := rng.random()) < 0.3:
            axes = np.asarray(rng.uniform(0.1, 0.5, 2) * size, np.int32).tolist()
            rim = -1 if chance < 0.2 else max(3, int(0.1 * size))
            cv2.ellipse(mask, ends[1], axes, rng.uniform(0, 180), 0, 360, 1, rim)
        elif chance < 0.4:
            cv2.fillConvexPoly(
                mask, np.asarray(start + rng.normal(0, 0.5 * size, (3, 2)), np.int32), 1
            )
    return mask


def composite(cases: list[Case], rng: np.random.Generator) -> Case:
    """A case with no scribbles, whose object is label 2."""
    ground, source = (cases[n] for n in rng.integers(len(cases), size=2))
    height, width = ground.truth.shape
    zoom = rng.choice([1, 3, 10])
    top, left = (rng.integers(side - side // zoom + 1) for side in source.truth.shape)
    patch = source.image[top:, left:][: len(source.truth) // zoom, : source.truth.shape[1] // zoom]
    mask = _shape(height, width, rng)
    cover = cv2.GaussianBlur(np.asarray(mask, np.float32), (5, 5), rng.uniform(0.5, 1.5))
    image = cv2.blendLinear(cv2.resize(patch, (width, height)), ground.image, cover, 1 - cover)
    return Case(ground.folder, np.asarray(image, np.uint8), np.zeros_like(mask), mask + 1)
