"""The scored cases of the benchmark sets, and the prompts that their truth implies."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from loadtest.scores import Labels
from scribblecut.engine.marks import Marks
from training.cases import Case
from training.scenes import folders_of

_REDUCTION = 16
_DOWN, _ACROSS = 3, 4  # pixels: 5 in all


def scored_folders(data: Path, name: str, every: int = 1) -> list[Path]:
    """Every `every`-th case of a set that the fit did not see."""
    return folders_of(data, name, scored=True)[::every]


def read_case(folder: Path) -> Case:
    """A case that has no strokes gets an empty map of them."""
    image = np.array(Image.open(next(folder.glob("image.*"))).convert("RGB"))
    truth, strokes = np.array(Image.open(folder / "truth.png")), folder / "scribbles.png"
    scribbles = np.array(Image.open(strokes)) if strokes.exists() else np.zeros_like(truth)
    return Case(folder, image, scribbles, truth)


def cases_of(data: Path, name: str, every: int = 1) -> list[Case]:
    """`box` names the cases of `gulshan` that have a box."""
    if name == "box":
        boxed = (f for f in scored_folders(data, "gulshan") if (f / "box.json").exists())
        return [read_case(folder) for folder in list(boxed)[::every]]
    return [read_case(folder) for folder in scored_folders(data, name, every)]


def tight_box(inside: np.ndarray) -> tuple[int, int, int, int]:
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    return x, y, x + width, y + height


def rough_mask(truth: Labels) -> Labels:
    """The object, averaged down 16 times, enlarged smoothly again, and shifted by 5 pixels."""
    height, width = truth.shape
    reduced = (width // _REDUCTION, height // _REDUCTION)
    small = cv2.resize(np.float32(truth == 2), reduced, interpolation=cv2.INTER_AREA)
    rough = np.uint8(cv2.resize(small, (width, height)) > 0.5)
    return 1 + np.pad(rough, ((_DOWN, 0), (_ACROSS, 0)), "edge")[:height, :width]


def numbered_marks(scribbles: np.ndarray) -> Marks:
    """Strokes of two or more labels, as the papers' solvers take them."""
    ids = np.union1d(scribbles, [0])
    return Marks(np.uint8(np.searchsorted(ids, scribbles)), len(ids) - 1)
