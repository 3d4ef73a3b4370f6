"""A session's steps as they are stored."""

from scribblecut.core.history import Step
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredEdits, StoredStep
from scribblecut.wire.enums import enum_word
from scribblecut.wire.prompts import read_prompts, write_prompts
from scribblecut.wire.rasters import read_run_lengths, write_run_lengths


def write_step(step: Step, edits: StoredEdits, response: pb.SegmentResponse) -> bytes:
    answer = {name: getattr(response, name) for name in ("labels", "label_ids", "diagnostics")}
    stored = StoredStep(
        additions=edits.additions,
        painted=step.painted,
        answer=pb.SegmentResponse(**answer, background=step.roles.background),
    )
    write_run_lengths(stored.marked, step.marked, response.labels.width, response.labels.height)
    write_prompts(stored.roles, step.roles)
    return stored.SerializeToString()


def read_step(data: bytes) -> Step:
    stored = StoredStep.FromString(data)
    return Step(
        marked=read_run_lengths(stored.marked),
        painted=list(stored.painted),
        roles=read_prompts(stored.roles),
        labels=read_run_lengths(stored.answer.labels),
        ids=tuple(stored.answer.label_ids),
        method=enum_word(stored.answer.diagnostics, "method"),
    )
