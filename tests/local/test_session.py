"""Editing in process."""

import numpy as np
import pytest

import scribblecut
from scribblecut import Session, Stroke, sample
from scribblecut.errors import InvalidPromptError

GROUND = Stroke(1, [(10, 190), (10, 10), (390, 10), (390, 190), (10, 190)])
LEFT, MIDDLE = Stroke(2, [(60, 100), (80, 100)]), Stroke(2, [(190, 100), (210, 100)])


def three_squares():
    """Red, yellow and yellow on blue, and the number of each."""
    which = np.zeros((200, 400), np.uint8)
    for number, left in enumerate((40, 170, 300), 1):
        which[70:130, left : left + 60] = number
    colours = np.uint8([(40, 60, 160), (220, 50, 40), (230, 220, 60), (230, 220, 60)])
    return colours[which] + np.random.default_rng(0).integers(0, 8, (200, 400, 3), np.uint8), which


IMAGE, WHICH = three_squares()
NOT_YELLOW = [Stroke(1, [(200, 100)]), Stroke(1, [(330, 100)])]


def test_the_first_answer_is_that_of_segment():
    expected = scribblecut.segment(sample.IMAGE, sample.STROKES)
    np.testing.assert_array_equal(Session(sample.IMAGE).add(sample.STROKES).labels, expected.labels)


def test_a_correction_takes_its_object_and_leaves_the_rest_alone():
    session = Session(IMAGE)
    np.testing.assert_array_equal(
        session.add(strokes=[GROUND, LEFT, *NOT_YELLOW]).labels == 2, WHICH == 1
    )
    after = session.add(strokes=[MIDDLE]).labels
    np.testing.assert_array_equal(after == 2, np.isin(WHICH, (1, 2)))


def test_a_correction_spares_a_far_region_that_a_fresh_solve_would_change():
    session = Session(IMAGE)
    session.add(strokes=[GROUND, LEFT, *NOT_YELLOW])
    kept = [(300, 150), (360, 150), (360, 180), (300, 180)]
    before = session.add(polygons={3: [kept]}, keep=True).labels
    after = session.add(strokes=[MIDDLE]).labels
    fresh = scribblecut.segment(IMAGE, strokes=[GROUND, LEFT, MIDDLE]).labels
    assert (after[WHICH == 2] == 2).mean() > 0.95
    assert (before[155:175, 305:355] == 3).all()
    assert (fresh[155:175, 305:355] == 1).all()
    np.testing.assert_array_equal(after[:, 250:], before[:, 250:])


def test_erasing_the_only_object_leaves_the_background():
    session = Session(IMAGE)
    session.add(strokes=[Stroke(2, [(70, 100)])])
    assert (session.add(strokes=[Stroke(1, [(70, 100)], 15)]).labels == 1).all()
    assert session.add(strokes=[Stroke(2, [(70, 100)], 19)]).label_ids == (1, 2)


def test_labels_that_were_painted_over_do_not_count_towards_the_limit():
    session = Session(IMAGE[:20, :20], method="mean-shift", background=0)
    for label in range(1, 70):
        assert session.add(strokes=[Stroke(label, [(9, 9)])]).label_ids == (0, label)


def test_a_stroke_that_agrees_changes_nothing():
    session = Session(sample.IMAGE)
    before = session.add(sample.STROKES).labels
    after = session.add(strokes=[Stroke(int(before[20, 560]), [(560, 20)])]).labels
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("method", ["auto", "lellmann", "mean-shift"])
def test_undo_steps_back_and_the_same_edit_gives_the_same_answer_again(method):
    session = Session(IMAGE, method=method)
    first = session.add(strokes=[GROUND, LEFT])
    kept = first.labels.copy()
    first.labels[:] = 9  # The caller's array is its own.
    edit = [Stroke(700, [(320, 100), (340, 100)])]
    second = session.add(strokes=edit)
    assert (second.label_ids, second.labels[80, 310]) == ((1, 2, 700), 700)
    undone = session.undo()
    np.testing.assert_array_equal(undone.labels, kept, strict=True)
    assert undone.label_ids == (1, 2)
    np.testing.assert_array_equal(session.add(strokes=edit).labels, second.labels)
    session.undo()
    assert session.undo() is session.undo() is None


def test_an_edit_is_a_function_of_the_prompts_and_the_last_labels_alone():
    warm, cold = Session(sample.IMAGE), Session(sample.IMAGE)
    warm.add(sample.STROKES)
    cold._board = warm._board
    edit = [Stroke(4, [(392, 140), (378, 215)], 5)]
    np.testing.assert_array_equal(warm.add(strokes=edit).labels, cold.add(strokes=edit).labels)


def test_a_box_lasts_until_another_and_marks_outside_it_are_kept():
    session = Session(IMAGE)
    session.add(box=(30, 60, 110, 140), box_label=5)
    labels = session.add(strokes=[Stroke(5, [(200, 100)], 1)]).labels
    assert (labels[np.isin(WHICH, (1, 2))] == 5).all()
    labels = session.add(box=(290, 60, 370, 140), box_label=5).labels
    assert (labels[WHICH == 3] == 5).all()
    assert np.argwhere(labels[:, :290] == 5).tolist() == [[100, 200]]


def test_background_may_be_marked_first():
    session = Session(IMAGE, background=1)
    assert (session.add(strokes=NOT_YELLOW).labels == 1).all()
    np.testing.assert_array_equal(session.add(strokes=[LEFT]).labels == 2, WHICH == 1)


def test_neither_an_error_nor_the_callers_array_disturbs_a_session():
    image = IMAGE.copy()
    session = Session(image)
    image[:] = 0
    first = session.add(strokes=[GROUND, LEFT, *NOT_YELLOW]).labels
    np.testing.assert_array_equal(first == 2, WHICH == 1)
    with pytest.raises(InvalidPromptError, match="no prompt"):
        session.add()
    session.add(strokes=[MIDDLE])
    np.testing.assert_array_equal(session.undo().labels, first)
