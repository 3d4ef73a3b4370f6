"""Keeps what was computed from an image alone, so that a further stroke does not pay for it."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any, Protocol

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

_ENTRY_BYTES = 2048  # for the key and the objects' headers, so that tiny entries are bounded too


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


def weight(value: Weighed) -> int:
    return value.nbytes + _ENTRY_BYTES


def digest(image: NDArray[Any]) -> bytes:
    """SHA-256 of an array's shape, type and values: no caller can forge another's."""
    summary = hashlib.sha256(repr((image.shape, image.dtype.str)).encode())
    summary.update(np.ascontiguousarray(image).data)
    return summary.digest()


class ImageCache:
    """Drops the least recently used values once they hold more than `capacity` bytes.

    Attributes:
        owner: A value is found only under the owner that it was stored under, so that no caller
            of a worker can tell from a quick answer that another has sent the same image.
    """

    def __init__(self, capacity: int) -> None:
        self.owner = ""
        self._entries: LRUCache[Hashable, Any] = LRUCache(capacity, weight)
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        return int(self._entries.currsize)

    def fetch[T: Weighed](self, image: NDArray[Any], key: Hashable, compute: Callable[[], T]) -> T:
        """The value kept for this image and key, or else `compute()`. Nobody may change it.

        The key names the computation and all else that it depends on. No lock is held while
        computing, so two threads that miss at once both compute.
        """
        return self.fetch_named(self.name(image, key), compute)

    def name(self, image: NDArray[Any], key: Hashable) -> Hashable:
        """A key that holds the present owner, so that another thread may use it later."""
        return self.owner, digest(image), key

    def get(self, name: Hashable) -> Any:
        with self._lock:
            return self._entries.get(name)

    def fetch_named[T: Weighed](self, name: Hashable, compute: Callable[[], T]) -> T:
        value: T | None = self.get(name)
        if value is None:
            value = compute()
            with self._lock, suppress(ValueError):  # It is larger than the cache.
                self._entries[name] = value
        return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


CACHE = ImageCache(128 * 2**20)  # one for the process, so that all methods share the bound
