"""A request in the one form that the client, the gateway and the solvers' callers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Box, Stroke


@dataclass(frozen=True, eq=False)
class Request:
    """One image, its prompts, and how to solve it. `scribblecut.segment` explains the fields.

    Attributes:
        image: An encoded file, or H x W (x 1 to 4 channels) of uint8, uint16 or float32. For the
            service, it may be a handle.
        scribbles: An encoded file, or H x W of uint8 or uint16.
        parameters: Only those that the caller gave.
    """

    image: bytes | NDArray[Any] | ImageHandle = field(repr=False)
    scribbles: bytes | NDArray[Any] | None = field(default=None, repr=False)
    strokes: tuple[Stroke, ...] = ()
    box: Box | None = None
    box_label: int = 2
    background: int | None = None
    unmarked: int = 0
    method: str = "auto"
    device: str = "auto"
    parameters: Mapping[str, float] = field(default_factory=dict)
