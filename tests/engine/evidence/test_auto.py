"""What the default method must make of sparse prompts, and its parts against plain references."""

import cv2
import numpy as np
import pytest

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.engine.evidence.auto.looks import cells_at
from scribblecut.engine.evidence.auto.opinion import NEVER, Opinion
from scribblecut.engine.evidence.auto.partition import _halved_marks
from scribblecut.errors import InvalidPromptError
from tests.support.pictures import overlap


@pytest.mark.parametrize("shape", [(3, 4), (50, 70), (200, 300)])
def test_no_mark_is_lost_at_another_size(shape):
    for y, x in np.random.default_rng(0).integers(0, (50, 70), (40, 2)):
        cells = cells_at(np.array([y]), np.array([x]), (5, 9, 75, 59), shape)
        assert cells[int((y + 0.5) * shape[0] / 50), int((x + 0.5) * shape[1] / 70)]
        assert cells.sum() <= 25


def test_an_opinion_is_read_on_another_grid_at_the_same_places():
    """Its logits are each cell's own x, in pixels."""
    opinion = Opinion(1, (100, 40, 300, 90), np.tile(np.float32(105 + 10 * np.arange(20)), (8, 1)))
    np.testing.assert_allclose(opinion.on((150, 50, 154, 51))[0], 150.5 + np.arange(4), atol=0.2)
    np.testing.assert_allclose(opinion.on((220, 40, 380, 90), (1, 4))[0], [240, 280, NEVER, NEVER])


@pytest.mark.parametrize("shape", [(1, 1), (7, 10), (8, 9)])
def test_halving_keeps_a_mark_unless_another_shares_its_pixel(shape):
    marks = np.random.default_rng(0).choice(np.uint8([0, 0, 0, 0, 1, 255]), shape)
    for (y, x), mark in np.ndenumerate(_halved_marks(marks)):
        children = set(marks[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].flat) - {0}
        assert mark == (children.pop() if len(children) == 1 else 0)


def discs(height, width, radius):
    """Look-alikes in rows on a dark ground, their numbers, and their centres."""
    rng, numbers = np.random.default_rng(0), np.zeros((height, width), np.uint16)
    places = range(2 * radius, 2000, 3 * radius)
    centres = [(x, y) for y in places for x in places if x + radius < width and y + radius < height]
    for number, centre in enumerate(centres, 1):
        cv2.circle(numbers, centre, radius, number, -1)
    image = np.uint8(60 + 110 * (numbers > 0)) + rng.integers(0, 25, numbers.shape, np.uint8)
    return image, numbers, centres


