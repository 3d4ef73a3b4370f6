"""Objects from their tight boxes: one in a photograph, and all of an image's nuclei at once."""

from pathlib import Path

import numpy as np

from loadtest import peers
from loadtest.default.accuracy import Segmenter, ours
from loadtest.scores import iou
from loadtest.sets import cases_of, scored_folders, tight_box
from loadtest.timing import table, timed
from scribblecut.engine.cache import CACHE
from training.cases import Case
from training.scenes import Scene, read_scene


def from_box(case: Case, run: Segmenter) -> tuple[float, float]:
    """The IoU, and the ms."""
    CACHE.clear()
    labels, ms = timed(run, case.image, box=tight_box(case.truth == 2))
    return iou(labels, case.truth), ms


def boxes(data: Path, every: int = 1, method: str = "auto") -> str:
    rivals = {f"`{method}`": ours(method), "OpenCV `grabCut`": peers.grabcut}
    cases = cases_of(data, "coco", every)
    runs = [[from_box(case, run) for run in rivals.values()] for case in [cases[0], *cases]]
    overlaps, times = np.mean(runs[1:], 0)[:, 0], np.median(runs[1:], 0)[:, 1]
    rows = [
        (name, f"{overlap:.3f}", f"{ms:.0f} ({ms / times[0]:.1f} x)")
        for name, overlap, ms in zip(rivals, overlaps, times, strict=True)
    ]
    return table(("", "`coco` IoU", "median ms"), rows)


def from_all_boxes(scene: Scene, run: Segmenter) -> tuple[list[float], float]:
    """Each object's IoU, and the ms of the one call."""
    CACHE.clear()
    ids = np.setdiff1d(scene.objects, [0]).tolist()
    given = {label: tight_box(scene.objects == label) for label in ids}
    labels, ms = timed(run, scene.image, boxes=given, background=0)
    return [iou(1 + (labels == label), 1 + (scene.objects == label)) for label in ids], ms


def nuclei(data: Path, every: int = 1, method: str = "auto") -> str:
    scenes = [read_scene(folder) for folder in scored_folders(data, "nuclei", every)]
    runs = [from_all_boxes(scene, ours(method)) for scene in [scenes[0], *scenes]]
    overlaps, times = zip(*runs[1:], strict=True)
    each = np.concatenate(overlaps)
    row = (
        f"`{method}`",
        f"{len(each):,} in {len(scenes)} images",
        f"{each.mean():.3f}",
        f"{np.mean([np.mean(own) for own in overlaps]):.3f}",
        f"{sum(times) / len(each):.1f}",
    )
    return table(("", "nuclei", "IoU, mean of nuclei", "mean of images", "ms a nucleus"), [row])
