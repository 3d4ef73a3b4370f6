"""Labels as a file in any mask format."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from scribblecut.core.detail import Detail
from scribblecut.core.result import Result
from scribblecut.formats.arrays import label_pixels
from scribblecut.formats.images import read_image
from scribblecut.formats.labelled import Labelled
from scribblecut.formats.mask_formats import FORMATS, check_formats
from scribblecut.formats.sources import Source, load_image


def export(
    labels: Result | ArrayLike,
    format: str = "png",
    *,
    image: Source | None = None,
    background: int | None = None,
    simplify: float = 0,
    max_points: int | None = None,
    min_area: float = 0,
    name: str | None = None,
    label_names: Mapping[int, str] | None = None,
) -> bytes:
    """The bytes of a file that holds a result, or any H x W array of label ids.

    Args:
        format: `png`, `coco`, `coco-polygons`, `yolo`, `geojson`, `cutout` or `overlay`.
        image: As for `segment`. `cutout` and `overlay` need it.
        background: The label that is no object. By default the result's own, if it has one.
        simplify: Polygons lose corners that matter less than a square of this side, in pixels.
        max_points: Each object's polygons keep at most this many points in all, 3 or more.
        min_area: Parts of fewer pixels are dropped, and holes of fewer are filled.
        name: The image's `file_name` in COCO. By default that of `image`, if it is a path.
        label_names: Names for COCO's categories and GeoJSON's features, by id.
    """
    check_formats([format])
    detail = Detail(simplify, 0 if max_points is None else max_points, min_area)
    if isinstance(labels, Result):
        background = labels.background if background is None else background
        labels = labels.labels
    if name is None:
        name = Path(image).name if isinstance(image, str | os.PathLike) else ""
    shown = image if FORMATS[format].shows_image else None
    pixels = None if shown is None else read_image(load_image(shown))
    ids = label_pixels(np.asarray(labels), 0)[0]
    ids = np.ascontiguousarray(ids, np.min_scalar_type(ids.max()))
    labelled = Labelled(ids, background, pixels, None, detail, name, label_names or {})
    return FORMATS[format].write(labelled)
