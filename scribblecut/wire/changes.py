"""Objects, and changes to labels, as messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from scribblecut.core.board import Patch
from scribblecut.core.boxes import Box, shape_of
from scribblecut.core.objects import ObjectSummary
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_run_lengths, write_run_lengths


def write_box(message: pb.Box, box: Box) -> None:
    message.x0, message.y0, message.x1, message.y1 = box


def read_box(message: pb.Box) -> Box:
    return message.x0, message.y0, message.x1, message.y1


def write_patch(box: pb.Box, raster: pb.Raster, patch: Patch) -> None:
    write_box(box, patch.box)
    write_run_lengths(raster, patch.runs, *shape_of(patch.box)[::-1])


def write_objects(messages: Any, objects: Mapping[int, ObjectSummary]) -> None:
    for label, found in sorted(objects.items()):
        message = messages.add(label=label, area_pixels=found.area, certainty=found.certainty)
        write_box(message.box, found.box)


def read_objects(messages: Iterable[pb.ObjectSummary]) -> dict[int, ObjectSummary]:
    return {
        message.label: ObjectSummary(
            read_box(message.box),
            message.area_pixels,
            message.certainty if message.HasField("certainty") else None,
        )
        for message in messages
    }


def write_change(
    message: pb.Change, labels: Patch, objects: Mapping[int, ObjectSummary | None]
) -> None:
    write_patch(message.box, message.labels, labels)
    write_objects(message.objects, {label: found for label, found in objects.items() if found})
    message.removed.extend(sorted(label for label, found in objects.items() if not found))


def read_change(message: pb.Change) -> tuple[Patch, dict[int, ObjectSummary | None]]:
    labels = Patch(read_box(message.box), read_run_lengths(message.labels))
    return labels, dict.fromkeys(message.removed) | read_objects(message.objects)
