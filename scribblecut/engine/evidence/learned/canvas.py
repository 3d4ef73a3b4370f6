"""The default method's canvas, with the image's embedding kept beside it."""

from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import BoundedSemaphore
from typing import Any

from numpy.typing import NDArray

from scribblecut.engine.cache import CACHE
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.canvas import Canvas
from scribblecut.engine.evidence.auto.looks import Looker
from scribblecut.engine.evidence.learned.embedding import USUAL_BYTES, Embedding, embed
from scribblecut.engine.evidence.learned.looks import LearnedLooker
from scribblecut.engine.evidence.learned.runtime import load_runtime
from scribblecut.engine.kernels.backends import Backend

_AHEAD = ThreadPoolExecutor(1, "encoder")
_ROOM_AHEAD = BoundedSemaphore(4)  # images that may wait for that thread


class LearnedCanvas(Canvas):
    def __init__(self, backend: Backend, image: NDArray[Any]) -> None:
        super().__init__(backend, image)
        self._embedding: Embedding | None = None
        self._coming: Future[Embedding] | None = None

    @property
    def nbytes(self) -> int:
        return self._embedding.nbytes if self._embedding else USUAL_BYTES

    def prepare(self) -> bool:
        if self._embedding is None and self._coming is None:
            name = self._name()
            self._embedding = CACHE.get(name)
            if self._embedding is None and _ROOM_AHEAD.acquire(blocking=False):
                self._coming = _AHEAD.submit(CACHE.fetch_named, name, self._embed)
                self._coming.add_done_callback(lambda _: _ROOM_AHEAD.release())
        return self._embedding is not None or (self._coming is not None and self._coming.done())

    def _name(self) -> Hashable:
        return CACHE.name(self.image, ("embedding", self.backend.name))

    def _embed(self) -> Embedding:
        return embed(load_runtime(self.backend.name), self.image)

    def _embedded(self) -> Embedding:
        """An image that still waits for the thread is encoded here, ahead of the others."""
        if self._embedding is None:
            coming, self._coming = self._coming, None
            if coming is None or coming.cancel():
                self._embedding = CACHE.fetch_named(self._name(), self._embed)
            else:
                self._embedding = coming.result()
        return self._embedding

    def looker(self, draft: Draft) -> Looker:
        return LearnedLooker(self.image, draft, load_runtime(self.backend.name), self._embedded())
