"""Images in: a file or an array as the RGB pixels that the engine takes."""

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from scribblecut.errors import InvalidImageError
from scribblecut.formats.arrays import Pixels, image_pixels, picture_pixels
from scribblecut.formats.files import open_picture, orientation, reading

# For each EXIF orientation: whether to swap the axes, and then the step down and across.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_PNG_BIT_DEPTH_OFFSET = 24


def read_image(image: bytes | Pixels) -> Pixels:
    """Return a request's image as displayed: C-order H x W x 3 of uint8, uint16 or float32."""
    pixels = np.atleast_3d(_decode(image) if isinstance(image, bytes) else image)
    if pixels.dtype == np.float32 and not np.isfinite(pixels).all():
        raise InvalidImageError(
            "image holds NaN, infinity or a value past float32's range; replace them, "
            "for instance with numpy.nan_to_num"
        )
    if pixels.shape[2] in (2, 4):
        pixels = _flatten(pixels)
    if pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(pixels)


def _decode(data: bytes) -> Pixels:
    picture = open_picture("image", data)
    if not _is_deep_colour(picture, data):
        return picture_pixels(picture)
    # Pillow would keep only the high byte of each sample.
    with reading("image"):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError("its deep samples do not decode")
        order = cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB
        pixels = cv2.cvtColor(pixels, order)
        swap, down, across = _TURNS[orientation(picture)]
        return image_pixels((pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across])


def _is_deep_colour(picture: Image.Image, data: bytes) -> bool:
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        tags = picture.tag_v2
        deep = bool(tags[ExifTags.Base.BitsPerSample][0] >= 16)
        if deep and tags.get(ExifTags.Base.PlanarConfiguration, 1) != 1:
            # Pillow and OpenCV both return scrambled pixels for these, and report no error.
            raise InvalidImageError(
                "image: the file is a deep TIFF stored plane by plane, which is not supported; "
                "save it with interleaved channels, or as PNG"
            )
        return deep
    return picture.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] == 16


def _flatten(pixels: Pixels) -> Pixels:
    """Lay a picture with alpha on white. Deep pictures have no set white: it is their brightest."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = alpha.max()
    if opaque <= 0:
        raise InvalidImageError("image is wholly transparent; drop its alpha channel")
    if alpha.min() == opaque:
        return colour
    white = np.float32(255 if pixels.dtype == np.uint8 else colour.max())
    flat: Pixels = colour - white
    flat *= np.maximum(alpha, 0) / np.float32(opaque)
    flat += white
    return flat if pixels.dtype == np.float32 else np.rint(flat, out=flat).astype(pixels.dtype)
