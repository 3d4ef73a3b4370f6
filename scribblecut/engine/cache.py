"""Keeps what was computed from an image alone, so that a further stroke does not pay for it."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

_ENTRY_BYTES = 2048  # for the key and the objects' headers, so that tiny entries are bounded too


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Weighed)


def digest(image: NDArray[Any]) -> bytes:
    """SHA-256 of an array's shape, type and values: no caller can forge another's."""
    summary = hashlib.sha256(repr((image.shape, image.dtype.str)).encode())
    summary.update(np.ascontiguousarray(image).data)
    return summary.digest()


class ImageCache:
    """Drops the least recently used values once they hold more than `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nbytes = 0
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def fetch(self, image: NDArray[Any], key: Hashable, compute: Callable[[], T]) -> T:
        """The value kept for this image and key, or else `compute()`. Nobody may change it.

        The key names the computation and all else that it depends on. No lock is held while
        computing, so two threads that miss at once both compute.
        """
        name = digest(image), key
        with self._lock:
            if name in self._entries:
                self._entries.move_to_end(name)
                kept: T = self._entries[name]
                return kept
        value = compute()
        with self._lock:
            if name not in self._entries and value.nbytes + _ENTRY_BYTES <= self.capacity:
                self._entries[name] = value
                self.nbytes += value.nbytes + _ENTRY_BYTES
                while self.nbytes > self.capacity:
                    self.nbytes -= self._entries.popitem(last=False)[1].nbytes + _ENTRY_BYTES
        return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.nbytes = 0


CACHE = ImageCache(128 * 2**20)  # one for the process, so that all methods share the bound
