"""Images, scribbles and masks as messages: a file, an array or a handle."""

from typing import Any

from numpy.typing import NDArray

from scribblecut.core.image_handle import ImageHandle
from scribblecut.errors import ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_raster, write_raster


def write_image(
    image: pb.Image, source: bytes | NDArray[Any] | ImageHandle, *, as_runs: bool = False
) -> None:
    if isinstance(source, ImageHandle):
        image.handle = source.name
    elif isinstance(source, bytes):
        image.encoded = source
    else:
        write_raster(image.raster, source, as_runs=as_runs)


def read_image(
    image: pb.Image, field: str, error: type[ScribblecutError], headers_only: bool = False
) -> bytes | NDArray[Any] | ImageHandle | None:
    if image.HasField("url"):
        raise error(f"{field} is a url, which only a batch takes; send the file's bytes")
    if image.HasField("handle"):
        return ImageHandle(image.handle)
    if image.HasField("raster"):
        return read_raster(image.raster, field, error, headers_only=headers_only)
    return image.encoded if image.HasField("encoded") else None
