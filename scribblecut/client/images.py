"""Uploading an image, and uploading it again when its handle has expired."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from scribblecut import wire
from scribblecut.client.connection import Connection
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import check_method
from scribblecut.errors import NotFoundError
from scribblecut.formats.sources import Source, load_image, size_of
from scribblecut.v1 import segmentation_pb2 as pb

_PIECE_BYTES = 2**20


@dataclass(eq=False)
class UploadedImage:
    """Stands for an image in any call. It keeps a copy, to upload again if the handle expires."""

    handle: str
    width: int
    height: int
    _image: pb.Image = field(repr=False)


def _as_message(source: Source) -> pb.Image:
    image, message = load_image(source), pb.Image()
    size_of("image", image)
    wire.check_bytes(wire.count_bytes(image))
    wire.write_image(message, image)
    return message


def _pieces(image: pb.Image) -> Iterator[pb.UploadImageRequest]:
    data, raster = image.encoded or image.raster.samples, image.raster
    shape = {name: getattr(raster, name) for name in ("width", "height", "channels", "sample_type")}
    for start in range(0, len(data), _PIECE_BYTES):
        part = data[start : start + _PIECE_BYTES]
        if image.HasField("raster"):
            yield pb.UploadImageRequest(piece=pb.Image(raster=pb.Raster(samples=part, **shape)))
        else:
            yield pb.UploadImageRequest(piece=pb.Image(encoded=part))


async def _send(
    connection: Connection, image: pb.Image, method: str | None = None
) -> UploadedImage:
    def stream() -> Iterator[pb.UploadImageRequest]:
        for request in _pieces(image):
            request.method = wire.method_number(method) if method else pb.METHOD_UNSPECIFIED
            yield request

    reply = await connection.call("UploadImage", stream)
    return UploadedImage(reply.handle, reply.width, reply.height, image)


async def upload(connection: Connection, source: Source, method: str | None) -> UploadedImage:
    if method is not None:
        check_method(method, "auto", {})
    image = await connection.transport.compute(lambda: _as_message(source))
    return await _send(connection, image, method)


async def with_image[T](
    connection: Connection,
    image: Source | UploadedImage,
    use: Callable[[Source | ImageHandle], Awaitable[T]],
) -> T:
    if not isinstance(image, UploadedImage):
        return await use(image)
    handle = image.handle
    try:
        return await use(ImageHandle(handle))
    except NotFoundError:
        if image.handle == handle:  # Otherwise another call has uploaded it since.
            image.handle = (await _send(connection, image._image)).handle
        return await use(ImageHandle(image.handle))
