"""A session's steps as they are stored.

A step holds the whole board or, in a session with `changes_only`, what changed since the step
below. Format 1 had only whole boards, with no objects or notes.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scribblecut.core.board import Board, Delta, Notes, Patch
from scribblecut.core.boxes import overlap
from scribblecut.core.objects import measure
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredStep
from scribblecut.wire.changes import read_box, read_change, read_objects, write_box, write_change
from scribblecut.wire.enums import enum_word
from scribblecut.wire.rasters import read_run_lengths, write_run_lengths


def is_whole(step: StoredStep) -> bool:
    return step.answer.HasField("labels")


def write_step(
    step: StoredStep, before: Board | None, board: Board, response: pb.SegmentResponse
) -> None:
    """Store a board: whole or, given the one `before`, as changes, which the response gets too."""
    notes: Mapping[int, Notes | None] = board.notes
    if before is None:
        box = board.marks.box
        marked = Patch.of((board.marks.read() != 0).view(np.uint8), box)
    else:
        delta = Delta.between(before, board)
        marked, notes = delta.marked, delta.notes
        write_change(response.changes.add(), delta.labels, delta.objects)
        back = Patch.of(before.labels.read(delta.labels.box), delta.labels.box)
        write_change(step.undo, back, {label: before.objects.get(label) for label in delta.objects})
    kept = ("labels", "label_ids", "diagnostics", "background", "objects", "changes")
    fields = {field.name: value for field, value in response.ListFields() if field.name in kept}
    step.answer.CopyFrom(pb.SegmentResponse(**fields))
    write_box(step.marked_box, marked.box)
    write_run_lengths(step.marked, marked.runs, *np.subtract(marked.box[2:], marked.box[:2]).tolist())
    for label, own in notes.items():
        entry = step.notes.add(label=label, gone=own is None, redraws=own.redraws if own else 0)
        if own and own.box:
            write_box(entry.box, own.box)


def read_step(step: StoredStep, below: Board | None) -> Board:
    """The board after a step. One that is not whole needs the board of the step below."""
    answer = step.answer
    notes = {
        entry.label: None
        if entry.gone
        else Notes(read_box(entry.box) if entry.HasField("box") else None, entry.redraws)
        for entry in step.notes
    }
    values, lengths = read_run_lengths(step.marked)
    marked = Patch(read_box(step.marked_box), (values != 0, lengths))
    background = answer.background if answer.HasField("background") else None
    method = enum_word(answer.diagnostics, "method")
    if below and not is_whole(step):
        labels, objects = read_change(answer.changes[0])
        return Delta(labels, marked, background, objects, notes, method).applied(below)

    blank = Board.blank(answer.labels.width, answer.labels.height)
    labels = Patch(blank.labels.box, read_run_lengths(answer.labels))
    objects = dict(read_objects(answer.objects))
    if not step.name:  # format 1
        objects = {id_: found for id_, found in measure(labels.values).items() if id_ != background}
        if step.roles.HasField("box"):
            notes[step.roles.box_label] = Notes(overlap(read_box(step.roles.box), labels.box))
    return Delta(labels, replace(marked, box=labels.box), background, objects, notes, method).applied(blank)
