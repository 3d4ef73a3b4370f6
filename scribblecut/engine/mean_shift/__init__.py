"""Liu et al.: regions from a mean shift of the image alone, then labels for the regions."""

from typing import Any

from numpy.typing import NDArray

from scribblecut.core.methods.mean_shift import MeanShiftParameters
from scribblecut.engine.cache import CACHE
from scribblecut.engine.clock import Clock
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.marks import Marks
from scribblecut.engine.mean_shift.labelling import label_regions
from scribblecut.engine.mean_shift.prompts import mark_regions
from scribblecut.engine.mean_shift.regions import find_regions
from scribblecut.engine.solution import Solution


def segment(
    backend: Backend,
    image: NDArray[Any],
    marks: Marks,
    parameters: MeanShiftParameters,
    clock: Clock,
) -> Solution:
    scales = parameters.spatial_radius, parameters.colour_radius, parameters.min_region_size
    regions = CACHE.fetch(image, (__name__, scales), lambda: find_regions(backend, image, *scales))
    clock.lap("regions")
    marked = mark_regions(regions, marks)
    labels = marked.paint(label_regions(marked, parameters.doubling_threshold))
    return Solution(labels, energy=None, gap=None, iterations=0, stop_reason="converged")
