"""Alpha expansion on the energy of Nieuwenhuis et al."""

from dataclasses import dataclass
from numbers import Real

from scribblecut.core.methods.base import Method, parameter
from scribblecut.core.methods.potts import PottsParameters
from scribblecut.errors import InvalidParameterError


@dataclass(frozen=True)
class ExpansionParameters(PottsParameters):
    """The energy, and the neighbourhood of equation 9."""

    connectivity: int = parameter(
        8, 4, 8, "Neighbours of a pixel: 4 or 8. With 4 it is faster, and boundaries are blockier."
    )

    def __post_init__(self) -> None:
        if not isinstance(self.connectivity, Real) or self.connectivity not in (4, 8):
            raise InvalidParameterError(f"connectivity is {self.connectivity!r}; give 4 or 8")
        super().__post_init__()


# The worst case: besides the planes, a graph of every pixel, at 48 bytes a node and 32 an arc.
ALPHA_EXPANSION = Method(
    parameters=ExpansionParameters,
    solver="potts.expansion",
    runs_on_gpu=False,
    bytes_per_pixel=430,
    bytes_per_pixel_and_label=22,
    packages=("maxflow",),
    install="PyMaxflow",
)
