"""The labelled images that the network is fitted on.

Each is a folder of `image.jpg` or `image.png`, and `objects.png`, which numbers its objects from 1.
A set of one object an image may have `truth.png` instead, in which that object is 2.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]

# Each set, and its share of the examples. The rest are made up.
SHARES = {
    "fit/things": 0.335,
    "fit/salient": 0.29,
    "fit/regions": 0.11,
    "fit/people": 0.035,
    "fit/defects": 0.005,
    "nuclei": 0.04,
    "cracks": 0.005,
}
SPLIT = ("nuclei", "cracks")  # Every second image of these is fitted on, and the others are scored.
_FEWEST_PIXELS = 20


@dataclass(frozen=True, eq=False)
class Scene:
    image: Array
    objects: Array

    @cached_property
    def odds(self) -> Array:
        """How often to pick each object: large ones more, but not in proportion."""
        areas = np.bincount(self.objects.ravel())
        odds = np.minimum(areas, 30_000) ** 0.7 * (areas >= _FEWEST_PIXELS)
        odds[0] = 0
        return np.asarray(odds / max(odds.sum(), 1))

    def pick(self, rng: np.random.Generator) -> int:
        return int(rng.choice(len(self.odds), p=self.odds))

    def cut_out(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """One object's pixels and mask, within its box."""
        mask = (self.objects == self.pick(rng)).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        return self.image[y : y + height, x : x + width], mask[y : y + height, x : x + width]


def read_scene(folder: Path) -> Scene:
    image = np.array(Image.open(next(folder.glob("image.*"))).convert("RGB"))
    if (folder / "objects.png").exists():
        return Scene(image, np.array(Image.open(folder / "objects.png")))
    return Scene(image, (np.array(Image.open(folder / "truth.png")) == 2).view(np.uint8))


def folders_of(data: Path, name: str, *, scored: bool = False) -> list[Path]:
    folders = sorted(path.parent for path in (data / name).glob("*/image.*"))
    if not folders:
        raise SystemExit(f"{data / name} holds no subfolder with an image.jpg or image.png")
    return folders[int(scored) :: 2] if name in SPLIT else folders


def load_scenes(data: Path) -> dict[str, list[Scene]]:
    scenes = {name: map(read_scene, folders_of(data, name)) for name in SHARES}
    return {name: [s for s in found if s.odds.any()] for name, found in scenes.items()}
