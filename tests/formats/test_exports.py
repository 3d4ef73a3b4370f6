"""Each mask format, read back by its ecosystem's reader."""

import io
import json

import numpy as np
import pytest
import shapely
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from scipy import ndimage

import scribblecut
from scribblecut import export, wire
from scribblecut.core.detail import Detail
from scribblecut.errors import InvalidParameterError
from scribblecut.formats.labelled import Instance, Labelled
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.formats.requests import build_request
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.pictures import square_on_ground

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def blobs(seed, smoothness, shape=(37, 53)):
    noise = np.random.default_rng(seed).random((3, *shape))
    return np.uint16([0, 7, 300])[
        ndimage.gaussian_filter(noise, (0, smoothness, smoothness)).argmax(0)
    ]


y, x = np.indices((21, 30))
MAPS = {
    **{f"blobs {seed}": blobs(seed, smoothness) for seed, smoothness in enumerate((0, 0.5, 1, 3))},
    "rings in rings": np.uint8(np.maximum(abs(y - 10), abs(x - 15)) // 2 % 2 * 7),
    "a chessboard": np.uint8((x + y) % 2 * 7),
    "one pixel": np.uint8([[7]]),
    "a long strip": np.uint8(np.arange(40_000)[None] % 9973 > 5) * np.uint8(7),
}
each_map = pytest.mark.parametrize("labels", MAPS.values(), ids=MAPS)


def assert_same(masks, labels):
    assert sorted(masks) == np.unique(labels[labels > 0]).tolist()
    for label, mask in masks.items():
        np.testing.assert_array_equal(mask > 0, labels == label)


@each_map
@pytest.mark.parametrize("format", ["coco", "coco-polygons"])
def test_coco_comes_back_exactly(labels, format, tmp_path):
    (tmp_path / "coco.json").write_bytes(export(labels, format, background=0, name="a.jpg"))
    coco = COCO(tmp_path / "coco.json")
    assert_same({a["category_id"]: coco.annToMask(a) for a in coco.anns.values()}, labels)
    assert coco.imgs[1]["file_name"] == "a.jpg"
    for annotation in coco.anns.values():
        runs = coco.annToRLE(annotation)
        assert annotation["bbox"] == coco_mask.toBbox(runs).tolist()
        assert (annotation["area"], annotation["iscrowd"]) == (coco_mask.area(runs), 0)


@each_map
def test_yolo_comes_back_exactly_with_one_line_for_each_object(labels):
    masks = {}
    for line in export(labels, "yolo", background=0).decode().splitlines():
        category, *shares = line.split()
        ring = np.float64(shares).reshape(-1, 2)
        assert 0 <= ring.min() <= ring.max() <= 1
        runs = coco_mask.frPyObjects([(ring * labels.shape[::-1]).ravel().tolist()], *labels.shape)
        masks[int(category)] = coco_mask.decode(runs)[..., 0]
    assert_same(masks, labels)


def shapes_in(labels, **options):
    features = json.loads(export(labels, "geojson", **options))["features"]
    return {f["properties"]["label"]: shapely.geometry.shape(f["geometry"]) for f in features}


@each_map
def test_geojson_comes_back_exactly_as_valid_polygons(labels):
    shapes, (y, x) = shapes_in(labels, background=0), np.indices(labels.shape) + 0.5
    assert_same(
        {label: shapely.contains_xy(shape, x, y) for label, shape in shapes.items()}, labels
    )
    for label, shape in shapes.items():
        assert (shape.is_valid, shape.area) == (True, (labels == label).sum())
        assert all(
            part.exterior.is_ccw and not any(h.is_ccw for h in part.interiors)
            for part in shape.geoms
        )


def test_simplified_neighbours_have_fewer_corners_and_no_gap_or_overlap():
    labels = blobs(0, 6, (120, 160))
    exact, simple = (list(shapes_in(labels, simplify=pixels).values()) for pixels in (0, 2))
    assert shapely.get_num_coordinates(simple).sum() < shapely.get_num_coordinates(exact).sum() / 2
    assert (
        shapely.union_all(simple).area == pytest.approx(labels.size) == shapely.area(simple).sum()
    )
    assert shapely.area(shapely.symmetric_difference(exact, simple)).sum() < 0.08 * labels.size


@each_map
def test_a_png_comes_back_exactly(labels):
    np.testing.assert_array_equal(Image.open(io.BytesIO(export(labels))), labels)


def point_counts(labels, format, **options):
    file = export(labels, format, background=0, **options)
    if format == "yolo":
        return [len(line.split()) // 2 for line in file.splitlines()]
    if format == "coco-polygons":
        return [sum(map(len, a["segmentation"])) // 2 for a in json.loads(file)["annotations"]]
    shapes = list(shapes_in(labels, background=0, **options).values())
    assert all(shape.is_valid and shape.area for shape in shapes)
    return [sum(len(r.coords) - 1 for r in shapely.get_rings(list(s.geoms))) for s in shapes]


@each_map
@pytest.mark.parametrize("format", ["coco-polygons", "yolo", "geojson"])
@pytest.mark.parametrize(("most", "simplify"), [(3, 0), (8, 2), (40, 0)])
def test_every_object_stays_with_no_more_than_max_points(labels, format, most, simplify):
    counts = point_counts(labels, format, max_points=most, simplify=simplify)
    assert len(counts) == len(np.unique(labels[labels > 0]))
    assert 3 <= min(counts) <= max(counts) <= most


def test_forty_points_keep_a_rings_shape_and_its_hole():
    distance = np.hypot(*np.indices((200, 200)) - 100)
    labels = np.uint8((distance > 40) & (distance < 90))
    exact, few = (shapes_in(labels, background=0, max_points=most)[1] for most in (None, 40))
    assert shapely.symmetric_difference(exact, few).area < 0.06 * exact.area


def specked():
    """A clean map of 16-bit ids, and the same with specks and holes of under 5 pixels."""
    clean = np.zeros((40, 60), np.uint16)
    clean[5:25, 5:25], clean[5:25, 25:50], clean[30, 10:15] = 7, 65_535, 300
    dirty = clean.copy()
    dirty[10:12, 10:12], dirty[12, 40], dirty[35:37, 50:52], dirty[0, 0] = 0, 7, 7, 900
    return clean, dirty


@pytest.mark.parametrize("format", FORMATS)
def test_min_area_drops_specks_and_fills_holes_in_every_format(format):
    clean, dirty = specked()
    options = {"background": 0, "image": np.full((40, 60), 99, np.uint8)}
    expected = export(clean, format, **options)
    assert export(dirty, format, min_area=5, **options) == expected
    assert export(dirty, format, min_area=4, **options) != expected


def test_min_area_cleans_each_of_a_detection_sets_objects_alone():
    clean, dirty = specked()

    def file(labels, **detail):
        objects = [Instance(1, labels[:39, :55] == id_, (2, 1)) for id_ in (7, 65_535, 900)]
        return FORMATS["coco"].write(Labelled(labels, 0, objects=objects, detail=Detail(**detail)))

    assert file(dirty, min_area=5) == file(clean) != file(dirty)


def test_a_cutout_and_an_overlay_tell_16_bit_ids_from_their_low_bytes():
    labels, image = np.uint16([[0] * 16 + [256] * 16] * 16), np.full((16, 32), 99, np.uint8)
    cutout, overlay = (
        np.asarray(Image.open(io.BytesIO(export(labels, format, image=image, background=0))))
        for format in ("cutout", "overlay")
    )
    np.testing.assert_array_equal(cutout[..., 3] > 0, labels > 0)
    assert np.ptp(overlay[8, 2]) < 9 < np.ptp(overlay[8, 29])


@each_map
def test_exported_polygons_come_back_exactly_as_prompts(labels):
    image = np.zeros(labels.shape, np.uint8)
    coco = json.loads(export(labels, "coco-polygons", background=0))["annotations"]
    with_holes = {
        label: [ring.coords for ring in shapely.get_rings(list(shape.geoms))]
        for label, shape in shapes_in(labels, background=0).items()
    }
    for polygons in ({a["category_id"]: a["segmentation"] for a in coco}, with_holes):
        result = scribblecut.segment(image, polygons=polygons, keep=True, background=0)
        np.testing.assert_array_equal(result.labels, labels)


def test_a_result_knows_its_background_and_a_cutout_keeps_nothing_of_it():
    image, square = square_on_ground()
    result = scribblecut.segment(image, box=(16, 8, 48, 40), box_label=1, background=9)
    assert [a["category_id"] for a in json.loads(export(result, "coco"))["annotations"]] == [1]
    cutout = np.asarray(Image.open(io.BytesIO(export(result, "cutout", image=image))))
    np.testing.assert_array_equal(cutout, np.dstack([image, square * 255]) * square[..., None])


def test_grpc_returns_the_librarys_files(client):
    image, _ = square_on_ground()
    request = wire.encode_request(build_request(image, box=(16, 8, 48, 40)))
    request.exports.CopyFrom(pb.Exports(formats=FORMATS, simplify_pixels=1))
    files = client._calls._connection.stub.Segment(request).files
    result = scribblecut.segment(image, box=(16, 8, 48, 40), device="cpu")
    assert {f.format: f.data for f in files} == {
        n: export(result, n, image=image, simplify=1) for n in FORMATS
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "voc"}, "choose from png"),
        ({"format": "overlay"}, "image"),
        ({"simplify": -1}, "simplify"),
        ({"max_points": 2}, "max_points is 2; give a whole number from 3"),
        ({"max_points": 4.5}, "max_points is 4.5"),
        ({"min_area": np.nan}, "min_area is nan"),
    ],
)
def test_what_cannot_be_written_is_named(options, words):
    with pytest.raises(InvalidParameterError, match=words):
        export(MAPS["one pixel"], **options)
