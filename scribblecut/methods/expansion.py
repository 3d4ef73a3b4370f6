"""Alpha expansion on the energy of Nieuwenhuis et al."""

from dataclasses import dataclass

from scribblecut.methods.base import Method, parameter
from scribblecut.methods.potts import PottsParameters


@dataclass(frozen=True)
class ExpansionParameters(PottsParameters):
    connectivity: int = parameter(8, 4, 8, "Neighbours of a pixel: 4 or 8.")


ALPHA_EXPANSION = Method(ExpansionParameters, False, 400, 8)
