"""How sure the evidence is of each pixel's label."""

from collections.abc import Sequence

import numpy as np

from scribblecut.core.boxes import contains, is_empty, slices
from scribblecut.engine.evidence.auto.looks import Looker, around, share_of, side_for
from scribblecut.engine.evidence.auto.opinion import Opinion, chance
from scribblecut.engine.evidence.auto.planes import Floats

_STEPS = 255  # Finer ones would mean nothing, and would not travel as runs.


def confidence_in(looker: Looker, opinions: Sequence[Opinion]) -> Floats:
    """The least that any opinion agrees with a pixel's label, and 1 on marks.

    An object that this edit did not see whole is looked at again.
    """
    draft, labels = looker.draft, looker.draft.labels.read()
    seen = {o.label for o in opinions if contains(o.limit or o.window, draft.box_of(o.label))}
    views = [opinion for opinion in opinions if opinion.label in seen]
    for label in draft.objects.keys() - seen:
        if not is_empty(box := draft.box_of(label)):
            window = around(box, looker.whole)
            last = share_of(labels[slices(window)] == label, side_for(window))
            views.append(looker.look(label, window, last=last))
    steps = np.full(labels.shape, _STEPS, np.uint8)
    for opinion in views:
        window = opinion.limit or opinion.window
        logits, part = opinion.on(window), steps[slices(window)]
        agreement = chance(np.where(labels[slices(window)] == opinion.label, logits, -logits))
        np.minimum(part, (_STEPS * agreement + 0.5).astype(np.uint8), out=part)
    steps[draft.marks.read() != 0] = _STEPS
    return np.asarray(steps / np.float32(_STEPS), np.float32)
