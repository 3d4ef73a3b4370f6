"""The pretrained networks' cues, set among those of the default method."""

from dataclasses import dataclass

import numpy as np

from scribblecut.engine.evidence.auto import cues as plain
from scribblecut.engine.evidence.auto.cell_marks import CellMarks
from scribblecut.engine.evidence.auto.scene import Floats
from scribblecut.engine.evidence.learned import masks, patches
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.evidence.learned.frame import Frame
from scribblecut.engine.evidence.learned.runtime import Runtime
from scribblecut.engine.marks import Marks

CUES = plain.CUES + patches.FROM_SEEDS + masks.FROM_MASKS + patches.FROM_ESTIMATE
_ESTIMATE = np.s_[:, -plain.FROM_ESTIMATE - patches.FROM_ESTIMATE : -plain.FROM_ESTIMATE]


@dataclass(frozen=True, eq=False)
class ModelCues:
    """Turns prompts into SAM's and DINOv2's cues, for one window of one image."""

    runtime: Runtime
    embedding: Embedding
    frame: Frame

    def from_prompts(
        self, marks: Marks, cell_marks: CellMarks, likely: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The cues that follow from the prompts, and each label's main mask over the image."""
        shape, seeds = (
            cell_marks.seeds.shape[1:],
            self._pooled(cell_marks, cell_marks.seeds.astype(np.float32)),
        )
        by_patches, walked = patches.seed_cues(self.runtime.xp, self.embedding, seeds)
        likely = self._on_cells(walked, shape) if likely is None else likely
        logits, scores = masks.ask_for_masks(
            self.runtime, self.embedding, self.frame, marks, cell_marks, likely
        )
        by_masks = masks.mask_cues(self.frame.sample(logits, shape), scores, likely)
        return np.concatenate([self._on_cells(by_patches, shape), by_masks], 1), logits[:, 0]

    def add_estimate(self, cues: Floats, cell_marks: CellMarks, shares: Floats) -> None:
        planes = patches.estimate_cues(
            self.runtime.xp, self.embedding, self._pooled(cell_marks, shares)
        )
        cues[_ESTIMATE] = self._on_cells(planes, shares.shape[1:])

    def _pooled(self, cell_marks: CellMarks, weights: Floats) -> Floats:
        """Each label's weight on each of DINOv2's patches. Beyond a box's window is background."""
        outside = cell_marks.roles[:, 0] & cell_marks.roles[:, 1].any()
        return self.frame.pool(weights, self.embedding.shape, outside.astype(np.float32))

    def _on_cells(self, flat: Floats, shape: tuple[int, ...]) -> Floats:
        planes = np.ascontiguousarray(flat, np.float32).reshape(
            *flat.shape[:-1], *self.embedding.shape
        )
        return self.frame.sample(planes, shape)


def with_model_cues(cues: Floats, model_cues: Floats) -> Floats:
    """Insert them before the cues of the estimate, which `auto` finds by counting from the end."""
    before, after = np.split(cues, [-plain.FROM_ESTIMATE], axis=1)
    room = np.zeros_like(cues[:, : patches.FROM_ESTIMATE])
    return np.concatenate([before, model_cues, room, after], 1)
