"""A session's steps as they are stored.

A step's answer is what its caller was sent: whole labels or, with `changes_only`, a change. The
first such change applies to labels that are all background, and each later one to the step below.
Format 1 had only whole labels, with no objects or notes.
"""

from collections.abc import Mapping
from dataclasses import replace

from scribblecut.core.board import Board, Delta, Notes, Patch
from scribblecut.core.boxes import overlap
from scribblecut.core.sheet import Sheet
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredStep
from scribblecut.wire.changes import read_box, read_change, write_box, write_change, write_patch
from scribblecut.wire.enums import enum_word
from scribblecut.wire.rasters import read_run_lengths, write_plain
from scribblecut.wire.results import read_board

_STORED = ("labels", "label_ids", "diagnostics", "background", "objects", "changes")
_NO_CHANGE = pb.Change(labels=pb.Raster(sample_type=pb.SAMPLE_TYPE_UINT8))


def stands_alone(step: StoredStep) -> bool:
    """Whether its board can be read without the steps below."""
    return step.answer.HasField("labels")


def write_whole_step(step: StoredStep, board: Board, response: pb.SegmentResponse) -> None:
    """Store a board whose labels and objects the response has."""
    box = Sheet.filled(board.marks.width, board.marks.height).differences(board.marks)
    _write(step, response, Patch.of((board.marks.read(box) != 0).view("u1"), box), board.notes)


def write_changed_step(
    step: StoredStep, before: Board | None, board: Board, response: pb.SegmentResponse
) -> None:
    """Store what changed, and put it in the response too."""
    if before is None:
        size, ground = (board.labels.width, board.labels.height), board.background or 0
        before = replace(Board.blank(*size), labels=Sheet.filled(*size, ground))
        write_plain(response.labels, ground, *size)
    delta = Delta.between(before, board)
    write_change(response.changes.add(), delta.labels, delta.objects)
    back = Patch.of(before.labels.read(delta.labels.box), delta.labels.box)
    write_change(step.undo, back, {label: before.objects.get(label) for label in delta.objects})
    _write(step, response, delta.marked, delta.notes)


def _write(
    step: StoredStep, response: pb.SegmentResponse, marked: Patch, notes: Mapping[int, Notes | None]
) -> None:
    stored = {field.name: value for field, value in response.ListFields() if field.name in _STORED}
    step.answer.CopyFrom(pb.SegmentResponse(**stored))
    write_patch(step.marked_box, step.marked, marked)
    for label, own in notes.items():
        entry = step.notes.add(label=label, gone=own is None, redraws=own.redraws if own else 0)
        if own and own.box:
            write_box(entry.box, own.box)


def read_step(step: StoredStep, below: Board | None) -> Board:
    """The board after a step. Unless the step stands alone, it needs the board below."""
    answer = step.answer
    if below is None or stands_alone(step):
        below = read_board(answer)
    labels, objects = read_change(answer.changes[0] if answer.changes else _NO_CHANGE)
    notes: dict[int, Notes | None] = {}
    for entry in step.notes:
        box = read_box(entry.box) if entry.HasField("box") else None
        notes[entry.label] = None if entry.gone else Notes(box, entry.redraws)
    if not step.name and stands_alone(step):  # Format 1, where all is a guess from the prompts.
        notes |= dict.fromkeys(below.objects, Notes(redraws=1))
    if step.roles.HasField("box"):  # format 1
        notes[step.roles.box_label] = Notes(overlap(read_box(step.roles.box), below.labels.box))
    values, lengths = read_run_lengths(step.marked)
    marked_box = read_box(step.marked_box) if step.HasField("marked_box") else below.labels.box
    marked = Patch(marked_box, (values != 0, lengths))
    background = answer.background if answer.HasField("background") else None
    method = enum_word(answer.diagnostics, "method")
    return Delta(labels, marked, background, objects, notes, method).applied(below)
