"""Discriminative clustering of mean-shift regions, after Liu et al."""

from dataclasses import dataclass

from scribblecut.methods.base import Method, Parameters, parameter


@dataclass(frozen=True)
class MeanShiftParameters(Parameters):
    spatial_radius: float = parameter(7.0, 1, 50, "Reach of the mean shift in space.")
    colour_radius: float = parameter(6.5, 0.5, 100, "Reach of the mean shift in colour.")
    min_region_size: int = parameter(20, 1, 100_000, "Smaller regions join a neighbour.")
    doubling_threshold: float = parameter(2.0, 0, 100, "A smaller colour margin is doubled.")


MEAN_SHIFT = Method(MeanShiftParameters, False, 60, 0)
