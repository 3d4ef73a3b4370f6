"""A rough mask as the prompt: how much of its error goes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from loadtest.default.accuracy import Segmenter, ours
from loadtest.scores import iou
from loadtest.sets import cases_of, rough_mask
from loadtest.timing import table
from training.cases import Case


def from_rough_mask(case: Case, run: Segmenter) -> tuple[float, float]:
    """The IoU before and after."""
    mask = rough_mask(case.truth)
    return iou(mask, case.truth), iou(run(case.image, mask=mask), case.truth)


def mask_figures(cases: Sequence[Case], run: Segmenter) -> tuple[float, float, float]:
    """The mean IoU before and after, and the share of what it lacked of 1 that was gained."""
    before, after = np.mean([from_rough_mask(case, run) for case in cases], 0).tolist()
    return before, after, (after - before) / (1 - before)


def masks(data: Path, every: int = 1, method: str = "auto") -> str:
    before, after, removed = mask_figures(cases_of(data, "berkeley", every), ours(method))
    row = (f"`{method}`", f"{before:.3f}", f"{after:.3f}", f"{removed:.0%}")
    return table(("", "`berkeley` IoU before", "after", "error removed"), [row])
