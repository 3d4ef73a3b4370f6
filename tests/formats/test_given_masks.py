"""Masks and polygons in, as people save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

import scribblecut
from scribblecut import sample
from scribblecut.errors import InvalidPromptError
from tests.support.pictures import encode, overlap

y, x = np.indices((120, 160))
DISC = np.hypot(y - 60, x - 90) < 40
WHITE = DISC * np.uint8(255)
THREE = WHITE | ((x < 30) & (y < 30)) * np.uint8(128)


def kept(**prompts):
    return scribblecut.segment(np.zeros(DISC.shape), keep=True, **prompts)


def once_a_jpeg(pixels, quality=75):
    return cv2.imdecode(np.frombuffer(encode(pixels, "JPEG", quality=quality), np.uint8), -1)


def in_palette(indices, *colours):
    picture = Image.fromarray(np.uint8(indices))
    picture.putpalette(np.uint8(colours).tobytes())
    return picture


EXACT = {
    "bool": (DISC, 1),
    "float": (np.float32(DISC), 1),
    "a channel of int64": (DISC[..., None] * 300, 300),
    "columns first": (np.asfortranarray(WHITE), 255),
    "1 bit": (encode(DISC), 1),
    "1 bit TIFF": (encode(DISC, "TIFF", compression="group4"), 1),
    "white": (encode(WHITE), 255),
    "16 bits": (encode(DISC * np.uint16(65_535)), 65_535),
    "turned": (encode(np.rot90(WHITE), orientation=6), 255),
    "RGB": (np.dstack([WHITE] * 3), 255),
    "green on black": (encode(np.dstack([0 * WHITE, WHITE, 0 * WHITE])), 2),
    "black on transparency": (encode(np.dstack([0 * WHITE] * 3 + [WHITE])), 255),
    "a palette of ids": (in_palette(DISC * 2, (0, 0, 0), (9, 9, 9), (128, 0, 0)), 2),
    "a palette with no colours": (in_palette(DISC, (0, 0, 0), (0, 0, 0)), 1),
    "a palette with white first": (in_palette(~DISC, (255, 255, 255), (0, 0, 0)), 255),
    "a palette with red first": (in_palette(~DISC, (255, 0, 0), (0, 0, 0)), 1),
}
SOFT = {
    "blurred a little": cv2.GaussianBlur(WHITE, (0, 0), 0.5),
    "blurred a lot": cv2.GaussianBlur(WHITE, (0, 0), 5),
    "enlarged": np.asarray(Image.fromarray(WHITE[::2, ::2]).resize((160, 120), Image.LANCZOS)),
    "reduced": Image.fromarray(np.roll(WHITE.repeat(2, 0).repeat(2, 1), 1, 1)).reduce(2),
    "packed": Image.fromarray(cv2.GaussianBlur(WHITE, (0, 0), 1)).convert("RGB").quantize(),
    **{f"once a JPEG of {quality}": once_a_jpeg(WHITE, quality) for quality in (30, 75, 95)},
}


@pytest.mark.parametrize(("mask", "label"), EXACT.values(), ids=EXACT)
def test_a_mask_in_any_form_gives_its_object(mask, label):
    result = kept(mask=mask)
    np.testing.assert_array_equal(result.labels, DISC * label)
    assert (result.background, list(result.objects)) == (0, [label])


@pytest.mark.parametrize("mask", SOFT.values(), ids=SOFT)
def test_one_soft_object_is_cut_at_half_its_height(mask):
    result = kept(mask=mask)
    assert (result.background, len(result.objects)) == (0, 1)
    assert overlap(result.labels > 0, DISC) > 0.95


@pytest.mark.parametrize(
    "ids",
    [
        THREE,
        np.uint8(y // 8 * 16 + x // 10 + 16),
        (y // 4 * 40 + x // 4) * ((y % 4 < 2) & (x % 4 < 2)),
        y * (y % 6 == 0),
        np.where(cv2.morphologyEx(WHITE, cv2.MORPH_GRADIENT, np.ones((3, 3))), 255, DISC * 15),
    ],
    ids=["greys", "ids up to 255", "dots", "lines", "an outline of 255"],
)
def test_many_small_or_thin_objects_are_not_taken_for_smears(ids):
    np.testing.assert_array_equal(kept(mask=ids).labels, ids)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (cv2.GaussianBlur(THREE, (0, 0), 1), "smoothed"),
        (once_a_jpeg(THREE), "JPEG"),
        (Image.open(sample.IMAGE).resize((160, 120)), "not flat areas"),
        (Image.open(sample.IMAGE).resize((160, 120)).convert("L"), "photograph"),
        (Image.open(sample.IMAGE).resize((160, 120)).quantize(), "photograph"),
    ],
)
def test_a_mask_whose_labels_cannot_be_told_is_refused(mask, cause):
    with pytest.raises(InvalidPromptError, match=f"mask: .*{cause}"):
        kept(mask=mask)


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def within(low, high):
    return (np.minimum(x, y) >= low) & (np.maximum(x, y) < high)


@pytest.mark.parametrize(
    ("rings", "expected"),
    [
        ([np.ravel(square(10, 50))], within(10, 50)),
        ([np.int32(square(10, 50))[::-1, None]], within(10, 50)),
        ([[*square(10, 50), (10, 10)]], within(10, 50)),
        ([square(-30, 50), square(500, 600)], within(0, 50)),
        ([square(10, 50), square(40, 70)], within(10, 50) | within(40, 70)),
        ([square(20, 40), square(10, 50)], within(10, 50) & ~within(20, 40)),
    ],
    ids=["flat", "OpenCV's", "closed", "past the image", "overlapping", "a hole"],
)
def test_rings_are_filled(rings, expected):
    np.testing.assert_array_equal(kept(polygons={2: rings}).labels == 2, expected)


@pytest.mark.parametrize(
    "ring", [[(5, 5)] * 3, [(5, 5), (5, 9), (5, 30)], [(-50, 9), (9, -50), (-50, -50)]]
)
def test_a_polygon_that_holds_no_pixel_is_refused(ring):
    with pytest.raises(InvalidPromptError, match=r"polygons\[2\] holds no pixel"):
        kept(polygons={2: [ring]})
