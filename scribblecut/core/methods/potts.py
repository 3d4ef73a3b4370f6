"""The energy of Nieuwenhuis et al., and its two convex relaxations."""

from dataclasses import dataclass

from scribblecut.core.methods.base import Method, Parameters, parameter


@dataclass(frozen=True)
class PottsParameters(Parameters):
    """The energy of Nieuwenhuis et al.: lambda, gamma, sigma, alpha and k, in this order."""

    smoothness: float = parameter(
        260.0, 0, 100_000, "Cost of a boundary per unit of length. Larger gives shorter boundaries."
    )
    edge_sensitivity: float = parameter(
        26.0, 0, 1000, "How much cheaper a boundary is on an image edge. 0 ignores edges."
    )
    colour_bandwidth: float = parameter(
        1.4, 0.1, 100, "Width of the colour kernel, in CIELab units. Larger blurs colours together."
    )
    spatial_bandwidth: float = parameter(
        4.0,
        0.1,
        1000,
        "Width of the spatial kernel, as a multiple of the distance to the label's marks. "
        "Larger lets far strokes count more.",
    )
    neighbour_rank: int = parameter(
        1,
        1,
        100,
        "That distance is to the label's nearest marked pixel at 1, its second nearest at 2, and "
        "so on. Larger gives small, stray marks less say.",
    )
    space_varying: bool = parameter(
        True, 0, 1, "Whether nearby marks count more. Off, a label has one colour model everywhere."
    )


@dataclass(frozen=True)
class PrimalDualParameters(PottsParameters):
    """The energy, and when its relaxation counts as solved."""

    tolerance: float = parameter(
        0.02, 0, 1, "Relative primal-dual gap at which to stop. Smaller is slower and more exact."
    )
    max_iterations: int = parameter(
        1000, 1, 100_000, "Most iterations at each pyramid level, whatever the gap."
    )
    soft_labels: bool = parameter(False, 0, 1, "Also return each label's share of each pixel.")
    confidence: bool = parameter(False, 0, 1, "Also return how sure each pixel's label is.")


LELLMANN = Method(
    parameters=PrimalDualParameters,
    solver="potts.lellmann",
    runs_on_gpu=True,
    bytes_per_pixel=40,
    bytes_per_pixel_and_label=27,
)
CHAMBOLLE = Method(
    parameters=PrimalDualParameters,
    solver="potts.chambolle",
    runs_on_gpu=True,
    bytes_per_pixel=40,
    bytes_per_pixel_and_label=35,
    bytes_per_pixel_and_pair=8,
)
