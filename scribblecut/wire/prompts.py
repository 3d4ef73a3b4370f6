"""Prompts as messages."""

from scribblecut.core import limits
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.core.shapes import DEFAULT_DIAMETER, Stroke, check_total
from scribblecut.errors import InvalidPromptError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.images import read_image, write_image


def write_prompts(message: pb.Prompts, prompts: Prompts) -> None:
    if prompts.scribbles is not None:
        write_image(message.scribbles, prompts.scribbles, as_runs=True)
    for stroke in prompts.strokes:
        points = [pb.Point(x=x, y=y) for x, y in stroke.points]
        message.strokes.add(label=stroke.label, points=points, diameter_pixels=stroke.diameter)
    if prompts.box is not None:
        box = message.box
        box.x0, box.y0, box.x1, box.y1 = prompts.box
        message.box_label = prompts.box_label
    message.unmarked = prompts.unmarked
    if prompts.background is not None:
        message.background = prompts.background


def read_prompts(message: pb.Prompts, *, headers_only: bool = False) -> Prompts:
    """With `headers_only`, a raster of scribbles has its shape and type but takes no memory."""
    _check_counts(message)
    scribbles = read_image(message.scribbles, "scribbles", InvalidPromptError, headers_only)
    if isinstance(scribbles, ImageHandle):
        raise InvalidPromptError("scribbles is a handle; send them as a file or a raster")
    box = message.box
    return Prompts(
        scribbles=scribbles,
        strokes=tuple(map(_read_stroke, message.strokes)),
        box=(box.x0, box.y0, box.x1, box.y1) if message.HasField("box") else None,
        box_label=message.box_label if message.HasField("box_label") else Prompts.box_label,
        background=message.background if message.HasField("background") else None,
        unmarked=message.unmarked,
    )


def _check_counts(message: pb.Prompts) -> None:
    """Count first, since each point takes a microsecond and 100 bytes as a Python object."""
    check_total("strokes", len(message.strokes), limits.MAX_STROKES)
    points = sum(len(stroke.points) for stroke in message.strokes)
    check_total("stroke points", points, limits.MAX_STROKE_POINTS)


def _read_stroke(stroke: pb.Stroke) -> Stroke:
    diameter = stroke.diameter_pixels if stroke.HasField("diameter_pixels") else DEFAULT_DIAMETER
    return Stroke(stroke.label, [(point.x, point.y) for point in stroke.points], diameter)
