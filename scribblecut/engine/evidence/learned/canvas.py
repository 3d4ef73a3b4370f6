"""The default method's canvas, with the image's embedding kept beside it."""

from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from threading import BoundedSemaphore
from typing import Any

from numpy.typing import NDArray

from scribblecut.engine.cache import CACHE
from scribblecut.engine.evidence.auto.canvas import Canvas
from scribblecut.engine.evidence.auto.cell_marks import CellMarks
from scribblecut.engine.evidence.auto.scene import Floats, Scene, Window
from scribblecut.engine.evidence.learned.embedding import USUAL_BYTES, Embedding, embed
from scribblecut.engine.evidence.learned.frame import Frame
from scribblecut.engine.evidence.learned.masks import uses_likely
from scribblecut.engine.evidence.learned.model_cues import ModelCues, with_model_cues
from scribblecut.engine.evidence.learned.runtime import load_runtime
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.marks import Marks

_AHEAD = ThreadPoolExecutor(1, "encoder")
_ROOM_AHEAD = BoundedSemaphore(4)  # images that may wait for that thread


class LearnedCanvas(Canvas):
    def __init__(self, backend: Backend, image: NDArray[Any]) -> None:
        super().__init__(backend, image)
        self._embedding: Embedding | None = None
        self._coming: Future[Embedding] | None = None

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self._embedding.nbytes if self._embedding else USUAL_BYTES)

    def prepare(self) -> bool:
        if self._embedding is None and self._coming is None:
            name = self._name()
            self._embedding = CACHE.get(name)
            if self._embedding is None and _ROOM_AHEAD.acquire(blocking=False):
                self._coming = _AHEAD.submit(CACHE.fetch_named, name, self._embed)
                self._coming.add_done_callback(lambda _: _ROOM_AHEAD.release())
        return self._embedding is not None or (self._coming is not None and self._coming.done())

    def _name(self) -> Hashable:
        return CACHE.name(self._image, ("embedding", self.backend.name))

    def _embed(self) -> Embedding:
        return embed(load_runtime(self.backend.name), self._image)

    def _embedded(self) -> Embedding:
        """An image that still waits for the thread is encoded here, ahead of the others."""
        if self._embedding is None:
            coming, self._coming = self._coming, None
            if coming is None or coming.cancel():
                self._embedding = CACHE.fetch_named(self._name(), self._embed)
            else:
                self._embedding = coming.result()
        return self._embedding

    def _look_at(self, window: Window) -> Scene:
        frame = Frame.of(window, *self._image.shape[:2])
        self._models = ModelCues(load_runtime(self.backend.name), self._embedded(), frame)
        return replace(super()._look_at(window), reader="learned")

    def _cues(
        self,
        scene: Scene,
        marks: Marks,
        cell_marks: CellMarks,
        from_seeds: Floats,
        likely: Floats | None = None,
    ) -> tuple[Floats, Floats | None]:
        model_cues, logits = self._models.from_prompts(marks, cell_marks, likely)
        cues, _ = super()._cues(scene, marks, cell_marks, from_seeds)
        return with_model_cues(cues, model_cues), self._models.frame.sample(
            logits, scene.edges.shape
        )

    def _looks_twice(self, marks: Marks, cell_marks: CellMarks) -> bool:
        return uses_likely(marks, cell_marks)

    def _add_estimate(
        self, cues: Floats, scene: Scene, cell_marks: CellMarks, shares: Floats
    ) -> None:
        super()._add_estimate(cues, scene, cell_marks, shares)
        self._models.add_estimate(cues, cell_marks, shares)
