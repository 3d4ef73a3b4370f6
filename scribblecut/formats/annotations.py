"""Labels out, as the text formats of training sets."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from pycocotools import mask as coco

from scribblecut.formats.labelled import Instance, Labelled
from scribblecut.formats.outlines import outlines, single_ring, with_fewer_points


def _as_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _outlined(labelled: Labelled) -> Iterator[tuple[Instance, shapely.MultiPolygon]]:
    if labelled.objects is None:
        shapes = outlines(labelled.labels, labelled.detail.simplify)
        yield from ((instance, shapes[instance.category]) for instance in labelled.instances())
        return
    for instance in labelled.objects:
        if instance.mask.any():
            # With a rim, the mask's outline is not the frame, which is never simplified.
            shape = outlines(np.pad(instance.mask, 1), labelled.detail.simplify)[1]
            corner = np.subtract(instance.corner, 1)
            yield instance, shapely.transform(shape, lambda points, by=corner: points + by)


def _shapes(labelled: Labelled) -> Iterator[tuple[Instance, shapely.MultiPolygon]]:
    most = labelled.detail.max_points
    for instance, shape in _outlined(labelled):
        yield instance, with_fewer_points(shape, most) if most else shape


def _runs(instance: Instance, height: int, width: int) -> dict[str, Any]:
    """COCO's runs go down the image's columns. Only the object's own box is looked at."""
    x, y = np.nonzero(np.diff(np.pad(instance.mask.T, ((0, 0), (1, 1)))))
    places, times = np.unique(
        (x + instance.corner[0]) * height + y + instance.corner[1], return_counts=True
    )
    # A run that ends at a column's foot goes on at the next one's head.
    counts = np.diff(places[times == 1], prepend=0, append=height * width)
    counts = counts if counts[-1] else counts[:-1]
    runs = coco.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
    return {"size": runs["size"], "counts": runs["counts"].decode()}


def _annotation(instance: Instance, segmentation: Any) -> dict[str, Any]:
    rows, columns = (np.flatnonzero(instance.mask.any(axis)) for axis in (1, 0))
    x, y = np.add(instance.corner, (columns[0], rows[0])).tolist()
    box = [x, y, int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1]
    area = int(np.count_nonzero(instance.mask))
    own = {} if instance.id is None else {"id": instance.id}
    described = {"category_id": instance.category, "bbox": box, "area": area, "iscrowd": 0}
    return own | described | {"segmentation": segmentation}


def coco_rle_file(labelled: Labelled) -> bytes:
    """COCO's compressed runs. `iscrowd` is 0, since trainers skip crowds."""
    annotations = [
        _annotation(instance, _runs(instance, *labelled.labels.shape))
        for instance in labelled.instances()
        if instance.mask.any()
    ]
    return _coco_file(labelled, annotations)


def coco_polygons_file(labelled: Labelled) -> bytes:
    """COCO unites its rings, so each part is one, with its holes on bridges."""
    annotations = [
        _annotation(
            instance, [single_ring(part).astype(int).ravel().tolist() for part in shape.geoms]
        )
        for instance, shape in _shapes(labelled)
    ]
    return _coco_file(labelled, annotations)


def _coco_file(labelled: Labelled, annotations: list[dict[str, Any]]) -> bytes:
    height, width = labelled.labels.shape
    names = labelled.label_names
    categories = sorted({annotation["category_id"] for annotation in annotations})
    return _as_json(
        {
            "images": [{"id": 1, "file_name": labelled.name, "width": width, "height": height}],
            "annotations": [{"id": n, "image_id": 1} | a for n, a in enumerate(annotations, 1)],
            "categories": [{"id": id_, "name": names.get(id_, str(id_))} for id_ in categories],
        }
    )


def yolo_file(labelled: Labelled) -> bytes:
    """A line for each object: its class, and one ring in shares of the width and height."""
    size, lines = labelled.labels.shape[::-1], []
    digits = len(str(max(size))) + 4
    for instance, shape in _shapes(labelled):
        numbers = (f"{share:.{digits}f}" for share in (single_ring(shape) / size).ravel())
        lines.append(f"{instance.category} {' '.join(numbers)}\n")
    return "".join(lines).encode()


def geojson_file(labelled: Labelled) -> bytes:
    """GeoJSON in pixels, with y down. Outer rings run anticlockwise in those coordinates."""
    names = labelled.label_names
    features = [
        {
            "type": "Feature",
            "properties": {"label": instance.category}
            | ({"name": names[instance.category]} if instance.category in names else {})
            | ({} if instance.id is None else {"id": instance.id}),
            "geometry": shapely.geometry.mapping(shape),
        }
        for instance, shape in _shapes(labelled)
    ]
    return _as_json({"type": "FeatureCollection", "features": features})
