"""Handles for the images of tools that send, or name, the whole image with every click."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from scribblecut.core.image_handle import ImageHandle
from scribblecut.errors import NotFoundError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.state.jobs import in_background
from scribblecut_gateway.state.uploads import store_image

_MOST_FRAMES = 256
_SHARE = 1 / 8  # of the bytes that a caller may store


@dataclass(frozen=True)
class _Frame:
    handle: ImageHandle
    size: int


class Frames:
    """Each caller's last frames. Older ones are deleted, or a video would fill its storage."""

    def __init__(self) -> None:
        self._kept: defaultdict[str, dict[bytes, _Frame]] = defaultdict(dict)

    async def using[T](
        self,
        ledger: CallerLedger,
        name: str,
        load: Callable[[], Awaitable[bytes]],
        work: Callable[[ImageHandle], Awaitable[T]],
    ) -> T:
        """Do the work on the image of this name, which is loaded only if it is not stored."""
        kept, key = self._kept[ledger.caller], hashlib.sha256(name.encode()).digest()
        if frame := kept.pop(key, None):
            kept[key] = frame
            try:
                return await work(frame.handle)
            except NotFoundError:
                pass  # It has expired.
        data = await load()
        frame = _Frame(await store_image(ledger, pb.Image(encoded=data)), len(data))
        try:
            return await work(frame.handle)
        finally:
            self._keep(ledger, key, frame)

    def _keep(self, ledger: CallerLedger, key: bytes, frame: _Frame) -> None:
        kept, room = self._kept[ledger.caller], _SHARE * ledger.store.quotas.bytes_each
        dropped = [kept.pop(key)] if key in kept else []
        while kept and (
            len(kept) >= _MOST_FRAMES or frame.size + sum(f.size for f in kept.values()) > room
        ):
            dropped.append(kept.pop(next(iter(kept))))
        kept[key] = frame
        for old in dropped:
            in_background(ledger, "delete_image", id=old.handle.name)
