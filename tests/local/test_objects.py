"""Many objects, and masks as prompts."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from scribblecut import ObjectSummary, Session, Stroke, segment
from scribblecut.core.objects import measure
from scribblecut.core.prompts import Prompts
from scribblecut.errors import InvalidPromptError, LimitExceededError
from scribblecut.formats.requests import build_request
from scribblecut.local import painting
from scribblecut.local.edit import apply_edit
from scribblecut.local.segment import new_solver
from tests.support.pictures import overlap

y, x = np.indices((160, 320))
# The first two touch, so that their boxes overlap.
CENTRES = {2: (60, 60), 3: (103, 103), 300: (240, 80)}
DISCS = {label: np.hypot(x - cx, y - cy) < 30 for label, (cx, cy) in CENTRES.items()}
BOXES = {label: (cx - 32, cy - 32, cx + 33, cy + 33) for label, (cx, cy) in CENTRES.items()}
TRUTH = sum(label * disc for label, disc in DISCS.items())
COLOURS = np.uint8([(40, 60, 160), (220, 50, 40), (60, 200, 90), (230, 220, 60)])
IMAGE = COLOURS[np.searchsorted([0, *DISCS], TRUTH)]
IMAGE += np.random.default_rng(0).integers(0, 8, IMAGE.shape, np.uint8)
ROUGH = np.roll(TRUTH, (3, -3), (0, 1))
TURN = np.exp(2j * np.pi * np.arange(6) / 6)
HEXAGONS = {n: [np.c_[TURN.real, TURN.imag] * 30 + centre] for n, centre in CENTRES.items()}


def click(label, at=None):
    return [Stroke(label, [at or CENTRES[label]])]


def assert_finds(result, *labels):
    assert list(result.objects) == list(labels)
    for label in labels:
        assert overlap(result.labels == label, DISCS[label]) > 0.93


def assert_same(result, other):
    np.testing.assert_array_equal(result.labels, other.labels, strict=True)
    for name in ("label_ids", "background", "objects"):
        assert getattr(result, name) == getattr(other, name)


@pytest.mark.parametrize(
    ("prompts", "background"),
    [
        ({"boxes": BOXES}, 1),
        ({"mask": ROUGH}, 0),
        ({"mask": np.where(ROUGH, ROUGH, 9), "background": 9}, 9),
        ({"polygons": HEXAGONS}, 1),
        ({"strokes": click(2) + click(3) + click(300), "background": 0}, 0),
        ({"box": BOXES[2], "mask": ROUGH * (ROUGH == 3), "strokes": click(300)}, 0),
    ],
    ids=["boxes", "a mask", "a named background", "polygons", "clicks", "a mix"],
)
def test_each_kind_of_prompt_finds_its_objects(prompts, background):
    result = segment(IMAGE, **prompts)
    assert (result.background, result.labels.dtype) == (background, np.uint16)
    assert_finds(result, 2, 3, 300)


@pytest.mark.parametrize("method", ["auto", "lellmann"])
def test_a_result_gives_each_objects_box_area_and_certainty(method):
    result = segment(IMAGE, boxes={300: BOXES[300]}, method=method)
    (rows, columns), found = np.nonzero(result.labels == 300), result.objects[300]
    assert found.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert (found.area, found.certainty) == (len(rows), result.certainty)
    assert 0.7 < found.certainty <= 1 if method == "auto" else found.certainty is None


def test_a_result_can_be_pickled_and_replaced_before_its_labels_are_read():
    for copy in (replace, lambda result: pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(copy(segment(IMAGE, mask=ROUGH, keep=True)).labels, ROUGH)


def test_overlapping_boxes_compete_whatever_their_ids():
    swapped = segment(IMAGE, boxes={3: BOXES[2], 2: BOXES[3]}).labels
    result = segment(IMAGE, boxes={2: BOXES[2], 3: BOXES[3]})
    np.testing.assert_array_equal(np.uint8([0, 1, 3, 2])[swapped], result.labels)
    assert_finds(result, 2, 3)


def test_a_box_on_nothing_gives_a_guess_with_a_low_certainty():
    objects = segment(IMAGE, boxes={2: BOXES[2], 5: (150, 10, 190, 50)}).objects
    assert 0 < objects[5].area < 40 * 40
    assert objects[5].certainty < objects[2].certainty - 0.2


def test_a_kept_mask_changes_only_where_marks_say_so():
    session = Session(IMAGE)
    first = session.add(mask=ROUGH, keep=True)
    np.testing.assert_array_equal(first.labels, ROUGH)
    assert first.objects[2] == ObjectSummary((28, 34, 87, 93), DISCS[2].sum(), None)
    labels = session.add(strokes=[Stroke(300, [(258, 60)], 3)]).labels
    assert (ROUGH[60, 258], labels[60, 258]) == (0, 300)
    np.testing.assert_array_equal(labels[:, :180], ROUGH[:, :180])


def test_a_kept_mask_overrides_earlier_marks_and_its_background_spares_other_objects():
    session = Session(IMAGE, background=0)
    before = session.add(boxes={2: BOXES[2]}, strokes=click(300, (290, 140)) + click(0, (240, 80)))
    labels = session.add(mask=DISCS[300] * 300, keep=True).labels
    np.testing.assert_array_equal(labels == 300, DISCS[300])
    np.testing.assert_array_equal(labels == 2, before.labels == 2)


@pytest.mark.parametrize("label", [0, 1, 2, 65_535])
def test_a_session_takes_its_own_answer_back_as_a_mask(label):
    session = Session(IMAGE)
    first = session.add(boxes={label: BOXES[2]}, strokes=click(label, CENTRES[2]))
    np.testing.assert_array_equal(session.add(mask=first.labels, keep=True).labels, first.labels)


@pytest.mark.parametrize(
    "prompts",
    [{"boxes": {2: BOXES[300]}}, {"polygons": {2: HEXAGONS[300]}}, {"mask": DISCS[300] * 2}],
)
def test_an_outline_replaces_only_its_own_labels_object(prompts):
    session = Session(IMAGE)
    session.add(box=BOXES[2])
    before = session.add(boxes={3: BOXES[3]})
    after = session.add(**prompts)
    np.testing.assert_array_equal(after.labels == 3, before.labels == 3)
    assert after.objects[3] == before.objects[3]
    assert not (after.labels[:, :180] == 2).any()
    assert overlap(after.labels == 2, DISCS[300]) > 0.93


def test_a_mark_outside_a_box_grows_its_object():
    session, prompts = Session(IMAGE), {"boxes": {300: (208, 48, 245, 113)}}
    assert session.add(**prompts).objects[300].box[2] <= 245
    assert_finds(session.add(strokes=click(300, (258, 80))), 300)
    assert_finds(segment(IMAGE, strokes=click(300, (258, 80)), **prompts), 300)


def test_a_negative_click_takes_away_the_part_that_it_is_on():
    session = Session(IMAGE)
    session.add(mask=(DISCS[2] | DISCS[3]) * 2, keep=True)
    assert_finds(session.add(strokes=click(0, CENTRES[3])), 2)


def test_a_click_that_is_painted_over_takes_its_guess_along_but_never_a_finished_object():
    session = Session(IMAGE)
    session.add(strokes=click(2, CENTRES[300]))
    assert_finds(session.add(strokes=click(300)), 300)
    session.add(mask=DISCS[2] * 2, keep=True, strokes=click(2, (33, 60)))
    assert session.add(strokes=click(1, (33, 60))).objects[2].area


def test_the_first_answers_background_stays_and_cannot_become_an_object():
    session = Session(IMAGE)
    first = session.add(strokes=click(2))
    second = session.add(strokes=click(300))
    assert (first.background, second.background) == (1, 1)
    np.testing.assert_array_equal(second.labels == 2, first.labels == 2)
    with pytest.raises(InvalidPromptError, match="1 is the background"):
        session.add(boxes={1: BOXES[3]})
    assert_same(session.undo(), first)
    assert_finds(second, 2, 300)


@pytest.mark.parametrize("method", ["auto", "lellmann"])
def test_a_removed_object_goes_with_its_prompts_and_undo_brings_it_back(method):
    session = Session(IMAGE, method=method)
    session.add(strokes=click(2))
    both = session.add(strokes=click(300))
    removed = session.remove(300)
    assert removed.label_ids == tuple(np.unique(removed.labels)) == (1, 2)
    assert session.add(strokes=click(2)).label_ids == (1, 2)
    assert (session.remove(2).labels == 1).all()
    session.undo(), session.undo()
    assert_same(session.undo(), both)
    assert_same(session.remove(300), removed)


def test_only_an_object_can_be_removed():
    session = Session(IMAGE)
    with pytest.raises(InvalidPromptError, match="cannot remove 2: it is no object"):
        session.remove(2)
    session.add(box=BOXES[2])
    with pytest.raises(InvalidPromptError, match="cannot remove 1: it is the background"):
        session.remove(1)


@pytest.mark.parametrize("method", ["auto", "lellmann"])
def test_with_no_background_the_others_take_a_removed_labels_pixels(method):
    session = Session(IMAGE, method=method)
    session.add(strokes=click(2) + click(3) + click(300))
    assert tuple(np.unique(session.remove(3).labels)) == (2, 300)
    assert (session.remove(2).labels == 300).all()
    with pytest.raises(InvalidPromptError, match="its pixels would have no label"):
        session.remove(300)


def some_edit(rng, method, ids):
    label, (x0, y0) = int(rng.choice(ids)), rng.integers(0, (300, 150)).tolist()
    x1, y1 = rng.integers((x0 + 2, y0 + 2), (x0 + 90, y0 + 90)).tolist()
    edits = [
        {"remove": (label,)},
        {"strokes": [Stroke(label, [(x0, y0)], 5)]},
        {"strokes": [Stroke(label, [(x0, y0), (x1, y1)]), Stroke(ids[0], [(x0, y1)])]},
        {"boxes": {label: (x0, y0, x1, y1)}},
        {"polygons": {label: [[x0, y0, x1, y0, x0, y1]]}, "keep": rng.random() < 0.5},
    ]
    return edits[rng.integers(len(edits) - (method != "auto"))]


@pytest.mark.parametrize(("method", "seed"), [("mean-shift", 0), *(("auto", n) for n in range(5))])
def test_any_edits_keep_objects_measured_undo_exactly_and_merge_in_order(method, seed):
    rng, session, answers, taken = (
        np.random.default_rng(seed),
        Session(IMAGE, method=method),
        [],
        [],
    )
    for _ in range(16):
        edit = some_edit(rng, method, [1, 0, 2, 3, 65_535])
        try:
            result = session.remove(*edit["remove"]) if "remove" in edit else session.add(**edit)
        except InvalidPromptError:
            continue
        answers.append(result), taken.append(Prompts(**edit))
        found = {n: replace(s, certainty=None) for n, s in result.objects.items() if s.area}
        assert found == {n: s for n, s in measure(result.labels).items() if n != result.background}
        marks = session._board.marks.read()
        np.testing.assert_array_equal(result.labels[marks > 0], marks[marks > 0] - 1)
    settings = replace(build_request(IMAGE, box=BOXES[2], method=method), prompts=Prompts())
    assert_same(apply_edit(new_solver(settings), settings, None, taken, 0)[1], answers.pop())
    for answer in answers[::-1]:
        assert_same(session.undo(), answer)


def cells(count):
    """Bright squares in rows of 50, as ids from 2 on 1."""
    rows, columns = np.indices((41 * 12, 50 * 12))
    ids = rows // 12 * 50 + columns // 12 + 2
    return np.where((rows % 12 > 3) & (columns % 12 > 3) & (ids < count + 2), ids, 1)


def test_an_image_holds_2000_objects_and_no_more():
    ids = cells(2000)
    session, spare = Session(ids > 1), {5000: (0, 480, 12, 492)}
    assert len(session.add(mask=ids, keep=True).objects) == 2000
    with pytest.raises(LimitExceededError, match="2,001 objects; the limit is 2,000"):
        session.add(boxes=spare)
    session.remove(700)
    result = session.add(boxes=spare, strokes=click(1, (300, 490)))
    assert (len(result.objects), 700 in result.objects) == (2000, False)
    np.testing.assert_array_equal(result.labels[:480], np.where(ids == 700, 1, ids)[:480])


def test_a_request_past_the_limit_of_objects_is_refused_and_the_background_is_none_of_them():
    ids = cells(2001)
    boxes = {label: found.box for label, found in measure(ids).items() if label > 1}
    for prompts in ({"mask": ids}, {"boxes": boxes}, {"scribbles": ids, "background": 1}):
        with pytest.raises(LimitExceededError, match="2,001 objects; the limit is 2,000"):
            segment(ids > 1, **prompts)
    del boxes[2]
    build_request(ids > 1, boxes=boxes, strokes=click(1, (0, 0)))


def test_an_edit_takes_no_memory_for_the_rest_of_the_image():
    peaks = []
    for more in (400, 400, 4000):  # The first round loads the solver.
        session = Session(np.pad(IMAGE, ((0, more), (0, more), (0, 0)), "edge"))
        session.add(box=BOXES[2])
        tracemalloc.start()
        session.add(boxes={300: BOXES[300]})
        session.add(strokes=click(1, (240, 100)))
        session.remove(2)
        session.undo()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_more_than_64_labels_need_a_background():
    ids = cells(65)[:36]
    marks = np.where(ids > 1, ids, 0)
    assert len(segment(ids > 1, marks, background=1).objects) == 65
    with pytest.raises(LimitExceededError, match=r"65 labels; the limit is 64.*background="):
        segment(ids > 1, marks)


@pytest.mark.parametrize("prompts", [{"mask": TRUTH}, {"polygons": HEXAGONS}])
def test_masks_that_would_fill_the_memory_are_refused(monkeypatch, prompts):
    monkeypatch.setattr(painting, "MAX_MASK_AREA", 5000)
    with pytest.raises(LimitExceededError, match="the boxes around its objects have"):
        segment(IMAGE, **prompts)
