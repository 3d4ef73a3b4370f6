"""Discriminative clustering of mean-shift regions, after Liu et al."""

from dataclasses import dataclass

from scribblecut.core.methods.base import Method, Parameters, parameter


@dataclass(frozen=True)
class MeanShiftParameters(Parameters):
    """The unit of length is 1/500 of the square root of the image's area, and at least a pixel."""

    spatial_radius: float = parameter(
        7.0,
        1,
        50,
        "Radius of the mean shift's window, in units of length. Larger smooths away coarser "
        "texture; smaller keeps finer detail, and is slower on large images.",
    )
    colour_radius: float = parameter(
        4.0,
        0.5,
        100,
        "Radius of the mean shift's window, in CIELab units. Larger gives fewer, larger regions.",
    )
    min_region_size: int = parameter(
        30,
        1,
        100_000,
        "Least area of a region, in square units of length. Larger gives fewer regions, and loses "
        "small parts.",
    )
    doubling_threshold: float = parameter(
        2.0,
        0,
        100,
        "The colour margin that labels a region is doubled if it is below this, in CIELab units "
        "(lambda). Larger leaves more regions to their neighbours.",
    )


# A photo takes about 50 bytes a pixel at full size, and 10 once it is reduced. Pure noise takes 165
# at full size, but no image over 16 megapixels, where the limit could bind, is worked at full size.
MEAN_SHIFT = Method(
    parameters=MeanShiftParameters, solver="mean_shift", runs_on_gpu=False, bytes_per_pixel=60
)
