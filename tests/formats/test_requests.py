import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from scribblecut import Stroke
from scribblecut.core import limits
from scribblecut.errors import (
    InvalidImageError,
    InvalidParameterError,
    InvalidPromptError,
    LimitExceededError,
)
from scribblecut.formats.requests import build_request, check_request
from tests.support.pictures import encode, png_header

IMAGE = np.zeros((20, 30, 3), np.uint8)
BOX = (2, 2, 10, 10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "no prompt"),
        ({"scribbles": np.ones((10, 30), int)}, "30 x 10 pixels but the image is 30 x 20"),
        ({"scribbles": encode(IMAGE, orientation=6)}, "20 x 30 .* EXIF"),
        ({"scribbles": b"text"}, "scribbles: .* not an image"),
        ({"scribbles": np.ones((20, 30, 3))}, "shape"),
        ({"scribbles": IMAGE[..., 0], "unmarked": 0.5}, "unmarked is 0.5"),
        ({"scribbles": encode(IMAGE), "unmarked": -1}, "unmarked is -1"),
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"box": "1234"}, "four numbers"),
        ({"box": (0, 0, np.nan, 5)}, "four numbers"),
        ({"box": (10, 10, 5, 5)}, "not a width and a height"),
        ({"box": (30, 0, 40, 5)}, "outside the 30 x 20 image"),
        ({"box": BOX, "box_label": 70_000}, "box_label is 70000"),
        ({"box": BOX, "background": 2}, "both 2"),
        ({"boxes": [BOX]}, r"give a dict by label"),
        ({"boxes": {"2": BOX}}, "a label of boxes is '2'"),
        ({"boxes": {2: BOX, 3: (9, 9, 2, 2)}}, r"boxes\[3\] .* not a width and a height"),
        ({"boxes": {2: BOX, 3: (30, 0, 40, 5)}}, "outside the 30 x 20 image"),
        ({"boxes": {2: BOX}, "box": BOX}, "both have label 2"),
        ({"boxes": {2: BOX}, "background": 2}, "2 is the background"),
        ({"boxes": {}, "polygons": {}}, "no prompt"),
        ({"box": BOX, "keep": True}, "keep is for a mask or polygons"),
        ({"mask": np.ones((10, 30), bool)}, "mask is 30 x 10 pixels but the image is 30 x 20"),
        ({"mask": np.ones((1, 20, 30), bool)}, r"mask has shape \(1, 20, 30\)"),
        ({"mask": np.full((20, 30), 0.7)}, "probabilities"),
        ({"mask": encode(IMAGE, "JPEG")}, "mask: .* lossy JPEG"),
        ({"mask": "lost.png"}, "mask: cannot read 'lost.png'"),
        ({"polygons": {2: [(1, 1), (9, 1), (9, 9)]}}, "a list of rings"),
        ({"polygons": {2: [[(1, 1), (9, 9)]]}}, "three or more points"),
        ({"polygons": {2: [[1, 1, 9, 1, 9, 9, 1]]}}, "three or more points"),
        ({"polygons": {2: [[1, 1, 9, 1, 9, np.nan]]}}, "three or more points"),
        ({"polygons": {2: [[1, 1, 9, 1, 9, 10**400]]}}, "three or more points"),
        ({"polygons": {2: []}}, "a list of rings"),
        ({"polygons": {2: [[31, 1, 39, 1, 39, 9]]}}, r"polygons\[2\] lies outside"),
        ({"polygons": {2: [[0.1, 0.1, 0.9, 0.1, 0.5, 0.9]]}}, "not shares of the image"),
        ({"strokes": [(1, [(2, 3)])]}, "Stroke"),
        ({"strokes": [Stroke(1, [(5, 28)])]}, r"strokes\[0\].*outside"),
    ],
)
def test_a_bad_prompt_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InvalidPromptError, match=cause):
        build_request(IMAGE, **arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1, [(1, 1)]), "label is -1"),
        (("cat", [(1, 1)]), "label is 'cat'"),
        ((1, []), "points"),
        ((1, (4, 5)), "points"),
        ((1, [(1, np.inf)]), "points"),
        ((1, [(1, 2, 3)]), "points"),
        ((1, [(1, 1)], 0), "diameter is 0"),
        ((1, [(1, 1)], np.nan), "diameter is nan"),
        ((1, [(1, 1)], 1e9), "diameter"),
    ],
)
def test_a_bad_stroke_cannot_be_made(arguments, cause):
    with pytest.raises(InvalidPromptError, match=cause):
        Stroke(*arguments)


