"""What a job asks of its worker."""

from enum import StrEnum


class JobKind(StrEnum):
    """Each says what message the job's stored request is."""

    SOLVE = "solve"  # a `SegmentRequest`
    EDIT = "edit"  # `StoredEdits`, to apply to a session's top step
    ITEM = "item"  # a `BatchItem`
    PREPARE = "prepare"  # a `SegmentRequest` with no prompts, whose image is to be encoded ahead
