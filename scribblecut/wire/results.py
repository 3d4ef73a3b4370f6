"""Results as messages."""

from dataclasses import replace
from typing import Final, cast

import numpy as np

from scribblecut import errors
from scribblecut.core.board import Board, answer_on, with_changes
from scribblecut.core.result import Result, StopReason, changed
from scribblecut.errors import ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.changes import read_change, read_objects, write_objects
from scribblecut.wire.enums import enum_name, enum_word
from scribblecut.wire.rasters import read_raster, write_raster

_SOFT_FIELDS: Final = ("soft_labels", "confidence")
_MAX_SOFT_BYTES = 256 * 2**20


def encode_result(result: Result, *, as_runs: bool = False, whole: bool = True) -> pb.SegmentResponse:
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
    objects, ids = read_objects(message.objects), tuple(message.label_ids)
    return changed(_diagnostics_in(message), labels=labels, label_ids=ids, objects=objects)


def follow_changes(message: pb.SegmentResponse, last: Board | None) -> tuple[Board, Result]:
    """A session's answer. The board, which has no marks, is what the next one's changes apply to."""
    if last is None or message.HasField("labels"):
        labels = read_raster(message.labels, "labels", ScribblecutError)
        last = Board.blank(*labels.shape[::-1])
        sheet = last.labels.written(last.labels.box, labels)
        last = replace(last, labels=sheet, objects=read_objects(message.objects))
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
