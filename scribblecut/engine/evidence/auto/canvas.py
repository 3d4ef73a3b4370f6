"""One image, and what was computed from it for earlier prompts. Keeping that changes no answer."""

from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.methods.auto import AutoParameters
from scribblecut.engine.clock import Clock
from scribblecut.engine.evidence.auto.cell_marks import CellMarks, marks_on_cells
from scribblecut.engine.evidence.auto.clicks import enforce_clicks
from scribblecut.engine.evidence.auto.cues import add_estimate, prompt_cues, seed_costs
from scribblecut.engine.evidence.auto.edits import plan_edit, shares_of
from scribblecut.engine.evidence.auto.label_costs import (
    certainty_of,
    confidence_in,
    label_costs,
    probabilities,
    read_cues,
)
from scribblecut.engine.evidence.auto.partition import partition
from scribblecut.engine.evidence.auto.refine import to_full_size
from scribblecut.engine.evidence.auto.scene import Floats, Scene, Window, grid_shape, prepare
from scribblecut.engine.evidence.auto.tiles import Bytes
from scribblecut.engine.evidence.auto.weights import load_network
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.marks import Marks
from scribblecut.engine.solution import Solution
from scribblecut.engine.terms.seeds import crop_to_box


class Canvas:
    """The image is H x W x 3, and must not change while the canvas is in use."""

    def __init__(self, backend: Backend, image: NDArray[Any]) -> None:
        self.backend = backend
        self._image = image
        self._window: Window | None = None
        self._scene: Scene
        self._seed_costs: dict[bytes, Floats] = {}

    @property
    def nbytes(self) -> int:
        """The memory that it holds, besides the image."""
        if self._window is None:
            return 0
        held = [*vars(self._scene).values(), *self._scene.levels, *self._seed_costs.values()]
        owned = (array for array in held if getattr(array, "base", None) is not self._image)
        return sum(getattr(array, "nbytes", 0) for array in owned)

    def _look_at(self, window: Window) -> Scene:
        if window != self._window:
            image = np.ascontiguousarray(self._image[window])
            network = load_network(self.backend, "image")
            self._scene = prepare(self.backend, image, network, grid_shape(*image.shape[:2]))
            self._window, self._seed_costs = window, {}
        return self._scene

    def _costs_from_seeds(self, cell_marks: CellMarks) -> Floats:
        """Each label's `seed_costs`. Only a label whose seeds have changed is measured again."""
        keys, kept = [seeds.tobytes() for seeds in cell_marks.seeds], self._seed_costs
        self._seed_costs = {
            key: kept[key] if key in kept else seed_costs(self._scene, seeds)
            for key, seeds in zip(keys, cell_marks.seeds, strict=True)
        }
        return np.array([self._seed_costs[key] for key in keys])

    def prepare(self) -> bool:
        """Start on any slow work that needs no prompt, and return whether it is done."""
        return True

    def _cues(
        self,
        scene: Scene,
        marks: Marks,
        cell_marks: CellMarks,
        from_seeds: Floats,
        likely: Floats | None = None,
    ) -> tuple[Floats, Floats | None]:
        """The network's inputs, and perhaps each label's logits, to place its boundaries by."""
        return prompt_cues(scene, cell_marks, from_seeds), None

    def _looks_twice(self, marks: Marks, cell_marks: CellMarks) -> bool:
        """Whether the cues would gain by knowing where each label is `likely`."""
        return False

    def _add_estimate(
        self, cues: Floats, scene: Scene, cell_marks: CellMarks, shares: Floats
    ) -> None:
        add_estimate(cues, scene, cell_marks, shares)

    def solve(
        self, marks: Marks, parameters: AutoParameters, clock: Clock, last: Bytes | None = None
    ) -> Solution:
        """Label the image or, given the `last` labels, correct them around marks that differ."""
        window, inside = crop_to_box(marks)
        if marks.box is None or marks.background is None or marks.box_label is None:
            return self._solve_window(window, marks, parameters, clock, last)

        # A label that is marked only far outside the box does not compete within it.
        roles = marks.background, marks.box_label
        present = np.union1d(np.unique(inside.pixels[inside.pixels != 0]) - 1, roles).astype(
            np.uint8
        )
        background, box_label = np.searchsorted(present, roles).tolist()
        numbers = np.full(256, background, np.uint8)
        numbers[present] = range(len(present))
        pixels = np.append(np.uint8(0), numbers + 1)[inside.pixels]
        inside = Marks(pixels, len(present), inside.box, box_label, background)
        before = None if last is None else numbers[last[window]]
        solution = self._solve_window(window, inside, parameters, clock, before)

        labels = np.full(marks.pixels.shape, marks.background, np.uint8)
        labels[window] = present[solution.labels]
        x0, y0, x1, y1 = marks.box
        if last is None and not (labels[y0:y1, x0:x1] == marks.box_label).any():
            labels[y0:y1, x0:x1] = marks.box_label  # A box says that there is an object.
        cv2.copyTo(marks.pixels - np.uint8(1), marks.pixels, labels)
        confidence = None
        if solution.confidence is not None:
            confidence = np.ones(labels.shape, np.float32)
            confidence[window] = solution.confidence
        return replace(solution, labels=labels, confidence=confidence)

    def _solve_window(
        self,
        window: Window,
        marks: Marks,
        parameters: AutoParameters,
        clock: Clock,
        last: Bytes | None,
    ) -> Solution:
        """The marks, the last labels and the answer are all of the window alone."""
        scene = self._look_at(window)
        clock.lap("image")

        cell_marks = marks_on_cells(marks, scene.grid.height, scene.grid.width)
        from_seeds = self._costs_from_seeds(cell_marks)
        cues, outlines = self._cues(scene, marks, cell_marks, from_seeds)
        enforce = partial(enforce_clicks, scene, cell_marks, from_seeds)
        if last is None:
            costs, edit = label_costs(scene, cell_marks, cues, enforce, self._add_estimate), None
            if self._looks_twice(marks, cell_marks):
                cues, outlines = self._cues(
                    scene, marks, cell_marks, from_seeds, probabilities(costs)
                )
                costs = label_costs(scene, cell_marks, cues, enforce, self._add_estimate)
        else:
            shares = shares_of(last, marks.count, scene)
            self._add_estimate(cues, scene, cell_marks, shares)
            costs, edit = plan_edit(scene, marks, last, shares, cues, enforce)
        clock.lap("costs")

        solution = partition(scene, marks, costs, parameters.boundary_weight, edit, outlines)
        solution = to_full_size(scene, marks, solution, parameters.boundary_weight, edit)
        solution = replace(solution, certainty=certainty_of(costs) if edit is None else None)
        if not parameters.confidence:
            return solution
        costs = costs if edit is None else read_cues(scene, cues)
        return replace(solution, confidence=confidence_in(solution.labels, costs, marks))
