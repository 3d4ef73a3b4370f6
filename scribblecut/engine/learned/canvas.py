"""The default method's canvas, with the image's embedding kept beside it."""

from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from threading import BoundedSemaphore
from typing import Any

from numpy.typing import NDArray

from scribblecut.engine.auto.canvas import Canvas
from scribblecut.engine.auto.hints import Hints
from scribblecut.engine.auto.scene import Floats, Scene, Window
from scribblecut.engine.backends import Backend
from scribblecut.engine.cache import CACHE
from scribblecut.engine.learned.advice import Adviser, with_advice
from scribblecut.engine.learned.embedding import USUAL_BYTES, Embedding, embed
from scribblecut.engine.learned.frame import Frame
from scribblecut.engine.learned.masks import uses_likely
from scribblecut.engine.learned.runtime import load_runtime
from scribblecut.engine.learned.sources import check_installed
from scribblecut.engine.marks import Marks

_AHEAD = ThreadPoolExecutor(1, "encoder")
_ROOM_AHEAD = BoundedSemaphore(4)  # images that may wait for that thread


class LearnedCanvas(Canvas):
    def __init__(self, backend: Backend, image: NDArray[Any]) -> None:
        check_installed()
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
        self._adviser = Adviser(load_runtime(self.backend.name), self._embedded(), frame)
        return replace(super()._look_at(window), reader="learned")

    def _cues(
        self,
        scene: Scene,
        marks: Marks,
        hints: Hints,
        from_seeds: Floats,
        likely: Floats | None = None,
    ) -> tuple[Floats, Floats | None]:
        advice, logits = self._adviser.advise(marks, hints, likely)
        cues, _ = super()._cues(scene, marks, hints, from_seeds)
        return with_advice(cues, advice), self._adviser.frame.sample(logits, scene.edges.shape)

    def _looks_twice(self, marks: Marks, hints: Hints) -> bool:
        return uses_likely(marks, hints)

    def _add_estimate(self, cues: Floats, scene: Scene, hints: Hints, shares: Floats) -> None:
        super()._add_estimate(cues, scene, hints, shares)
        self._adviser.add_estimate(cues, hints, shares)
