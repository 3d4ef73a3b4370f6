"""Run-length coding, for maps of labels and marks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RunLengths = tuple[NDArray[Any], NDArray[np.intp]]


def encode_run_lengths(array: NDArray[Any]) -> RunLengths:
    """The values and lengths that `numpy.repeat` turns back into the flattened array."""
    flat = array.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)[: flat.size]
    return flat[ends], np.diff(ends, prepend=-1)
