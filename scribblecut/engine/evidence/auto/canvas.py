"""What one addition of prompts does to an image's labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.board import Notes
from scribblecut.core.boxes import is_empty
from scribblecut.core.methods.auto import AutoParameters
from scribblecut.engine.addition import Addition, Region
from scribblecut.engine.clock import Clock
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto import finding
from scribblecut.engine.evidence.auto.confidence import confidence_in
from scribblecut.engine.evidence.auto.corrections import corrections_in
from scribblecut.engine.evidence.auto.edits import correct
from scribblecut.engine.evidence.auto.looks import Looker
from scribblecut.engine.evidence.auto.opinion import Opinion
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.placing import place
from scribblecut.engine.evidence.auto.rough import from_mask
from scribblecut.engine.evidence.auto.scenes import share_image, vacate
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.solution import Solution

_REDRAWS = 5  # A first click is a guess, so the next few may change any part of its object.
_MOST_CORRECTIONS = 24  # at once. With more, labels that share the image do so afresh.


class Canvas:
    """The image is contiguous, H x W x 3, and must not change while the canvas is in use."""

    def __init__(self, backend: Backend, image: NDArray[Any]) -> None:
        self.backend, self.image = backend, image

    @property
    def nbytes(self) -> int:
        """The memory that it holds, besides the image."""
        return 0

    def prepare(self) -> bool:
        """Start on any slow work that needs no prompt, and return whether it is done."""
        return True

    def looker(self, draft: Draft) -> Looker:
        return Looker(self.image, draft)

    def solve(
        self, draft: Draft, addition: Addition, parameters: AutoParameters, clock: Clock
    ) -> Solution:
        """Change the draft's labels. It has the addition's marks and boxes already."""
        looker = self.looker(draft)
        partitioner = Partitioner(self.backend, self.image, parameters.boundary_weight)
        clock.lap("image")
        if draft.is_blank:
            opinions = _afresh(looker, partitioner, sorted(addition.marked))
        else:
            opinions = _add(looker, partitioner, addition)
        # That of a label's largest part stands.
        certainties = {o.label: o.certainty for o in sorted(opinions, key=lambda o: o.area)}
        for label, certainty in certainties.items():
            draft.set_certainty(label, certainty)
        clock.lap("costs", solve=partitioner.seconds)
        confidence = confidence_in(looker, opinions) if parameters.confidence else None
        return replace(
            partitioner.totals,
            certainty=min(certainties.values(), default=None),
            confidence=confidence,
        )


def _add(looker: Looker, partitioner: Partitioner, addition: Addition) -> list[Opinion]:
    draft, marked = looker.draft, Region(addition.marked_box, addition.marks != 0)
    _make_room(looker, partitioner, addition)
    if opinions := list(_new_objects(looker, addition)):
        place(draft, partitioner, opinions, marked)
    corrections = corrections_in(draft, addition)
    if len(corrections) > _MOST_CORRECTIONS and _is_all_from_marks(draft):
        return _afresh(looker, partitioner, sorted(draft.notes))
    for correction in corrections:
        if left := correction.left_in(draft):
            opinions += correct(looker, partitioner, left)
    draft.paint(marked.box, marked.mask, addition.marks - marked.mask)
    return opinions


def _afresh(looker: Looker, partitioner: Partitioner, labels: list[int]) -> list[Opinion]:
    shared, opinions = share_image(looker, partitioner, labels)
    looker.draft.write(looker.whole, shared)
    looker.draft.notes |= dict.fromkeys(labels, Notes(redraws=_REDRAWS))
    return opinions


def _is_all_from_marks(draft: Draft) -> bool:
    guessed = {label for label, notes in draft.notes.items() if notes.redraws}
    return draft.background is None and guessed >= {*draft.objects, *draft.notes}


def _make_room(looker: Looker, partitioner: Partitioner, addition: Addition) -> None:
    """Take away what is removed or replaced, and put down the kept masks, the smallest on top."""
    draft, kept = looker.draft, addition.masks if addition.keep else {}
    for label, region in sorted(kept.items(), key=lambda item: -np.count_nonzero(item[1].mask)):
        draft.paint(region.box, region.mask, label)
        draft.set_certainty(label, None)
    leaving = {*addition.removed, *addition.boxes, *addition.masks}
    for label in sorted(leaving):
        vacate(looker, partitioner, label, leaving - kept.keys() | {label}, kept.get(label))


def _new_objects(looker: Looker, addition: Addition) -> Iterator[Opinion]:
    draft, masks = looker.draft, {} if addition.keep else addition.masks
    for label, box in addition.boxes.items():
        if label not in addition.masks:
            yield finding.judged(looker, finding.from_box(looker, label, box))
    for label, region in masks.items():
        for opinion in from_mask(looker, label, region):
            yield replace(opinion, limit=addition.boxes.get(label))
    for label, marks in addition.marked.items():
        known = label in addition.boxes or label in addition.masks
        if not known and label != draft.background and is_empty(draft.box_of(label)):
            draft.notes[label] = Notes(redraws=_REDRAWS)
            for opinion in finding.from_marks(looker, label, marks):
                yield finding.judged(looker, opinion)
