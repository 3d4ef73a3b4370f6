"""The default method."""

from dataclasses import dataclass

from scribblecut.core.methods.base import Method, Parameters, parameter


@dataclass(frozen=True)
class AutoParameters(Parameters):
    boundary_weight: float = parameter(
        1.0, 0, 100, "Cost of a boundary, as a multiple of the usual. Larger gives smoother ones."
    )
    confidence: bool = parameter(False, 0, 1, "Also return how sure each pixel's label is.")


AUTO = Method(
    parameters=AutoParameters,
    solver="evidence.auto",
    runs_on_gpu=True,
    bytes_per_pixel=24,
    corrects=True,
)
