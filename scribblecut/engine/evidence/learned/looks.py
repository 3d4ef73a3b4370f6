"""The default method's looks, with the pretrained models' opinions added to each."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, shape_of
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.looks import Looker
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, border_of
from scribblecut.engine.evidence.auto.planes import Floats
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.evidence.learned.masks import ask_for_mask, grid_shape
from scribblecut.engine.evidence.learned.patches import patch_odds
from scribblecut.engine.evidence.learned.runtime import Runtime

_LARGEST_CLICK = 30  # cells. With no more marked, too little is known of the rest of the image.
_SMALLEST = 0.04  # of the image's side: the models see next to nothing of a smaller window
_OWN, _DINO = 0.3, 0.12  # the weights of these two opinions, beside SAM's
_LEADING = 0.5, 0.7  # their weights in choosing what to ask SAM
_SUREST_PATCH = 3.0  # log odds
_SAM_RANGE = -5.0, 6.0  # of its log odds
_GROUND = 0.4  # of the image's border. SAM finds things, so its no counts less for such a label.
type _Weighed = tuple[Opinion, float, tuple[float, float]]  # with the range of its log odds


def _pooled(cells: Mask, shape: tuple[int, int]) -> Floats:
    """How much of each patch is marked. No mark is lost."""
    (y, x), (rows, columns) = np.nonzero(cells), cells.shape
    patches = y * shape[0] // rows * shape[1] + x * shape[1] // columns
    counts = np.bincount(patches, minlength=shape[0] * shape[1])
    return np.asarray(counts * (counts.size / cells.size), np.float32)


class LearnedLooker(Looker):
    """The models are asked once for each label, at its first look. They see the whole image."""

    def __init__(
        self, image: NDArray[Any], draft: Draft, runtime: Runtime, embedding: Embedding
    ) -> None:
        super().__init__(image, draft)
        self._runtime, self._embedding = runtime, embedding
        self._asked: dict[Hashable, list[_Weighed]] = {}

    def look(
        self,
        label: int,
        window: Box,
        side: int = 0,
        *,
        last: Floats | None = None,
        box: Box | None = None,
        rough: Opinion | None = None,
    ) -> Opinion:
        seen = super().look(label, window, side, last=last, box=box, rough=rough)
        size = (np.prod(shape_of(window)) / np.prod(shape_of(self.whole))) ** 0.5
        if size < _SMALLEST:
            return seen
        if (key := (label, self.focus)) not in self._asked:
            self._asked[key] = self._ask(seen, box, known=last is not None or rough is not None)
        share, logits = min(size / _SMALLEST - 1, 1), seen.logits.copy()
        if self._asked[key]:
            logits *= 1 - share * (1 - _OWN)
        for opinion, weight, (least, most) in self._asked[key]:
            logits += share * weight * opinion.on(window, logits.shape).clip(least, most)
        return replace(seen, logits=logits)

    def _ask(self, seen: Opinion, box: Box | None, known: bool) -> list[_Weighed]:
        """`known` says that the look started from a mask."""
        label, whole, shape = seen.label, self.whole, grid_shape(*shape_of(self.whole))
        own, other = marks = self.marks_in(whole, label, shape)
        found: list[_Weighed] = []
        likely, leads = seen.on(whole, shape), known
        least, most = _SAM_RANGE
        if box is None and other.any() and own.sum() + other.sum() > _LARGEST_CLICK and own.any():
            weights = (_pooled(plane, self._embedding.shape) for plane in marks)
            patches = Opinion(label, whole, patch_odds(self._runtime.xp, self._embedding, *weights))
            found.append((patches, _DINO, (-_SUREST_PATCH, _SUREST_PATCH)))
            if not known:
                leads = True
                likely = _LEADING[0] * seen.on(whole, shape, 0) + _LEADING[1] * patches.on(
                    whole, shape
                )
                least *= 1 - 0.7 * min((border_of(likely) > 0).mean() / _GROUND, 1)
        corners = None if box is None else np.reshape(box, (2, 2)) / whole[2:]
        logits = ask_for_mask(self._runtime, self._embedding, marks, corners, likely, leads=leads)
        if logits is not None:
            found.append((Opinion(label, whole, logits), 1, (least, most)))
        return found
