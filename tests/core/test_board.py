"""Sheets, drafts and boards, against plain arrays."""

import numpy as np
import pytest
from scipy import ndimage

from scribblecut.core.board import Board, Delta, Notes
from scribblecut.core.boxes import NOWHERE, box_of, slices
from scribblecut.core.objects import ObjectSummary, measure
from scribblecut.core.sheet import Sheet
from scribblecut.engine.addition import Addition
from scribblecut.engine.draft import Draft

IDS = np.array([0, 1, 2, 255, 256, 65_535])
each_seed = pytest.mark.parametrize("seed", range(12))


def some_size(rng):
    return rng.choice([1, 40, 256, 257, 600], 2).tolist()


def some_box(rng, width, height):
    (x0, x1), (y0, y1) = (sorted(rng.choice(n + 1, 2, replace=False)) for n in (width, height))
    return int(x0), int(y0), int(x1), int(y1)


def some_values(rng, box):
    """One id, or blocks of a few."""
    y, x = np.indices((box[3] - box[1], box[2] - box[0])) // rng.choice([7, 90, 999])
    return rng.choice(rng.choice(IDS, 2), (y.max() + 1, x.max() + 1))[y, x]


def summaries(labels):
    found = enumerate(ndimage.find_objects(labels + 1))
    return {
        id_: ObjectSummary(
            (at[1].start, at[0].start, at[1].stop, at[0].stop), (labels == id_).sum()
        )
        for id_, at in found
        if at
    }


@each_seed
def test_a_sheet_is_an_array_whose_earlier_versions_last(seed):
    rng = np.random.default_rng(seed)
    width, height = some_size(rng)
    versions = [(Sheet.filled(width, height, 3), np.full((height, width), 3))]
    for _ in range(8):
        (sheet, array), box = versions[-1], some_box(rng, width, height)
        array = array.copy()
        array[slices(box)] = values = some_values(rng, box)
        versions.append(
            (sheet.written(box, values.astype(np.min_scalar_type(values.max()))), array)
        )
    for sheet, array in versions:
        box, (other, theirs) = some_box(rng, width, height), versions[rng.integers(len(versions))]
        np.testing.assert_array_equal(sheet.read(), array)
        np.testing.assert_array_equal(sheet.read(box), part := array[slices(box)])
        rows, columns, values = sheet.nonzero(box)
        assert len(values) == np.count_nonzero(values) == np.count_nonzero(part)
        np.testing.assert_array_equal(part[rows, columns], values)
        assert sheet.differences(other) == box_of(array != theirs)
        assert measure(array) == summaries(array)


def test_a_sheet_holds_only_the_tiles_that_vary():
    blank, box = Sheet.filled(10_000, 10_000), (5_000, 5_000, 5_010, 5_010)
    dotted = blank.written(box, np.ones((10, 10), np.uint8))
    assert dotted.nbytes < 100_000
    assert dotted.written(box, np.zeros((10, 10), np.uint8)).nbytes == blank.nbytes


@each_seed
def test_a_draft_keeps_its_objects_measured_and_a_delta_leads_to_any_other_board(seed):
    rng = np.random.default_rng(seed)
    width, height = some_size(rng)
    draft, labels = Draft(Board.blank(width, height)), np.ones((height, width), int)
    draft.take(Addition(NOWHERE, np.zeros((0, 0), np.uint8), {}, background=1), afresh=False)
    boards = [draft.finished("auto")]
    for turn in range(10):
        draft, box = Draft(boards[-1]), some_box(rng, width, height)
        labels[slices(box)] = values = some_values(rng, box)
        draft.write(box, values)
        draft.marks = draft.marks.written(box, (values + 1) * (rng.random(values.shape) < 0.01))
        draft.notes[int(values.max())] = Notes(redraws=turn)
        boards.append(draft.finished("auto"))
        assert boards[-1].objects == {n: s for n, s in summaries(labels).items() if n != 1}
    for after in boards:
        before = boards[rng.integers(len(boards))]
        reached = Delta.between(before, after).applied(before)
        np.testing.assert_array_equal(reached.labels.read(), after.labels.read())
        np.testing.assert_array_equal(reached.marks.read(), after.marks.read())
        assert (reached.objects, reached.notes) == (after.objects, after.notes)
