"""Takes an image in, whole or in pieces, and gives it a handle."""

import asyncio
from collections.abc import AsyncIterable

from scribblecut import wire
from scribblecut.errors import InvalidImageError
from scribblecut.handles import Handle
from scribblecut.jobs.ledger import milliseconds
from scribblecut.request import size_of
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.account import Account
from scribblecut_gateway.jobs import prepare


async def upload(account: Account, pieces: AsyncIterable[pb.UploadImageRequest]) -> Handle:
    image, data, method = pb.Image(), bytearray(), pb.METHOD_UNSPECIFIED
    with account.store.quotas.arriving(account.caller) as hold:
        async for request in pieces:
            piece, form = request.piece, image.WhichOneof("source")
            if form is None:
                image, method = piece, request.method
            elif piece.WhichOneof("source") != form:
                raise InvalidImageError(f"the first piece has image.{form}; so must every other")
            wire.check_bytes(len(data) + piece.ByteSize())
            account.store.quotas.limits(len(data) + piece.ByteSize())
            hold(piece.ByteSize())
            data += piece.encoded or piece.raster.samples
        if image.HasField("raster"):
            image.raster.samples = bytes(data)
        elif image.HasField("encoded"):
            image.encoded = bytes(data)
        del data
        handle = await store_image(account, image)
    await prepare(account, handle.name, account.method(method))
    return handle


def _check(image: pb.Image) -> tuple[Handle, bytes]:
    source = wire.read_image(image, "image", InvalidImageError, headers_only=True)
    if source is None or isinstance(source, Handle):
        raise InvalidImageError("image is missing; set image.encoded or image.raster")
    size, stored = size_of("image", source), image.SerializeToString()
    return Handle.new(size, stored), stored


async def store_image(account: Account, image: pb.Image) -> Handle:
    handle, stored = await asyncio.to_thread(_check, image)
    idle = milliseconds(account.store.settings.idle_seconds)
    await account.admit("store_image", {"pixels": stored}, id=handle.name, idle=idle)
    return handle