def test_numpy_prompts_become_plain_values():
    assert Stroke(np.uint8(3), np.array([[1, 2]]), np.float32(5)) == Stroke(3, [(1.0, 2.0)], 5)
    assert build_request(IMAGE, box=np.array([1.5, 2, 8.2, 9])).prompts.box == (1, 2, 9, 9)
    boxes = dict(enumerate(np.float32([[1.5, 2, 8.2, 9]]))) | {np.uint16(300): np.uint8(BOX)}
    assert build_request(IMAGE, boxes=boxes).prompts.boxes == {0: (1, 2, 9, 9), 300: BOX}


@pytest.mark.parametrize(
    "prompts",
    [{"boxes": {2: BOX, 3: BOX}}, {"mask": IMAGE[..., 0]}, {"polygons": {2: [[1, 1, 9, 1, 9, 9]]}}],
)
def test_a_papers_method_refuses_objects_by_name(prompts):
    with pytest.raises(
        InvalidParameterError, match=r"lellmann takes no mask.* use auto or learned"
    ):
        build_request(IMAGE, method="lellmann", **prompts)


@pytest.mark.parametrize(
    ("strokes", "cause"),
    [
        ([Stroke(label, [(1, 1)]) for label in range(65)], "65 labels; the limit is 64"),
        ([Stroke(1, [(1, 1)])] * (limits.MAX_STROKES + 1), "10,001 strokes"),
        ([Stroke(1, [(1, 1)] * 1000)] * 201, "201,000 stroke points"),
        ([Stroke(1, [(1, 1)] * 3000, 2000)], "swept"),
    ],
)
def test_too_many_strokes_are_refused(strokes, cause):
    with pytest.raises(LimitExceededError, match=cause):
        build_request(IMAGE, strokes=strokes, method="lellmann")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    before = Image.MAX_IMAGE_PIXELS
    with pytest.raises(LimitExceededError, match="limit is 120,000,000 pixels"):
        build_request(png_header(side, side), box=BOX)
    assert before == Image.MAX_IMAGE_PIXELS


def test_checking_decodes_nothing():
    data = png_header(3000, 2000)
    assert build_request(data, data).image == data


def test_only_the_parameters_given_are_carried():
    assert build_request(IMAGE, box=BOX, confidence=True).parameters == {"confidence": True}
    with pytest.raises(InvalidParameterError, match="did you mean confidence"):
        build_request(IMAGE, box=BOX, confidense=True)
    with pytest.raises(InvalidParameterError, match="smoothness is for the method lellmann or"):
        build_request(IMAGE, box=BOX, smoothness=5)


def test_a_request_made_directly_is_checked_too():
    request = build_request(IMAGE, box=BOX)
    with pytest.raises(InvalidImageError, match="int64"):
        check_request(replace(request, image=IMAGE.astype(np.int64)))
    with pytest.raises(InvalidPromptError, match="empty"):
        replace(request.prompts, box=(0, 0, 0, 0))


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("scribblecut", {"numpy", "PIL", "grpc"}),
        ("scribblecut.formats.requests", {"cv2", "numba", "scipy", "grpc"}),
        ("scribblecut.cli", {"numpy", "PIL", "grpc", "celery", "redis"}),
    ],
)
def test_importing_loads_nothing_heavy(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unwanted.intersection(loaded)
