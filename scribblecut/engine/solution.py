"""The answer that every solver gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.result import StopReason


@dataclass(frozen=True, eq=False)
class Solution:
    """Label numbers from 0, with the diagnostics that `Result` describes."""

    labels: NDArray[np.uint8]
    energy: float | None
    gap: float | None
    iterations: int
    stop_reason: StopReason
    soft_labels: NDArray[np.float32] | None = None
    confidence: NDArray[np.float32] | None = None
    certainty: float | None = None
