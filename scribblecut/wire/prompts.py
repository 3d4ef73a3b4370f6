"""Prompts as messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core import limits
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.core.shapes import DEFAULT_DIAMETER, Stroke, check_object_count, check_total
from scribblecut.errors import InvalidPromptError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.changes import read_box, write_box
from scribblecut.wire.images import read_image, write_image


def write_prompts(message: pb.Prompts, prompts: Prompts) -> None:
    if prompts.scribbles is not None:
        write_image(message.scribbles, prompts.scribbles, as_runs=True)
    for stroke in prompts.strokes:
        points = [pb.Point(x=x, y=y) for x, y in stroke.points]
        message.strokes.add(label=stroke.label, points=points, diameter_pixels=stroke.diameter)
    if prompts.box is not None:
        write_box(message.box, prompts.box)
        message.box_label = prompts.box_label
    for label, box in (prompts.boxes or {}).items():
        write_box(message.boxes.add(label=label).box, box)
    if prompts.mask is not None:
        write_image(message.mask, prompts.mask, as_runs=True)
    for label, rings in (prompts.polygons or {}).items():
        written = [pb.Ring(coordinates=ring.ravel().tolist()) for ring in rings]
        message.polygons.add(label=label, rings=written)
    message.keep = prompts.keep
    message.remove.extend(prompts.remove)
    message.unmarked = prompts.unmarked
    if prompts.background is not None:
        message.background = prompts.background


def read_prompts(message: pb.Prompts, *, headers_only: bool = False) -> Prompts:
    """With `headers_only`, a raster has its shape and type but takes no memory."""
    _check_counts(message)
    return Prompts(
        scribbles=_read_map(message.scribbles, "scribbles", headers_only),
        mask=_read_map(message.mask, "mask", headers_only),
        boxes=_by_label("boxes", [(entry.label, read_box(entry.box)) for entry in message.boxes]),
        polygons=_by_label(
            "polygons",
            [(one.label, [np.array(r.coordinates) for r in one.rings]) for one in message.polygons],
        ),
        keep=message.keep,
        remove=tuple(message.remove),
        strokes=tuple(map(_read_stroke, message.strokes)),
        box=read_box(message.box) if message.HasField("box") else None,
        box_label=message.box_label if message.HasField("box_label") else Prompts.box_label,
        background=message.background if message.HasField("background") else None,
        unmarked=message.unmarked,
    )


def _read_map(image: pb.Image, field: str, headers_only: bool) -> bytes | NDArray[Any] | None:
    given = read_image(image, field, InvalidPromptError, headers_only)
    if isinstance(given, ImageHandle):
        raise InvalidPromptError(f"{field} is a handle; send a file or a raster")
    return given


def _by_label[T](field: str, pairs: list[tuple[int, T]]) -> dict[int, T]:
    if len(found := dict(pairs)) < len(pairs):
        raise InvalidPromptError(f"{field} has a label twice; give each object an id of its own")
    return found


def _check_counts(message: pb.Prompts) -> None:
    """Count first, since each point takes a microsecond and 100 bytes as a Python object."""
    check_total("strokes", len(message.strokes), limits.MAX_STROKES)
    points = sum(len(stroke.points) for stroke in message.strokes)
    check_total("stroke points", points, limits.MAX_STROKE_POINTS)
    check_object_count(max(len(message.boxes), len(message.polygons), len(message.remove)))
    rings = sum(len(entry.rings) for entry in message.polygons)
    check_total("polygon rings", rings, limits.MAX_POLYGON_RINGS, "mask")
    corners = sum(len(ring.coordinates) for entry in message.polygons for ring in entry.rings) // 2
    check_total("polygon points", corners, limits.MAX_POLYGON_POINTS, "mask")


def _read_stroke(stroke: pb.Stroke) -> Stroke:
    diameter = stroke.diameter_pixels if stroke.HasField("diameter_pixels") else DEFAULT_DIAMETER
    return Stroke(stroke.label, [(point.x, point.y) for point in stroke.points], diameter)