@pytest.mark.parametrize(("height", "width", "radius"), [(300, 380, 22), (1500, 2000, 14)])
def test_one_click_takes_one_of_many_look_alikes(height, width, radius):
    image, numbers, centres = discs(height, width, radius)
    for centre in centres[:: len(centres) // 4]:
        found = scribblecut.segment(image, strokes=[Stroke(2, [centre])]).labels == 2
        assert overlap(found, numbers == numbers[centre[::-1]]) > 0.93


def test_a_click_on_each_of_three_look_alikes_takes_those_and_a_negative_click_one_away():
    image, numbers, centres = discs(300, 380, 22)
    session = scribblecut.Session(image, background=1)
    for centre in (centres[0], centres[1], centres[12]):
        result = session.add(strokes=[Stroke(2, [centre])])
    assert overlap(result.labels == 2, np.isin(numbers, (1, 2, 13))) > 0.93
    result = session.add(strokes=[Stroke(1, [centres[1]])])
    assert overlap(result.labels == 2, np.isin(numbers, (1, 13))) > 0.93


def test_clicks_of_one_label_take_each_thing_however_far_apart_the_others_lie():
    image, numbers, centres = discs(1500, 2000, 22)
    session, chosen = scribblecut.Session(image), [0, len(centres) - 1, 1, 31, 300, 2]
    for index in chosen:
        result = session.add(strokes=[Stroke(2, [centres[index]])])
    assert overlap(result.labels == 2, np.isin(numbers, np.add(chosen, 1))) > 0.93


@pytest.mark.parametrize("x", [260, 310, 350, 370])
def test_a_negative_click_anywhere_on_a_part_takes_all_of_it_away(x):
    which = np.zeros((400, 400), np.uint8)
    which[170:231, 220:381] = 2
    cv2.circle(which, (150, 200), 90, 1, -1)
    image = np.uint8([(50, 70, 110), (200, 170, 60), (60, 200, 90)])[which]
    session = scribblecut.Session(image + np.random.default_rng(0).integers(0, 12, image.shape))
    session.add(mask=which > 0, keep=True)
    assert overlap(session.add(strokes=[Stroke(0, [(x, 200)])]).labels == 1, which == 1) > 0.98


def test_a_click_that_grazes_a_finished_object_or_lies_on_it_does_not_swallow_it():
    left, right = (cv2.circle(np.zeros((200, 400)), (x, 100), 52, 1, -1) > 0 for x in (150, 250))
    session = scribblecut.Session(np.uint8(40 + 160 * (left | right)))
    session.add(mask=np.uint8(left) * 2, keep=True)
    labels = session.add(strokes=[Stroke(3, [(204, 100)])]).labels
    assert min(overlap(labels == 2, left), overlap(labels == 3, right)) > 0.95
    assert session.add(strokes=[Stroke(4, [(120, 100)])]).objects[2].area > 0.3 * left.sum()


def test_an_object_in_front_of_another_is_the_same_with_both_boxes_as_with_its_own():
    cup, saucer = (170, 15, 412, 305), (75, 70, 482, 392)
    both = scribblecut.segment(sample.IMAGE, boxes={2: cup, 3: saucer}).labels
    assert overlap(both == 2, scribblecut.segment(sample.IMAGE, box=cup).labels == 2) > 0.9


def test_kept_objects_outlast_a_larger_one_around_them_and_a_later_box():
    session = scribblecut.Session(sample.IMAGE)
    session.add(sample.STROKES)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    rings = {label: [np.add((350, 290), half * corners)] for label, half in ((8, 10), (9, 30))}
    kept = session.add(polygons=rings, keep=True).objects
    later = session.add(boxes={10: (75, 70, 482, 392)}).objects
    assert 400 <= kept[8].area < kept[9].area
    assert (later[8], later[9]) == (kept[8], kept[9])


def test_a_mask_keeps_limbs_that_are_too_thin_for_the_network():
    legs = cv2.line(np.zeros((2500, 2500), np.uint8), (200, 300), (2300, 2200), 1, 3)
    body = cv2.circle(np.zeros_like(legs), (1250, 1250), 400, 1, -1)
    labels = scribblecut.segment(40 + 160 * (body | legs), mask=body | legs).labels
    assert labels[legs > body].mean() > 0.95


def test_marks_all_over_a_scene_give_what_they_give_at_once():
    rng = np.random.default_rng(0)
    marks = np.uint8(rng.integers(1, 9, (400, 600)) * (rng.random((400, 600)) < 0.01))
    first = np.where(marks < 3, marks, 0)
    session = scribblecut.Session(sample.IMAGE)
    session.add(first)
    expected = scribblecut.segment(sample.IMAGE, marks).labels
    np.testing.assert_array_equal(session.add(marks).labels, expected)


def test_the_zeros_around_one_object_are_no_object_whatever_the_background():
    image, numbers, _ = discs(300, 380, 40)
    mask = np.uint8(numbers == 2)
    assert list(scribblecut.segment(image, mask=255 * mask, background=1).objects) == [255]
    with pytest.raises(InvalidPromptError, match="zeros would be the object"):
        scribblecut.segment(image, mask=mask, background=1)


def test_a_box_with_nothing_in_it_gives_a_guess_with_a_low_certainty():
    image, _, [(x, y), *_] = discs(300, 380, 22)
    image[150:] = np.random.default_rng(1).integers(60, 85, (150, 380))
    boxes = {1: (x - 24, y - 24, x + 24, y + 24), 2: (100, 200, 180, 260)}
    disc, nothing = scribblecut.segment(image, boxes=boxes, background=0).objects.values()
    assert 0 < nothing.area < 0.95 * 80 * 60
    assert nothing.certainty < 0.5 < 0.85 < disc.certainty


def test_a_rough_mask_is_moved_to_the_edges_of_its_object():
    image, numbers, _ = discs(300, 380, 40)
    rough = np.roll(numbers == 2, (4, 6), (0, 1))
    found = scribblecut.segment(image, mask=np.uint8(rough) * 5, background=0).labels == 5
    assert overlap(rough, numbers == 2) < 0.85
    assert overlap(found, numbers == 2) > 0.97


def test_swapping_label_ids_swaps_the_labels_and_nothing_else():
    paths = ([(40, 60), (40, 340)], [(130, 160), (160, 310)], [(250, 135), (330, 140)])
    first, second = (
        scribblecut.segment(sample.IMAGE, strokes=list(map(Stroke, ids, paths, strict=True))).labels
        for ids in ((1, 2, 3), (3, 1, 2))
    )
    # Sums over the labels are rounded in another order, which may tip a pixel in a tie.
    assert (np.uint8([0, 3, 1, 2])[first] != second).sum() <= 5


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": (200, 90, 375, 198)},
        {"strokes": [Stroke(2, [(285, 145)])], "box": (200, 90, 375, 198)},
    ],
)
def test_the_coffee_is_found_from_what_cvat_sends(prompts):
    coffee = cv2.ellipse(np.zeros((400, 600), np.uint8), (288, 144), (83, 49), 0, 0, 360, 1, -1) > 0
    found = scribblecut.segment(sample.IMAGE, **prompts).labels == 2
    assert overlap(found, coffee) > 0.8


