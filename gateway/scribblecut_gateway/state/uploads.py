"""Takes an image in, whole or in pieces, and gives it a handle."""

import asyncio
from collections.abc import AsyncIterable

from scribblecut import wire
from scribblecut.core.image_handle import ImageHandle
from scribblecut.errors import InvalidImageError
from scribblecut.formats.sources import size_of
from scribblecut.jobs.ledger import milliseconds
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.state.jobs import prepare


async def upload(ledger: CallerLedger, pieces: AsyncIterable[pb.UploadImageRequest]) -> ImageHandle:
    image, data, method = pb.Image(), bytearray(), pb.METHOD_UNSPECIFIED
    with ledger.store.quotas.arriving(ledger.caller) as hold:
        async for request in pieces:
            piece, form = request.piece, image.WhichOneof("source")
            if form is None:
                image, method = piece, request.method
            elif piece.WhichOneof("source") != form:
                raise InvalidImageError(f"the first piece has image.{form}; so must every other")
            wire.check_bytes(len(data) + piece.ByteSize())
            ledger.store.quotas.limits(len(data) + piece.ByteSize())
            hold(piece.ByteSize())
            data += piece.encoded or piece.raster.samples
        if image.HasField("raster"):
            image.raster.samples = bytes(data)
        elif image.HasField("encoded"):
            image.encoded = bytes(data)
        del data
        handle = await store_image(ledger, image)
    await prepare(ledger, handle.name, ledger.method(method))
    return handle


def _check(image: pb.Image) -> tuple[ImageHandle, bytes]:
    source = wire.read_image(image, "image", InvalidImageError, headers_only=True)
    if source is None or isinstance(source, ImageHandle):
        raise InvalidImageError("image is missing; set image.encoded or image.raster")
    size, stored = size_of("image", source), image.SerializeToString()
    return ImageHandle.new(size, stored), stored


async def store_image(ledger: CallerLedger, image: pb.Image) -> ImageHandle:
    handle, stored = await asyncio.to_thread(_check, image)
    idle = milliseconds(ledger.store.settings.idle_seconds)
    await ledger.admit("store_image", {"pixels": stored}, id=handle.name, idle=idle)
    return handle
