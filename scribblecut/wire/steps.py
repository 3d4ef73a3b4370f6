"""A session's steps as they are stored."""

from scribblecut.core.history import Step
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredEdits, StoredStep
from scribblecut.wire.enums import enum_word
from scribblecut.wire.rasters import read_run_lengths, write_run_lengths


def write_step(step: Step, edits: StoredEdits, response: pb.SegmentResponse) -> bytes:
    answer = {name: getattr(response, name) for name in ("labels", "label_ids", "diagnostics")}
    stored = StoredStep(
        additions=edits.additions,
        painted=step.painted,
        roles=pb.Prompts(box_label=step.box_label, background=step.background),
        answer=pb.SegmentResponse(**answer, background=step.background),
    )
    write_run_lengths(stored.marked, step.marked, response.labels.width, response.labels.height)
    if step.box is not None:
        box = stored.roles.box
        box.x0, box.y0, box.x1, box.y1 = step.box
    return stored.SerializeToString()


def read_step(data: bytes) -> Step:
    stored = StoredStep.FromString(data)
    roles, box = stored.roles, stored.roles.box
    return Step(
        marked=read_run_lengths(stored.marked),
        painted=list(stored.painted),
        labels=read_run_lengths(stored.answer.labels),
        ids=tuple(stored.answer.label_ids),
        background=roles.background if roles.HasField("background") else None,
        box=(box.x0, box.y0, box.x1, box.y1) if roles.HasField("box") else None,
        box_label=roles.box_label,
        method=enum_word(stored.answer.diagnostics, "method"),
    )
