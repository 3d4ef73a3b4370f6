"""Results as messages."""

from dataclasses import replace
from typing import Any, Final, cast

import numpy as np
from numpy.typing import NDArray

from scribblecut import errors
from scribblecut.core.board import Board, answer_on, with_changes
from scribblecut.core.objects import ObjectSummary, measure
from scribblecut.core.result import Result, StopReason, changed
from scribblecut.core.sheet import Sheet
from scribblecut.errors import ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.changes import read_change, read_objects, write_objects
from scribblecut.wire.enums import enum_name, enum_word
from scribblecut.wire.rasters import read_raster, read_run_lengths, write_raster

_SOFT_FIELDS: Final = ("soft_labels", "confidence")
_MAX_SOFT_BYTES = 256 * 2**20


def encode_result(
    result: Result, *, as_runs: bool = False, whole: bool = True
) -> pb.SegmentResponse:
    """Unless it is `whole`, it leaves out the labels and objects, whose changes are to follow."""
    message = pb.SegmentResponse(
        background=result.background,
        diagnostics=pb.Diagnostics(
            method=enum_name("METHOD", result.method),
            device=enum_name("DEVICE", result.device),
            energy=result.energy,
            gap=result.gap,
            certainty=result.certainty,
            iterations=result.iterations,
            stop_reason=enum_name("STOP_REASON", result.stop_reason),
            timings=[pb.StageTiming(stage=k, seconds=v) for k, v in result.timings.items()],
        ),
    )
    if whole:
        message.label_ids.extend(result.label_ids)
        write_raster(message.labels, result.labels, as_runs=as_runs)
        write_objects(message.objects, result.objects)
    for name in _SOFT_FIELDS:
        if (array := getattr(result, name)) is not None:
            if array.nbytes > _MAX_SOFT_BYTES:
                raise errors.LimitExceededError(
                    f"{name} would be {array.nbytes / 2**20:,.0f} MiB; a reply may carry "
                    f"{_MAX_SOFT_BYTES / 2**20:g} MiB of it. Use a smaller image"
                )
            write_raster(getattr(message, name), array, as_runs=as_runs and array.ndim == 2)
    return message


def decode_result(message: pb.SegmentResponse) -> Result:
    # Copied so that the caller may write to it, as to labels made in process.
    labels = read_raster(message.labels, "labels", ScribblecutError).copy()
    objects, ids = _objects_in(message, labels), tuple(message.label_ids)
    return changed(_diagnostics_in(message), labels=labels, label_ids=ids, objects=objects)


def _objects_in(message: pb.SegmentResponse, labels: NDArray[Any]) -> dict[int, ObjectSummary]:
    """A result that was stored in format 1 has `label_ids` but no objects, so they are measured."""
    background = message.background if message.HasField("background") else None
    if message.objects or not (ids := [id_ for id_ in message.label_ids if id_ != background]):
        return read_objects(message.objects)
    found = measure(labels)
    return {id_: found.get(id_, ObjectSummary()) for id_ in ids}


def read_board(message: pb.SegmentResponse) -> Board:
    """An answer's `labels` and `objects`, before any of its changes. It has no marks."""
    raster = message.labels
    board = Board.blank(raster.width, raster.height)
    if len(raster.run_lengths) == 1 and not message.label_ids:  # It is only the background.
        ground = int(read_run_lengths(raster)[0][0])
        return replace(board, labels=Sheet.filled(raster.width, raster.height, ground))
    labels = read_raster(raster, "labels", ScribblecutError)
    sheet = board.labels.written(board.labels.box, labels)
    return replace(board, labels=sheet, objects=_objects_in(message, labels))


def follow_changes(message: pb.SegmentResponse, last: Board | None) -> tuple[Board, Result]:
    """A session's answer, and the board that the next one's changes apply to."""
    if last is None or message.HasField("labels"):
        last = read_board(message)
    sheet, objects = last.labels, last.objects
    for patch, changes in map(read_change, message.changes):
        sheet, objects = sheet.written(patch.box, patch.values), with_changes(objects, changes)
    result = _diagnostics_in(message)
    board = replace(last, labels=sheet, objects=objects, background=result.background)
    return board, answer_on(board, result)


def _diagnostics_in(message: pb.SegmentResponse) -> Result:
    diagnostics = message.diagnostics
    shares, confidence = (
        read_raster(getattr(message, name), name, ScribblecutError).copy()
        if message.HasField(name)
        else None
        for name in _SOFT_FIELDS
    )
    return Result(
        labels=np.zeros(0, np.uint8),
        label_ids=(),
        method=enum_word(diagnostics, "method"),
        device=enum_word(diagnostics, "device"),
        energy=diagnostics.energy if diagnostics.HasField("energy") else None,
        gap=diagnostics.gap if diagnostics.HasField("gap") else None,
        iterations=diagnostics.iterations,
        stop_reason=cast(StopReason, enum_word(diagnostics, "stop_reason")),
        timings={timing.stage: timing.seconds for timing in diagnostics.timings},
        soft_labels=None if shares is None else np.atleast_3d(shares),
        confidence=confidence,
        background=message.background if message.HasField("background") else None,
        certainty=diagnostics.certainty if diagnostics.HasField("certainty") else None,
    )
