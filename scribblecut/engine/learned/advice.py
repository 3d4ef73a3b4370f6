"""The pretrained networks' cues, set among those of the default method."""

from dataclasses import dataclass

import numpy as np

from scribblecut.engine.auto import cues as plain
from scribblecut.engine.auto.hints import Hints
from scribblecut.engine.auto.scene import Floats
from scribblecut.engine.learned import masks, patches
from scribblecut.engine.learned.embedding import Embedding
from scribblecut.engine.learned.frame import Frame
from scribblecut.engine.learned.runtime import Runtime
from scribblecut.engine.marks import Marks

CUES = plain.CUES + patches.FROM_SEEDS + masks.FROM_MASKS + patches.FROM_ESTIMATE
_ESTIMATE = np.s_[:, -plain.FROM_ESTIMATE - patches.FROM_ESTIMATE : -plain.FROM_ESTIMATE]


@dataclass(frozen=True, eq=False)
class Adviser:
    """For one window of one image."""

    runtime: Runtime
    embedding: Embedding
    frame: Frame

    def advise(
        self, marks: Marks, hints: Hints, likely: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The cues that follow from the prompts, and each label's main mask over the image."""
        shape, seeds = hints.seeds.shape[1:], self._pooled(hints, hints.seeds.astype(np.float32))
        by_patches, walked = patches.seed_cues(self.runtime.xp, self.embedding, seeds)
        likely = self._on_cells(walked, shape) if likely is None else likely
        logits, scores = masks.ask_for_masks(
            self.runtime, self.embedding, self.frame, marks, hints, likely
        )
        by_masks = masks.mask_cues(self.frame.sample(logits, shape), scores, likely)
        return np.concatenate([self._on_cells(by_patches, shape), by_masks], 1), logits[:, 0]

    def add_estimate(self, cues: Floats, hints: Hints, shares: Floats) -> None:
        planes = patches.estimate_cues(self.runtime.xp, self.embedding, self._pooled(hints, shares))
        cues[_ESTIMATE] = self._on_cells(planes, shares.shape[1:])

    def _pooled(self, hints: Hints, weights: Floats) -> Floats:
        """What lies beyond a box's window is background."""
        outside = hints.roles[:, 0] & hints.roles[:, 1].any()
        return self.frame.pool(weights, self.embedding.shape, outside.astype(np.float32))

    def _on_cells(self, flat: Floats, shape: tuple[int, ...]) -> Floats:
        planes = np.ascontiguousarray(flat, np.float32).reshape(
            *flat.shape[:-1], *self.embedding.shape
        )
        return self.frame.sample(planes, shape)


def with_advice(cues: Floats, advice: Floats) -> Floats:
    """The default method finds its cues from either end, so these go before its estimate's."""
    before, after = np.split(cues, [-plain.FROM_ESTIMATE], axis=1)
    room = np.zeros_like(cues[:, : patches.FROM_ESTIMATE])
    return np.concatenate([before, advice, room, after], 1)
