"""Between planes that cover the whole image, at any size, and the cells of the window solved."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.scene import Floats, Window


@dataclass(frozen=True)
class Frame:
    """`corner` and `size` are the window's, as x and y in shares of the image."""

    corner: tuple[float, float]
    size: tuple[float, float]

    @classmethod
    def of(cls, window: Window, height: int, width: int) -> "Frame":
        (top, bottom, _), (left, right, _) = window[0].indices(height), window[1].indices(width)
        return cls((left / width, top / height), ((right - left) / width, (bottom - top) / height))

    def in_image(self, points: NDArray[np.number], shape: tuple[int, ...]) -> Floats:
        """Points of a grid over the window, as x and y in its cells, in shares of the image."""
        return np.asarray(np.divide(points, shape[::-1]) * self.size + self.corner, np.float32)

    def sample(self, planes: Floats, shape: tuple[int, ...]) -> Floats:
        """Planes of the whole image, on a grid over the window."""
        whole, flat = planes.shape[:-3:-1], planes.reshape(-1, *planes.shape[-2:])
        step = np.divide(self.size, shape[::-1]) * whole
        first = np.multiply(self.corner, whole) + step / 2 - 0.5
        matrix = np.array([[step[0], 0, first[0]], [0, step[1], first[1]]])
        flags, sampled = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.empty((len(flat), *shape), "f")
        for plane, target in zip(flat, sampled, strict=True):
            cv2.warpAffine(plane, matrix, shape[::-1], target, flags, cv2.BORDER_REPLICATE)
        return sampled.reshape(*planes.shape[:-2], *shape)

    def pool(self, weights: Floats, shape: tuple[int, int], outside: Floats) -> Floats:
        """Each label's mean over each patch, flattened. Beyond the window it is `outside`."""
        cells = np.indices(weights.shape[1:])[::-1].reshape(2, -1).T + 0.5
        x, y = (self.in_image(cells, weights.shape[1:]) * shape[::-1]).astype(np.intp).T
        patch = np.minimum(y, shape[0] - 1) * shape[1] + np.minimum(x, shape[1] - 1)
        counts = np.bincount(patch, minlength=shape[0] * shape[1])
        sums = np.array([np.bincount(patch, plane.ravel(), len(counts)) for plane in weights])
        return np.where(counts, sums / np.maximum(counts, 1), outside[:, None]).astype(np.float32)
