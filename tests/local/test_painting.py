import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblecut import Stroke
from scribblecut.core.board import Board
from scribblecut.engine import marks as numbering
from scribblecut.engine.draft import Draft
from scribblecut.errors import InvalidPromptError, LimitExceededError
from scribblecut.formats.requests import build_request
from scribblecut.local.painting import paint

HEIGHT, WIDTH = 30, 40
BOX = (5, 6, 20, 25)


def marks_of(scribbles=None, **prompts):
    """What a paper's method is given."""
    checked = build_request(np.zeros((HEIGHT, WIDTH)), scribbles, **prompts).prompts
    draft = Draft(Board.blank(WIDTH, HEIGHT))
    draft.take(paint(checked, checked.background, False, draft), afresh=True)
    return numbering.marks_of(draft)


def click(label, x=10, y=10):
    return Stroke(label, [(x, y)], 1)


@pytest.mark.parametrize(
    ("prompts", "ids", "box_label", "background"),
    [
        ({"box": BOX}, (1, 2), 1, 0),
        ({"box": BOX, "box_label": 1}, (0, 1), 1, 0),
        ({"box": BOX, "box_label": 5, "background": 9}, (5, 9), 0, 1),
        ({"box": BOX, "strokes": [click(7)]}, (1, 2, 7), 1, 0),
        ({"strokes": [click(7)]}, (1, 7), None, 0),
        ({"strokes": [click(1)]}, (0, 1), None, 0),
        ({"strokes": [click(0)]}, (0, 1), None, 1),
        ({"strokes": [click(7)], "background": 300}, (7, 300), None, 1),
        ({"strokes": [click(7), click(3, 2)], "background": 9}, (3, 7, 9), None, 2),
        ({"strokes": [click(7), click(3, 2)]}, (3, 7), None, None),
    ],
)
def test_the_rules_for_box_and_background(prompts, ids, box_label, background):
    marks, found = marks_of(**prompts)
    assert (found, marks.count) == (ids, len(ids))
    assert (marks.box_label, marks.background) == (box_label, background)
    assert np.count_nonzero(marks.pixels) == len(prompts.get("strokes", ()))
    for stroke in prompts.get("strokes", ()):
        x, y = map(int, stroke.points[0])
        assert ids[marks.pixels[y, x] - 1] == stroke.label


def test_a_box_is_clipped_to_the_image():
    assert marks_of(box=(-5, 3, 99, 99))[0].box == (0, 3, WIDTH, HEIGHT)


def test_a_click_marks_the_pixel_that_holds_it():
    assert np.argwhere(marks_of(strokes=[click(2, 39.9, 0.7)])[0].pixels).tolist() == [[0, 39]]


@pytest.mark.parametrize(("diameter", "width"), [(0.5, 1), (1, 1), (3, 3), (4, 5), (13, 13)])
def test_a_brush_is_as_wide_as_its_diameter(diameter, width):
    dot = marks_of(strokes=[Stroke(2, [(20, 15)], diameter)])[0].pixels > 0
    line = marks_of(strokes=[Stroke(2, [(-500, 15), (500, 15)], diameter)])[0].pixels > 0
    assert dot[15].sum() == dot[:, 20].sum() == width
    assert (line.sum(axis=0) == width).all()


def test_later_strokes_cover_earlier_marks_and_a_covered_label_is_gone():
    scribbles = np.zeros((HEIGHT, WIDTH), np.uint8)
    scribbles[10, 10], scribbles[0, 0] = 4, 9
    before = scribbles.copy()
    marks, ids = marks_of(scribbles, strokes=[click(5), click(6)])
    assert ids == (6, 9)
    assert (marks.pixels[10, 10], marks.pixels[0, 0]) == (1, 2)
    np.testing.assert_array_equal(scribbles, before)


def test_an_empty_map_is_refused_alone_and_ignored_beside_a_box():
    empty = np.zeros((HEIGHT, WIDTH), np.uint8)
    with pytest.raises(InvalidPromptError, match="mark no pixel"):
        marks_of(empty)
    assert marks_of(empty, box=BOX)[1] == (1, 2)


def test_the_box_and_its_background_count_towards_the_limit():
    scribbles = np.resize(np.arange(10, 74), (HEIGHT, WIDTH))
    assert marks_of(scribbles)[0].count == 64
    with pytest.raises(LimitExceededError, match="66 labels"):
        marks_of(scribbles, box=BOX)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(0, 255) | st.integers(0, 65_535), min_size=3, max_size=65, unique=True))
def test_any_ids_survive_numbering(values):
    scribbles = np.resize(values, (WIDTH, HEIGHT)).astype(np.min_scalar_type(max(values))).T
    marks, ids = marks_of(scribbles, unmarked=values[0])
    marked = scribbles != values[0]
    assert marks.pixels.flags.c_contiguous
    np.testing.assert_array_equal(marks.pixels > 0, marked)
    np.testing.assert_array_equal(
        numbering.restore_ids(marks.pixels - 1, ids)[marked], scribbles[marked]
    )
