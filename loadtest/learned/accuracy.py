"""Every case, beside SAM alone on the same runtime."""

from pathlib import Path

import numpy as np

from loadtest.default.accuracy import COLUMNS, compare, ours
from loadtest.learned.sam import Sam
from loadtest.scores import Labels


def _sam(image: np.ndarray, **prompts: object) -> Labels:
    return Sam(image).add(**prompts)


def accuracy(data: Path, every: int = 1) -> str:
    rivals = {"`learned`": (ours("learned"), COLUMNS), "SAM alone, on our runtime": (_sam, COLUMNS)}
    return compare(data, rivals, every)
