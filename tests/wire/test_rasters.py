import numpy as np
import pytest

from scribblecut.errors import InvalidPromptError, LimitExceededError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_raster, write_raster


@pytest.mark.parametrize(
    ("array", "runs"),
    [
        (np.zeros((1, 1), np.uint8), [1]),
        (np.repeat(np.uint16([7, 300, 7]), [15, 30, 5]).reshape(5, 10), [15, 30, 5]),
        (np.arange(50, dtype=np.uint8).reshape(5, 10), []),
    ],
)
def test_runs_are_used_where_they_are_shorter_and_read_back_exactly(array, runs):
    raster = pb.Raster()
    write_raster(raster, array, as_runs=True)
    assert list(raster.run_lengths) == runs
    np.testing.assert_array_equal(read_raster(raster, "labels", ValueError), array, strict=True)


@pytest.mark.parametrize(
    ("side", "runs", "error", "words"),
    [
        (4, [15], InvalidPromptError, "must fill one channel of 4 x 4"),
        (4, [8, 8], InvalidPromptError, "2 runs of uint8 need 2"),
        (60_000, [3_600_000_000], LimitExceededError, "3,600,000,000 pixels"),
    ],
)
def test_runs_that_do_not_fit_are_refused_before_they_are_expanded(side, runs, error, words):
    raster = pb.Raster(
        width=side, height=side, channels=1, sample_type=1, samples=b"1", run_lengths=runs
    )
    with pytest.raises(error, match=words):
        read_raster(raster, "scribbles", InvalidPromptError)
