"""What users have reported against other segmenters. Complaints about files are in formats/."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

import scribblecut
from scribblecut import Stroke, errors, sample
from scribblecut.core.methods import BUILT_IN
from scribblecut.engine.cache import CACHE
from tests.support.pictures import encode, png_chunk, square_on_ground

IMAGE, SQUARE = square_on_ground()
DOTS = [Stroke(3, [(5, 5)], 1), Stroke(200, [(32, 24)], 1)]
each_method = pytest.mark.parametrize("method", BUILT_IN)


@each_method
@pytest.mark.parametrize(
    "prompts",
    [
        {"strokes": DOTS},
        {"strokes": [Stroke(200, [(32, 24)])], "background": 3},
        {"box": (0, 0, 64, 48), "box_label": 200, "background": 3},
        {"box": (-9, -9, 99, 99), "box_label": 200, "background": 3},
    ],
    ids=["one pixel a label", "no background", "a box of the frame", "a box past it"],
)
def test_the_least_prompts_give_the_object_in_the_callers_ids(method, prompts):
    labels = scribblecut.segment(IMAGE, **prompts, method=method).labels
    assert (labels == np.where(SQUARE, 200, 3)).mean() > 0.98


@each_method
def test_no_seeds_is_an_error_and_all_seeds_come_back(method):
    with pytest.raises(errors.InvalidPromptError, match="mark no pixel"):
        scribblecut.segment(IMAGE, 0 * SQUARE, method=method)
    full = np.random.default_rng(0).choice([3, 7, 200], SQUARE.shape)
    np.testing.assert_array_equal(scribblecut.segment(IMAGE, full, method=method).labels, full)


@each_method
def test_twenty_repeats_in_two_processes_give_the_same_bytes(client, method):
    noise, seen = np.random.default_rng(0).integers(0, 256, IMAGE.shape, np.uint8), set()
    for segment in (scribblecut.segment, client.segment) * 10:
        CACHE.clear()
        seen.add(segment(noise, box=(9, 9, 50, 40), method=method, device="cpu").labels.tobytes())
    assert len(seen) == 1


@pytest.mark.parametrize("method", ["lellmann", "chambolle"])
@pytest.mark.parametrize("smoothness", [0, 100_000])
@pytest.mark.parametrize("edge_sensitivity", [0, 1000])
def test_extreme_weights_give_shares_that_sum_to_one(method, smoothness, edge_sensitivity):
    weights = {"smoothness": smoothness, "edge_sensitivity": edge_sensitivity}
    result = scribblecut.segment(IMAGE, strokes=DOTS, method=method, soft_labels=True, **weights)
    assert 0 <= result.soft_labels.min() <= result.soft_labels.max() <= 1
    np.testing.assert_allclose(result.soft_labels.sum(2), 1, atol=1e-3)
    assert (result.stop_reason == "converged") == (result.gap <= 0.02)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, 1e30])
def test_a_weight_that_would_break_a_graph_is_refused(weight):
    with pytest.raises(errors.InvalidParameterError, match="smoothness"):
        scribblecut.segment(IMAGE, strokes=DOTS, method="alpha-expansion", smoothness=weight)


def test_fifty_megapixels_finish_or_are_refused_first_and_a_small_box_is_solved_alone(client):
    frame = np.zeros((6000, 8400), np.uint8)
    frame[3000:3020, 4000:4030] = 200
    file, box = encode(frame), (3990, 2990, 4040, 3030)
    np.testing.assert_array_equal(client.segment(file, box=box).labels == 2, frame > 0)
    with pytest.raises(errors.LimitExceededError, match="Use the method auto"):
        client.segment(file, box=box, method="alpha-expansion")


@pytest.mark.filterwarnings("ignore")
def test_257_megapixels_are_refused_from_the_header():
    size = (16_040).to_bytes(4, "big") * 2
    header = (
        b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", size + b"\x08\0\0\0\0") + png_chunk(b"IDAT", b"")
    )
    with pytest.raises(errors.LimitExceededError, match="120,000,000"):
        scribblecut.segment(header, box=(0, 0, 9, 9))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_five_labels_give_five_masks_that_cover_the_image_once():
    clicks = [Stroke(n, [(100 * n, 70 * n)]) for n in range(1, 6)]
    coco = json.loads(scribblecut.export(scribblecut.segment(sample.IMAGE, strokes=clicks), "coco"))
    masks = coco_mask.decode([annotation["segmentation"] for annotation in coco["annotations"]])
    assert masks.shape[2] == 5
    assert (masks.sum(2) == 1).all()
