"""Regions as polygons along the edges of their pixels, so that no pixel is gained or lost."""

import numpy as np
import shapely
from numpy.typing import NDArray

from scribblecut.formats.arrays import Pixels

Points = NDArray[np.float64]

_HALVINGS = 9  # of the range of tolerances, on a scale of ratios


def _segments(edges: NDArray[np.bool_], crossing: NDArray[np.bool_]) -> Points:
    """The ends of each run of level edges, cut wherever an upright edge meets it."""
    (rows, starts), ends = (
        np.nonzero(edges & crossing[:, :-1]),
        np.nonzero(edges & crossing[:, 1:])[1],
    )
    return np.stack([starts, rows, ends + 1, rows], 1).reshape(-1, 2, 2).astype(np.float64)


def _segments_of(labels: Pixels) -> Points:
    height, width = labels.shape
    level, upright = np.ones((height + 1, width), np.bool_), np.ones((height, width + 1), np.bool_)
    level[1:-1], upright[:, 1:-1] = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]

    def corners(edges: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.pad(edges, ((1, 0), (0, 0))) | np.pad(edges, ((0, 1), (0, 0)))

    turned = _segments(upright.T, corners(level.T))[..., ::-1]
    return np.concatenate([_segments(level, corners(upright)), turned])


def outlines(labels: Pixels, simplify: float = 0) -> dict[int, shapely.MultiPolygon]:
    """Each label's valid polygons, with their holes, in pixels from the top left corner.

    Neighbours are simplified together, so no gap opens between them. `simplify` is the side of a
    square whose area a removed corner may have.
    """
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(_segments_of(labels))))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(np.intp).T
    owners = labels[y, x]
    if simplify:
        faces = shapely.coverage_simplify(faces, simplify, simplify_boundary=False)
    faces = shapely.orient_polygons(faces)
    return {
        int(label): shapely.multipolygons(faces[owners == label]) for label in np.unique(owners)
    }


def _point_count(shape: shapely.Geometry) -> int:
    """As one ring, in which each further part or hole takes two more for its bridge."""
    rings = len(shapely.get_rings(shapely.get_parts(shape)))
    return int(shapely.get_num_coordinates(shape)) + rings - 2


def _largest_rings(shape: shapely.MultiPolygon, count: int) -> shapely.MultiPolygon:
    """A hole is smaller than its part, so it never stays without it."""
    rings, parts = shapely.get_rings(shapely.get_parts(shape), return_index=True)
    kept = np.sort(np.argsort(-shapely.area(shapely.polygons(rings)), kind="stable")[:count])
    numbers = np.unique(parts[kept], return_inverse=True)[1]
    return shapely.multipolygons(shapely.polygons(rings[kept], indices=numbers))


def with_fewer_points(shape: shapely.MultiPolygon, most: int) -> shapely.MultiPolygon:
    """The shape with the corners, parts and holes that matter least taken away. It stays valid."""
    if _point_count(shape) <= most:
        return shape
    best, best_error = None, np.inf
    rings = len(shapely.get_rings(shapely.get_parts(shape)))
    for count in sorted({min(rings, max(most // points, 1)) for points in (6, 12, 24, most)}):
        kept, low, high, fitting = _largest_rings(shape, count), 0.3, 2 * shape.length, None
        for _ in range(_HALVINGS):
            tolerance = (low * high) ** 0.5
            simpler = shapely.simplify(kept, tolerance)
            if _point_count(simpler) <= most:
                fitting, high = simpler, tolerance
            else:
                low = tolerance
        if fitting is not None and fitting.is_valid:
            error = shapely.symmetric_difference(fitting, shape).area
            best, best_error = (fitting, error) if error < best_error else (best, best_error)
    if best is None:
        best = _fewer_corners(_largest_rings(shape, 1).convex_hull, most)
    return shapely.multipolygons(shapely.orient_polygons(shapely.get_parts(best)))


def _fewer_corners(convex: shapely.Polygon, most: int) -> shapely.Polygon:
    points = shapely.get_coordinates(convex)[:-1]
    while len(points) > most:
        before, after = np.roll(points, 1, 0) - points, np.roll(points, -1, 0) - points
        areas = abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0])
        points = np.delete(points, areas.argmin(), 0)
    return shapely.Polygon(points)


def _joined(ring: Points, other: Points) -> Points:
    """One ring that goes out to another along a bridge of no width, round it, and back."""
    start = other[np.lexsort(other.T)[0]]
    near = int(((ring - start) ** 2).sum(1).argmin())
    far = int(((other - ring[near]) ** 2).sum(1).argmin())
    return np.concatenate([ring[: near + 1], other[far:], other[: far + 1], ring[near:]])


def single_ring(shape: shapely.Geometry) -> Points:
    """All parts and holes of a shape as one ring, for formats that have nothing else."""
    rings = [
        shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.get_parts(shape))
    ]
    # Joining neighbours in pairs keeps bridges short, and the time near linear in the rings.
    rings.sort(key=lambda ring: (ring[:, 1].min(), ring[:, 0].min()))
    while len(rings) > 1:
        pairs = [_joined(*pair) for pair in zip(rings[::2], rings[1::2], strict=False)]
        rings = pairs + rings[2 * len(pairs) :]
    return np.asarray(rings[0], np.float64)
