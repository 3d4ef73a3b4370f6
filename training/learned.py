"""What the network of `learned` is fitted to.

The pretrained networks are slow, so a case is never warped and each example is used several times.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch

from scribblecut.engine.evidence.auto.cell_marks import CellMarks, marks_on_cells
from scribblecut.engine.evidence.auto.cues import add_estimate, add_guess, prompt_cues, seed_costs
from scribblecut.engine.evidence.auto.network import Network
from scribblecut.engine.evidence.auto.scene import Scene, prepare, resized
from scribblecut.engine.evidence.learned.frame import Frame
from scribblecut.engine.evidence.learned.model_cues import ModelCues, with_model_cues
from scribblecut.engine.evidence.learned.runtime import load_runtime
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.marks import Marks
from training.cases import Case
from training.embeddings import embedding_of
from training.losses import Loss, mistakes, shares_in
from training.networks import UNet, as_batch
from training.prompts import correct, random_prompts
from training.views import random_view

_BOXED = 0.14
_FRESH, _CORRECTED = 0.25, 0.1  # of the steps: those that make a new example, of either kind
_POOL = 500


@dataclass(frozen=True, eq=False)
class Example:
    """A correction has the `last` labels' shares, and the error that it points at."""

    scene: Scene
    models: ModelCues
    marks: Marks
    truth: np.ndarray
    cell_marks: CellMarks | None = None
    cues: np.ndarray | None = None
    last: np.ndarray | None = None
    pointed_at: np.ndarray | float = 0.0

    def with_cues(self) -> "Example":
        cell_marks = marks_on_cells(self.marks, self.scene.grid.height, self.scene.grid.width)
        costs = np.array([seed_costs(self.scene, seeds) for seeds in cell_marks.seeds])
        model_cues, _ = self.models.from_prompts(self.marks, cell_marks)
        cues = with_model_cues(prompt_cues(self.scene, cell_marks, costs), model_cues)
        return replace(self, cell_marks=cell_marks, cues=np.asarray(cues, np.float16))

    def corrected(self, shares: np.ndarray, rng: np.random.Generator) -> "Example":
        labels = np.argmax([resized(plane, *self.truth.shape) for plane in shares], 0) + 1
        marks = replace(self.marks, pixels=self.marks.pixels.copy())
        error = shares_in(correct(marks.pixels, labels, self.truth, rng), [True])[0]
        last = shares_in(labels, range(1, marks.count + 1))
        return replace(self, marks=marks, last=last, pointed_at=error).with_cues()


def learned_loss(
    network: UNet, describe: Network, cases: list[Case], rng: np.random.Generator
) -> Loss:
    sets = Counter(case.folder.parent for case in cases)
    chances = [1 / (len(sets) * sets[case.folder.parent]) for case in cases]
    pool: list[Example] = []

    def new_example() -> Example:
        case = cases[rng.choice(len(cases), p=chances)]
        view = random_view(case, rng, rng.random() < _BOXED, moved=False)
        if (prompts := random_prompts(view, rng)) is None:
            return new_example()
        shape = (view.truth.shape[0] // 2, view.truth.shape[1] // 2)
        models = ModelCues(
            load_runtime("cpu"), embedding_of(case), Frame.of(view.window, *case.truth.shape)
        )
        return Example(
            prepare(load_backend("cpu"), view.image, describe, shape), models, *prompts
        ).with_cues()

    def keep(example: Example) -> Example:
        pool[:] = [*pool[-_POOL:], example]
        return example

    def loss() -> torch.Tensor:
        fresh = len(pool) < _POOL // 10 or rng.random() < _FRESH
        example = keep(new_example()) if fresh else pool[rng.integers(len(pool))]
        scene, cell_marks, cues = (
            example.scene,
            example.cell_marks,
            np.asarray(example.cues, np.float32),
        )
        assert cell_marks is not None
        wanted = torch.from_numpy(shares_in(example.truth, range(1, len(cues) + 1)))
        shares = example.last if rng.random() < 0.8 else None
        losses = []
        for _ in range(2 if shares is None else 1):
            if shares is None:
                add_guess(cues, scene, cell_marks)
            else:
                add_estimate(cues, scene, cell_marks, shares)
                example.models.add_estimate(cues, cell_marks, shares)
            mirrored = [3] if rng.random() < 0.5 else []
            logits = network(as_batch(cues).flip(mirrored))[0].flip(mirrored)[:, 0]
            losses.append(mistakes(logits, wanted, torch.as_tensor(example.pointed_at)))
            shares = logits.detach().softmax(0).numpy()
        if rng.random() < _CORRECTED and shares is not None:
            keep(example.corrected(shares, rng))
        return sum(losses) / len(losses)

    return loss
