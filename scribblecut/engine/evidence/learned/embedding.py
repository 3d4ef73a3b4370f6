"""All that the pretrained networks say of an image, whatever the prompts."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.planes import Floats
from scribblecut.engine.evidence.learned.runtime import SAM_SHAPE, Runtime
from scribblecut.engine.kernels.language import Array
from scribblecut.engine.terms.colour import intensity_range

USUAL_BYTES = 21 * 2**20  # of an embedding

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_PATCH, _PATCHES_A_SIDE, _LONGEST_RATIO = 14, 29, 3
# Of each walk: how sharply it prefers like patches, how far a step goes, and its chance to go on.
_WALKS = ((20.0, 2.0, 0.99), (12.0, 12.0, 0.9))


@dataclass(frozen=True, eq=False)
class Embedding:
    """The arrays are the runtime's.

    Attributes:
        features: SAM's, for its decoder.
        shape: The rows and columns of DINOv2's patches.
        likeness: The cosine between each two patches.
        walks: For each walk and two patches, how much of it reaches the one from the other.
    """

    features: list[Array]
    shape: tuple[int, int]
    likeness: Array
    walks: Array

    @property
    def nbytes(self) -> int:
        return int(sum(array.nbytes for array in (*self.features, self.likeness, self.walks)))


def _patch_shape(image: NDArray[Any]) -> tuple[int, int]:
    ratio = min(max(image.shape[0] / image.shape[1], 1 / _LONGEST_RATIO), _LONGEST_RATIO) ** 0.5
    return round(_PATCHES_A_SIDE * ratio), round(_PATCHES_A_SIDE / ratio)


def network_input(image: NDArray[Any], height: int, width: int) -> Floats:
    """Deep images have no set white, so they are stretched to their own range."""
    black, white = (0.0, 255.0) if image.dtype == np.uint8 else intensity_range(image)
    if image.shape[0] > 1.5 * height or image.shape[1] > 1.5 * width:
        shrunk = min(image.shape[1], width), min(image.shape[0], height)
        image = cv2.resize(image, shrunk, interpolation=cv2.INTER_AREA)
    levels = ((image.astype(np.float64) - black) / (white - black)).clip(0, 1).astype(np.float32)
    shrinks = image.shape[0] > height and image.shape[1] > width
    how = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    levels = cv2.resize(levels, (width, height), interpolation=how).clip(0, 1)
    return np.ascontiguousarray(((levels - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None])


def run_encoders(runtime: Runtime, image: NDArray[Any]) -> list[Array]:
    """SAM's three maps of features, and DINOv2's patches, rows x columns x features."""
    rows, columns = _patch_shape(image)
    inputs = (
        network_input(image, *shape) for shape in (SAM_SHAPE, (_PATCH * rows, _PATCH * columns))
    )
    for_sam, for_dino = map(runtime.xp.asarray, inputs)
    (tokens,) = runtime.run("describer", for_dino)
    return [*runtime.run("encoder", for_sam), tokens[1:].reshape(rows, columns, -1)]


def relate_patches(xp: Any, encoded: list[Array]) -> Embedding:
    *features, patches = encoded
    shape, flat = patches.shape[:2], patches.reshape(-1, patches.shape[2])
    flat = flat / xp.linalg.norm(flat, axis=1, keepdims=True)
    likeness, (y, x) = flat @ flat.T, xp.indices(shape, dtype=np.float32).reshape(2, -1)
    apart, walks = (y - y[:, None]) ** 2 + (x - x[:, None]) ** 2, []
    for sharpness, step, persistence in _WALKS:
        # The floor keeps clear of subnormal numbers, which are slow.
        links = xp.exp(xp.maximum(sharpness * (likeness - 1) - apart / (2 * step**2), -25))
        xp.fill_diagonal(links, 0)
        links *= persistence / links.sum(1, keepdims=True)
        walks.append((1 - persistence) * xp.linalg.inv(xp.eye(len(y), dtype=np.float32) - links))
    return Embedding(features, shape, likeness, xp.stack(walks))


def embed(runtime: Runtime, image: NDArray[Any]) -> Embedding:
    return relate_patches(runtime.xp, run_encoders(runtime, image))
