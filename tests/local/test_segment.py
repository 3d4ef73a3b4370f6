import numpy as np
import pytest
from PIL import Image

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.core import limits
from scribblecut.core.methods import check_memory
from scribblecut.errors import InvalidPromptError, LimitExceededError
from tests.support.pictures import encode, square_on_ground

IMAGE, SQUARE = square_on_ground()


def strokes(ground, square):
    return [Stroke(ground, [(4, 4), (60, 4)], 3), Stroke(square, [(28, 24), (36, 24)], 3)]


def assert_finds_square(result, ground, square):
    np.testing.assert_array_equal(result.labels, np.where(SQUARE, square, ground))
    assert result.label_ids == tuple(sorted((ground, square)))


@pytest.mark.parametrize(
    ("ground", "square", "dtype"), [(200, 3, np.uint8), (0, 255, np.uint8), (7, 65_535, np.uint16)]
)
def test_ids_come_back_as_given(ground, square, dtype):
    result = scribblecut.segment(IMAGE, strokes=strokes(ground, square))
    assert_finds_square(result, ground, square)
    assert result.labels.dtype == dtype
    assert list(result.timings) == ["decode", "image", "costs", "solve"]


def test_every_form_of_an_image_gives_the_same_labels(tmp_path):
    path = tmp_path / "image.png"
    path.write_bytes(encode(IMAGE))
    opaque = np.dstack([IMAGE, np.full(SQUARE.shape, 255, np.uint8)])
    turned = encode(np.rot90(IMAGE), orientation=6)
    expected = scribblecut.segment(IMAGE, strokes=strokes(1, 2))
    for image in (path, str(path), encode(IMAGE), Image.fromarray(IMAGE), opaque, turned):
        result = scribblecut.segment(image, strokes=strokes(1, 2))
        np.testing.assert_array_equal(result.labels, expected.labels)
        assert result.energy == expected.energy


@pytest.mark.parametrize(
    "image", [encode(np.where(SQUARE, 1100, 1000).astype(np.uint16)), IMAGE / 255, SQUARE]
)
def test_deep_and_binary_images_separate(image):
    assert_finds_square(scribblecut.segment(image, strokes=strokes(1, 2)), 1, 2)


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": (16, 8, 48, 40)},
        {"box": (-10, -10, 100, 100)},
        {"strokes": [Stroke(2, [(32, 24)])]},
        {"strokes": [Stroke(1, [(5, 5)], 1), Stroke(2, [(32, 24)], 1)]},
    ],
    ids=["box", "box past the frame", "one click", "one pixel a label"],
)
def test_the_least_prompts_find_the_object(prompts):
    assert_finds_square(scribblecut.segment(IMAGE, **prompts), 1, 2)


def test_background_alone_takes_every_pixel():
    result = scribblecut.segment(IMAGE, strokes=[Stroke(4, [(5, 5)])], background=4)
    assert result.label_ids == (4,)
    assert (result.labels == 4).all()


def test_a_full_map_comes_back_unchanged():
    scribbles = np.random.default_rng(0).choice([3, 7, 200], SQUARE.shape)
    np.testing.assert_array_equal(scribblecut.segment(IMAGE, scribbles).labels, scribbles)


def test_the_sample_keeps_its_marks():
    with Image.open(sample.STROKES) as picture:
        marks = np.asarray(picture)
    labels = scribblecut.segment(sample.IMAGE, sample.STROKES).labels
    np.testing.assert_array_equal(labels[marks > 0], marks[marks > 0])


def test_memory_is_checked_once_the_labels_are_known(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKING_BYTES", SQUARE.size * 500)
    with pytest.raises(LimitExceededError, match="64 labels"):
        scribblecut.segment(IMAGE, np.resize(np.arange(65), SQUARE.shape), method="lellmann")


def test_an_image_alone_is_refused():
    with pytest.raises(InvalidPromptError, match="no prompt"):
        scribblecut.segment(IMAGE)


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, np.int32(2**30)), (1.0, 1e10), (1e-60, 0.0), (1e200, 0.0)]
)
def test_wide_types_keep_differences_that_float32_would_lose(scale, shift):
    image = IMAGE.astype(np.int32) * scale + shift
    assert_finds_square(scribblecut.segment(image, strokes=strokes(1, 2)), 1, 2)


def test_a_method_that_cannot_fit_a_job_names_those_that_can():
    check_memory("auto", 12_250, 8_164, 64)
    with pytest.raises(LimitExceededError, match="Use the method auto or lellmann or"):
        check_memory("alpha-expansion", 12_250, 8_164, 2)


def test_a_thin_image_is_refused_by_the_memory_that_its_padding_needs():
    with pytest.raises(LimitExceededError, match="GiB for 1 x 50000000 pixels"):
        check_memory("lellmann", 1, 50_000_000, 2)
