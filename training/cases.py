"""The labelled cases that fits and benchmarks read.

A case is a folder of `image.jpg` or `image.png`, `scribbles.png` (0 is unmarked), `truth.png` (0 is
ignored) and perhaps `box.json`. A set is a folder of cases.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True, eq=False)
class Case:
    folder: Path
    image: NDArray[np.uint8]
    scribbles: NDArray[np.uint8]
    truth: NDArray[np.uint8]

    @property
    def box(self) -> tuple[int, int, int, int] | None:
        path = self.folder / "box.json"
        corners = json.loads(path.read_text()) if path.exists() else None
        return corners and (corners["x0"], corners["y0"], corners["x1"], corners["y1"])


def load_cases(folder: Path, every: int = 1) -> list[Case]:
    """Every `every`-th case of a set, in the order of their names."""
    images = sorted(folder.glob("*/image.*"))[::every]
    if not images:
        raise SystemExit(f"{folder} holds no case: no subfolder has an image.jpg or image.png")
    return [
        Case(
            path.parent,
            np.array(Image.open(path).convert("RGB")),
            np.array(Image.open(path.with_name("scribbles.png"))),
            np.array(Image.open(path.with_name("truth.png"))),
        )
        for path in images
    ]
