"""A task's prompts as requests, and their labels as brush regions."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scribblecut import wire
from scribblecut.errors import InvalidPromptError, ScribblecutError
from scribblecut.formats.arrays import Pixels
from scribblecut.handles import Handle
from scribblecut.prompts import Box, Point, as_box, check_strokes, check_total
from scribblecut.rasters import read_raster
from scribblecut.request import Request, check_request
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.web.clicks import click_strokes
from scribblecut_gateway.web.label_studio import brush
from scribblecut_gateway.web.label_studio.config import BACKGROUND, Target
from scribblecut_gateway.web.label_studio.messages import Region

_MOST_BOXES = 64
_MOST_BRUSH_PIXELS = 2 * 10**9  # Each region is drawn at the image's size.
_DIGITS = 6  # A whole pixel, sent as a percentage, comes back as that pixel.


@dataclass(frozen=True)
class Solve:
    """A request, and the labels wanted of it, each with the id of its first prompt."""

    request: pb.SegmentRequest
    wanted: dict[int, str]
    within: Box | None = None


def _point(region: Region, size: tuple[int, int]) -> Point:
    x, y = region.value.x, region.value.y
    if x is None or y is None:
        raise InvalidPromptError(f"a {region.tool} has no x or y; give them in percent")
    return round(x * size[0] / 100, _DIGITS), round(y * size[1] / 100, _DIGITS)


def _box(region: Region, size: tuple[int, int]) -> Box:
    """Around the rectangle, which may be turned."""
    value, angle = region.value, math.radians(region.value.rotation)
    across = value.width * size[0] / 100 * np.array([math.cos(angle), math.sin(angle)])
    down = value.height * size[1] / 100 * np.array([-math.sin(angle), math.cos(angle)])
    corners = np.round(np.add(_point(region, size), [(0, 0), across, down, across + down]), _DIGITS)
    return as_box([*corners.min(0).tolist(), *corners.max(0).tolist()])


def _scribbles(strokes: list[tuple[int, Region]], size: tuple[int, int]) -> Pixels | None:
    if not strokes:
        return None
    check_total("brush regions", len(strokes), _MOST_BRUSH_PIXELS // (size[0] * size[1]))
    scribbles = np.zeros(size[::-1], np.uint16)
    for label, region in strokes:
        scribbles[brush.mask_of(region.value, *size)] = label
    return scribbles


def plan_solves(target: Target, regions: list[Region], image: Handle) -> list[Solve]:
    """One for each rectangle, and one for all the labels that have none."""
    prompts = [(target.id_of(r.value.label) if r.is_positive else BACKGROUND, r) for r in regions]
    strokes, clicks, boxes = (
        [(label, region) for label, region in prompts if region.tool == tool]
        for tool in ("brush", "keypoint", "rectangle")
    )
    check_total("rectangles", len(boxes), _MOST_BOXES)
    shared_out = len(strokes) == len(prompts) and not target.has_background
    marks = Request(
        image,
        _scribbles(strokes, image.size),
        tuple(click_strokes([(label, _point(r, image.size)) for label, r in clicks], image.size)),
        background=None if shared_out else BACKGROUND,
    )
    solves, done = [], {BACKGROUND, *(label for label, _ in boxes)}
    for label, region in boxes:
        if label != BACKGROUND:
            request = replace(marks, box=_box(region, image.size), box_label=label)
            within = request.box if len(boxes) > 1 else None
            solves.append(Solve(wire.encode_request(request), {label: region.id}, within))
    if rest := {label: region.id for label, region in prompts[::-1] if label not in done}:
        solves.append(Solve(wire.encode_request(marks), dict(sorted(rest.items()))))
    return solves


def check_prompts(target: Target, regions: list[Region], image: Handle) -> None:
    check_strokes(
        click_strokes(
            [(0, _point(r, image.size)) for r in regions if r.tool == "keypoint"], image.size
        ),
        *image.size,
    )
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