def test_a_negative_click_inside_an_object_takes_a_part_of_it_at_once_or_as_an_edit():
    coffee, wall = Stroke(2, [(285, 145)]), Stroke(1, [(290, 60)])
    session = scribblecut.Session(sample.IMAGE)
    assert (session.add(strokes=[coffee]).labels[45:85, 250:330] == 2).all()
    at_once = scribblecut.segment(sample.IMAGE, strokes=[coffee, wall], background=1)
    for labels in (at_once.labels, session.add(strokes=[wall]).labels):
        assert (labels[45:85, 250:330] == 1).all()
        assert (labels[125:175, 240:330] == 2).all()


@pytest.mark.parametrize("channels", [1, slice(None)])
def test_scaling_or_shifting_a_photograph_changes_no_label(channels):
    image = cv2.imread(str(sample.IMAGE), cv2.IMREAD_COLOR_RGB)[..., channels]
    expected = scribblecut.segment(image, sample.STROKES).labels
    for other in (image * np.uint16(257), image + np.uint16(30_000), image * np.float32(4) - 700):
        np.testing.assert_array_equal(scribblecut.segment(other, sample.STROKES).labels, expected)
    # Dividing rounds the values themselves.
    assert (scribblecut.segment(image / 255, sample.STROKES).labels != expected).sum() < 30


@pytest.mark.parametrize("label", [1, 2, 3])
def test_a_mark_far_outside_a_box_leaves_the_boxs_object_as_it_is(label):
    box, far = (200, 90, 375, 198), [Stroke(label, [(597, 397)], 1)]
    expected = scribblecut.segment(sample.IMAGE, box=box).labels
    labels = scribblecut.segment(sample.IMAGE, box=box, strokes=far).labels
    np.testing.assert_array_equal(labels[90:198, 200:375], expected[90:198, 200:375])
    assert labels[397, 597] == label


@pytest.mark.parametrize("side", [1, 2, 20])
def test_a_box_always_has_an_object(side):
    labels = scribblecut.segment(np.zeros((40, 40)), box=(9, 9, 9 + side, 9 + side)).labels
    assert 0 < (labels == 2).sum() <= side**2


def lollipop(scale):
    """A disc on a stick three pixels wide, whatever the size, and their mask."""
    inside = np.zeros((300 * scale, 400 * scale), np.uint8)
    cv2.circle(inside, (120 * scale, 150 * scale), 70 * scale, 1, -1)
    inside[150 * scale - 1 : 150 * scale + 2, 120 * scale : 380 * scale] = 1
    noise = np.random.default_rng(0).integers(0, 12, (*inside.shape, 3), np.uint8)
    return np.uint8([(60, 130, 70), (220, 60, 50)])[inside] + noise, inside


@pytest.mark.parametrize("scale", [1, 3, 7])
def test_a_thin_part_with_a_one_pixel_stroke_comes_out_to_the_pixel(scale):
    image, inside = lollipop(scale)
    scribbles = np.zeros_like(inside)
    scribbles[150 * scale, 90 * scale : 378 * scale] = 2
    scribbles[[30 * scale, 270 * scale], 20 * scale : 380 * scale] = 1
    wrong = (scribblecut.segment(image, scribbles).labels == 2) != inside
    assert wrong[:, 200 * scale :].sum() < 0.03 * inside[:, 200 * scale :].sum()
    assert wrong.sum() < 0.1 * 2 * np.pi * 70 * scale


def test_one_click_finds_a_plain_object():
    image, inside = lollipop(1)
    found = scribblecut.segment(image, strokes=[Stroke(2, [(110, 140)])]).labels == 2
    assert (found != inside)[:, :200].sum() < 200


def test_confidence_is_high_inside_regions_and_low_on_some_boundaries():
    result = scribblecut.segment(sample.IMAGE, sample.STROKES, confidence=True)
    boundary = cv2.morphologyEx(result.labels, cv2.MORPH_GRADIENT, None) > 0
    assert 0 <= result.confidence.min() <= result.confidence.max() == 1
    assert result.confidence[boundary].mean() < 0.7 < 0.9 < result.confidence[~boundary].mean()


@pytest.mark.parametrize("shape", [(2, 30_000), (30_000, 1), (17, 9001)])
def test_a_strip_is_split_at_its_edge(shape):
    along = np.indices(shape)[int(shape[1] > shape[0])]
    truth = np.uint8(1 + (along >= 0.4 * max(shape)))
    scribbles = truth * ((along < 0.1 * max(shape)) | (along > 0.9 * max(shape)))
    assert (scribblecut.segment(100 * truth, scribbles).labels != truth).mean() < 0.005
