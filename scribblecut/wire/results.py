"""Results as messages."""

from typing import Final, cast

import numpy as np

from scribblecut import errors
from scribblecut.core.result import Result, StopReason
from scribblecut.errors import ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.enums import enum_name, enum_word
from scribblecut.wire.rasters import read_raster, write_raster

_SOFT_FIELDS: Final = ("soft_labels", "confidence")
_MAX_SOFT_BYTES = 256 * 2**20


def encode_result(result: Result, *, as_runs: bool = False) -> pb.SegmentResponse:
    message = pb.SegmentResponse(
        label_ids=result.label_ids,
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
    write_raster(message.labels, result.labels, as_runs=as_runs)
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
    diagnostics = message.diagnostics
    shares, confidence = (
        read_raster(getattr(message, name), name, ScribblecutError).copy()
        if message.HasField(name)
        else None
        for name in _SOFT_FIELDS
    )
    return Result(
        # Copied so that the caller may write to it, as to labels made in process.
        labels=read_raster(message.labels, "labels", ScribblecutError).copy(),
        label_ids=tuple(message.label_ids),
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
