"""Arrays as `Raster` messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core import limits
from scribblecut.core.run_lengths import RunLengths, encode_run_lengths
from scribblecut.errors import LimitExceededError, ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb

_SAMPLE_TYPES: dict[int, np.dtype[Any]] = {
    pb.SAMPLE_TYPE_UINT8: np.dtype("u1"),
    pb.SAMPLE_TYPE_UINT16: np.dtype("<u2"),
    pb.SAMPLE_TYPE_FLOAT32: np.dtype("<f4"),
}


def _write_samples(raster: pb.Raster, samples: NDArray[Any]) -> None:
    raster.sample_type = pb.SampleType.Value(f"SAMPLE_TYPE_{samples.dtype.name.upper()}")
    raster.samples = samples.astype(_SAMPLE_TYPES[raster.sample_type], copy=False).tobytes()


def write_run_lengths(raster: pb.Raster, runs: RunLengths, width: int, height: int) -> None:
    raster.height, raster.width, raster.channels = height, width, 1
    raster.run_lengths.extend(runs[1].tolist())
    _write_samples(raster, runs[0])


def write_plain(raster: pb.Raster, value: int, width: int, height: int) -> None:
    """One value everywhere."""
    runs = np.array([value], np.min_scalar_type(value)), np.array([width * height])
    write_run_lengths(raster, runs, width, height)


def write_raster(raster: pb.Raster, array: NDArray[Any], *, as_runs: bool = False) -> None:
    """Runs are used only if asked for, and only where they are the shorter form."""
    height, width, channels = np.atleast_3d(array).shape
    samples = array.ravel()
    if as_runs and 8 * np.count_nonzero(samples[1:] != samples[:-1]) < samples.size:
        write_run_lengths(raster, encode_run_lengths(samples), width, height)
    else:
        raster.height, raster.width, raster.channels = height, width, channels
        _write_samples(raster, samples)


def read_run_lengths(raster: pb.Raster) -> RunLengths:
    """The runs of a one-channel raster. It is not checked, since the service wrote it itself."""
    values = np.frombuffer(raster.samples, _SAMPLE_TYPES[raster.sample_type])
    return (
        (values, np.array(raster.run_lengths, np.intp))
        if raster.run_lengths
        else encode_run_lengths(values)
    )


def read_raster(
    raster: pb.Raster, field: str, error: type[ScribblecutError], *, headers_only: bool = False
) -> NDArray[Any]:
    """A raster as an array. With `headers_only` it has the shape and type, but takes no memory."""
    height, width, channels = raster.height, raster.width, raster.channels
    if raster.sample_type not in _SAMPLE_TYPES:
        names = ", ".join(pb.SampleType.keys()[1:])
        raise error(f"the sample_type of {field} is {raster.sample_type}; choose from {names}")
    size = f"width {width}, height {height} and channels {channels}"
    if min(height, width, channels) < 1:
        raise error(f"{field} has {size}; each must be at least 1")
    dtype, samples = _SAMPLE_TYPES[raster.sample_type], raster.samples
    count, lengths = height * width * channels, np.array(raster.run_lengths, np.int64)
    if lengths.size:
        size = f"{lengths.size:,} runs"
        if channels != 1 or lengths.sum() != count:
            raise error(
                f"{field} has runs of {lengths.sum():,} samples in {channels} channels; "
                f"they must fill one channel of {width} x {height}"
            )
        if count > limits.MAX_PIXELS:
            raise LimitExceededError(
                f"{field} has {count:,} pixels; the limit is {limits.MAX_PIXELS:,}"
            )
    if len(samples) != (needed := (lengths.size or count) * dtype.itemsize):
        raise error(
            f"{field} has {len(samples):,} bytes of samples; {size} of {dtype.name} need {needed:,}"
        )
    values = np.frombuffer(samples, dtype)
    shape = (height, width) if channels == 1 else (height, width, channels)
    if headers_only:
        return np.broadcast_to(dtype.type(0), shape)
    return (values.repeat(lengths) if lengths.size else values).reshape(shape)
