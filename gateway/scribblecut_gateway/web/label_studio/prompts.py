"""A task's prompts as requests, and their labels as brush regions."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scribblecut import wire
from scribblecut.core.boxes import Box, overlap, slices
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.core.request import Request
from scribblecut.core.shapes import Point, as_box, check_total, clip_box
from scribblecut.errors import InvalidPromptError, ScribblecutError
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.requests import check_request
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_raster
from scribblecut_gateway.web.clicks import MOST_BOXES, click_strokes, holds
from scribblecut_gateway.web.label_studio import brush
from scribblecut_gateway.web.label_studio.config import BACKGROUND, Target
from scribblecut_gateway.web.label_studio.messages import Region

_DIGITS = 6  # A whole pixel, sent as a percentage, comes back as that pixel.


@dataclass(frozen=True)
class Solve:
    """A request, and the labels wanted of it, each with the id of its first prompt."""

    request: pb.SegmentRequest
    wanted: dict[int, str]
    within: Box | None = None


def _encode(image: ImageHandle, prompts: Prompts) -> pb.SegmentRequest:
    return wire.encode_request(Request(image, prompts), default_method=True)


def _point(region: Region, size: tuple[int, int]) -> Point:
    x, y = region.value.x, region.value.y
    if x is None or y is None:
        raise InvalidPromptError(f"a {region.tool} has no x or y; give them in percent")
    return round(x * size[0] / 100, _DIGITS), round(y * size[1] / 100, _DIGITS)


def _box(region: Region, size: tuple[int, int]) -> Box:
    """The upright box around a rectangle, which may be rotated."""
    value, angle = region.value, math.radians(region.value.rotation)
    across = value.width * size[0] / 100 * np.array([math.cos(angle), math.sin(angle)])
    down = value.height * size[1] / 100 * np.array([-math.sin(angle), math.cos(angle)])
    corners = np.round(np.add(_point(region, size), [(0, 0), across, down, across + down]), _DIGITS)
    return as_box([*corners.min(0).tolist(), *corners.max(0).tolist()])


def _scribbles(
    strokes: list[tuple[int, Region]], excluded: list[Box], size: tuple[int, int]
) -> Pixels | None:
    if not strokes and not excluded:
        return None
    brush.check_work([region.value for _, region in strokes], *size)
    scribbles = np.zeros(size[::-1], np.uint16)
    for x0, y0, x1, y1 in (clip_box(box, *size) for box in excluded):
        scribbles[y0:y1, x0:x1] = BACKGROUND
    for label, region in strokes:
        scribbles[brush.mask_of(region.value, *size)] = label
    return scribbles


def _boxed(marks: Prompts, label: int, box: Box, one_of_several: bool) -> Prompts:
    """A mark outside a box grows its object, so each of a label's boxes takes only those in it."""
    if one_of_several:
        scribbles = marks.scribbles
        if isinstance(scribbles, np.ndarray):
            inside = slices(overlap(box, (0, 0, scribbles.shape[1], len(scribbles))))
            whole, scribbles = scribbles, np.where(scribbles == label, 0, scribbles)
            scribbles[inside] = whole[inside]
        strokes = (s for s in marks.strokes if s.label != label or holds(box, s.points[0]))
        marks = replace(marks, scribbles=scribbles, strokes=tuple(strokes))
    return replace(marks, box=box, box_label=label)


def plan_solves(target: Target, regions: list[Region], image: ImageHandle) -> list[Solve]:
    """A solve for each rectangle, and one more for all the labels that have none."""
    size = image.size
    prompts = [(target.id_of(r.value.label) if r.is_positive else BACKGROUND, r) for r in regions]
    strokes = [(label, r) for label, r in prompts if r.tool == "brush"]
    clicks = [(label, _point(r, size), r.id) for label, r in prompts if r.tool == "keypoint"]
    drawn = [(label, r) for label, r in prompts if r.tool == "rectangle"]
    check_total("rectangles", len(drawn), MOST_BOXES)
    boxes = [(label, _box(r, size), r.id) for label, r in drawn if r.value.width * r.value.height]
    shared_out = len(strokes) == len(prompts) and not target.has_background
    marks = Prompts(
        _scribbles(strokes, [box for label, box, _ in boxes if label == BACKGROUND], size),
        tuple(click_strokes([(label, point) for label, point, _ in clicks], size)),
        background=None if shared_out else BACKGROUND,
    )
    marks.check_within(*size)
    objects = [entry for entry in boxes if entry[0] != BACKGROUND]
    counts = Counter(label for label, _, _ in objects)
    firsts = {label: region.id for label, region in prompts[::-1]}
    solves = [
        Solve(
            _encode(image, _boxed(marks, label, box, counts[label] > 1)),
            {label: firsts[label] if counts[label] == 1 else id_},
            box if counts[label] > 1 else None,
        )
        for label, box, id_ in objects
    ]
    marked = {k for k, r in prompts if r.tool != "rectangle"} - {BACKGROUND, *counts}
    if marked:
        solves.append(Solve(_encode(image, marks), {k: firsts[k] for k in sorted(marked)}))
    # Where rectangles make several objects of a label, the clicks outside them make one more.
    for label in (label for label, count in counts.items() if count > 1):
        own = [box for other, box, _ in objects if other == label]
        apart = [c for c in clicks if c[0] == label and not any(holds(box, c[1]) for box in own)]
        if apart:
            kept = [(k, p) for k, p, id_ in clicks if k != label or (k, p, id_) in apart]
            outside = replace(marks, strokes=tuple(click_strokes(kept, size)))
            solves.append(Solve(_encode(image, outside), {label: apart[0][2]}))
    return solves


def check_prompts(target: Target, regions: list[Region], image: ImageHandle) -> None:
    for solve in plan_solves(target, regions, image):
        check_request(wire.decode_request(solve.request, headers_only=True))


def regions_of(target: Target, solve: Solve, response: pb.SegmentResponse) -> list[dict[str, Any]]:
    """A region's id follows from its first prompt's, so a later answer replaces an accepted one."""
    labels = read_raster(response.labels, "labels", ScribblecutError)
    x0, y0, x1, y1 = np.maximum(solve.within or (0, 0, *labels.shape[::-1]), 0)
    regions = []
    for label, first in solve.wanted.items():
        mask = np.zeros(labels.shape, np.bool_)
        mask[y0:y1, x0:x1] = labels[y0:y1, x0:x1] == label
        if mask.any():
            name = target.name_of(label)
            regions.append(
                {
                    "id": hashlib.sha256(repr((first, name)).encode()).hexdigest()[:10],
                    "type": "brushlabels",
                    "from_name": target.brush,
                    "to_name": target.image,
                    "original_width": labels.shape[1],
                    "original_height": labels.shape[0],
                    "image_rotation": 0,
                    "value": {"format": "rle", "rle": brush.encode(mask), "brushlabels": [name]},
                }
            )
    return regions
