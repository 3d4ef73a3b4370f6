"""What a segmentation returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.objects import ObjectSummary
from scribblecut.core.sheet import Sheet

StopReason = Literal["converged", "iteration-limit"]


@dataclass(frozen=True, eq=False)
class Result:
    """The labels, and how they came about.

    Attributes:
        labels: H x W, in the caller's own ids: `uint8`, or `uint16` if an id is above 255.
        label_ids: The ids that competed for pixels, ascending.
        method: The method that ran.
        device: `cpu` or `gpu`.
        energy: The energy that the solver reached. None for a method that minimises none.
        gap: The relative primal-dual gap: the share of `energy` that may still be above the
            optimum. None for a method that has no lower bound.
        iterations: The solver's iterations, over all pyramid levels; or the expansion moves tried.
        stop_reason: Why the solver stopped.
        timings: Seconds for each stage, in the order they ran.
        soft_labels: On request, H x W x N: the share of each of `label_ids` in each pixel.
        confidence: On request, H x W, from 0 for a toss-up to 1. Draw next where it is low.
        background: The id that stands for everything but the objects, if one does.
        certainty: For `auto` and `learned`, from 0 to 1: the least of the objects that it solved.
        objects: By id, the box, area and certainty of every label but the background.
    """

    labels: NDArray[np.unsignedinteger[Any]] = field(repr=False)
    label_ids: tuple[int, ...]
    method: str
    device: str
    energy: float | None
    gap: float | None
    iterations: int
    stop_reason: StopReason
    timings: dict[str, float]
    soft_labels: NDArray[np.float32] | None = field(default=None, repr=False)
    confidence: NDArray[np.float32] | None = field(default=None, repr=False)
    background: int | None = None
    certainty: float | None = None
    objects: dict[int, ObjectSummary] = field(default_factory=dict, repr=False)


class _Labels:
    """A result may be given a `Sheet`, which becomes an array when it is first read. So an edit
    takes no time for the pixels that it left alone, unless the caller looks at them."""

    def __get__(self, result: Result | None, _: type) -> Any:
        if result is None:
            return self
        if isinstance(labels := vars(result)["labels"], Sheet):
            labels = labels.read(dtype=np.min_scalar_type(max(result.label_ids)))
            vars(result)["labels"] = labels
        return labels

    def __set__(self, result: Result, labels: Any) -> None:
        vars(result)["labels"] = labels


Result.labels = _Labels()  # type: ignore[assignment]


def changed(result: Result, **fields: Any) -> Result:
    """`dataclasses.replace`, which would read the labels."""
    return Result(**vars(result) | fields)
