"""The engine's entry point."""

from typing import Any

from numpy.typing import NDArray

from scribblecut.engine.marks import Marks
from scribblecut.methods import Parameters
from scribblecut.result import Result


def resolve_device(device: str) -> str:
    raise NotImplementedError


def solve(
    image: NDArray[Any], marks: Marks, method: str, device: str, parameters: Parameters
) -> Result:
    raise NotImplementedError
