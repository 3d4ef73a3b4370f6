"""The engine's entry point: an image and its marks in, label numbers out."""

from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from scribblecut.engine.backends import load_backend, resolve_device
from scribblecut.engine.clock import Clock
from scribblecut.engine.marks import Marks
from scribblecut.methods import METHODS
from scribblecut.methods.base import Parameters
from scribblecut.result import Result

__all__ = ["resolve_device", "solve"]

# Each has `segment(backend, image, marks, parameters, clock) -> Solution`, and loads on first use.
_MODULES = {
    "auto": "lellmann",
    "lellmann": "lellmann",
    "chambolle": "chambolle",
    "alpha-expansion": "expansion",
    "mean-shift": "mean_shift",
}


def solve(
    image: NDArray[Any], marks: Marks, method: str, device: str, parameters: Parameters
) -> Result:
    """Label an H x W x 3 RGB image of uint8, uint16 or float32. The arguments are not checked."""
    backend = load_backend(resolve_device(device if METHODS[method].runs_on_gpu else "cpu"))
    module = import_module(f"{__package__}.{_MODULES[method]}")
    clock = Clock()
    solution = module.segment(backend, image, marks, parameters, clock)
    clock.lap("solve")
    return Result(
        **vars(solution),
        label_ids=tuple(range(marks.count)),
        method="lellmann" if method == "auto" else method,
        device=backend.name,
        timings=clock.timings,
    )
