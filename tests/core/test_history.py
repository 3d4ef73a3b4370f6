import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblecut.core.history import Change, History, Undo
from scribblecut.errors import InvalidParameterError


def history_of(*edits):
    history = History()
    for edit in edits:
        history.record(Undo() if edit == "undo" else edit)
    return history


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.just("undo") | st.integers(0, 99), min_size=1, max_size=5), max_size=8))
def test_however_edits_are_solved_together_each_undo_takes_back_one_addition(groups):
    history, steps, expected = History(), [], []
    for group in groups:
        for edit in group:
            last = history.record(Undo() if edit == "undo" else edit)
            expected = expected[:-1] if edit == "undo" else [*expected, edit]
        top = steps[::-1][: history.count_undos(last)]
        change = history.change(last, [step[:-1] for step in top])
        assert len(history.answered(last)) == len(group)
        steps = steps[: len(steps) - change.undone] + [change.additions] * bool(change.additions)
        assert [addition for step in steps for addition in step] == expected


def test_a_change_covers_only_the_edits_up_to_its_number():
    history = history_of("a", "b", "undo", "undo", "undo")
    assert history.change(2, [["x"]]) == Change(0, ["a", "b"], 2)
    assert history.change(5, [["x"]]) == Change(1, ["x"], 5)
    assert history.answered(2) == [1, 2]
    assert list(history.waiting) == [3, 4, 5]


@pytest.mark.parametrize("number", [-1, 7, 2**31])
def test_numbers_must_rise(number):
    history = History(last_number=7)
    with pytest.raises(InvalidParameterError, match="above the last, 7"):
        history.record("a", number)
    assert (history.record("a"), history.record("b", 20), history.record("c")) == (8, 20, 21)
