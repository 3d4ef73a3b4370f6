"""Encoded picture files: their size from the header, and their pixels as displayed.

The client and the gateway import this, so it loads Pillow and nothing heavier.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Literal

from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from scribblecut.core import limits
from scribblecut.errors import (
    InvalidImageError,
    InvalidPromptError,
    LimitExceededError,
    ScribblecutError,
)

Field = Literal["image", "scribbles", "mask"]

ERRORS: dict[Field, type[ScribblecutError]] = {
    "image": InvalidImageError,
    "scribbles": InvalidPromptError,
    "mask": InvalidPromptError,
}

# Rasters only: some of Pillow's other readers start programs, such as Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIC = rb"....ftyp(hei|hev|mif1|msf1)"

# These only put a name to a file that has been refused.
_REFUSED = {
    rb"\Z": "empty",
    _HEIC: "a damaged HEIC",
    rb"\xff\x0a|....JXL ": "JPEG XL, which is not supported",
    rb"8BPS": "a Photoshop document, which is not supported",
    rb".{128}DICM": "DICOM, which is not supported",
    rb"%PDF|%!PS|\s*<(\?xml|svg)": "a document (PDF, PostScript or SVG), not pixels",
    rb"\x93NUMPY": "a NumPy file, which must be loaded and passed as an array",
    rb"version https://git-lfs": "a Git LFS pointer, whose content has not been fetched",
    rb"\xff\xd8\xff": "a JPEG that is damaged or has more than 8 bits a sample",
    rb"II[*+]\0|MM\0[*+]": "a TIFF that is damaged or has odd samples, such as CMYK with alpha",
    rb"\x89PNG": "a damaged PNG",
}


class _FloatColourTiff(TiffImagePlugin.TiffImageFile):
    """The header of a TIFF that Pillow has no mode for. OpenCV decodes its pixels."""

    def _setup(self) -> None:
        tags, names = self.tag_v2, ExifTags.Base
        if (
            tags.get(names.SampleFormat, (1,))[0] != 3
            or tags.get(names.PhotometricInterpretation) != 2
        ):
            raise SyntaxError("not float RGB")
        size = tags[names.ImageWidth], tags[names.ImageLength]
        self._mode, self._size = "RGB", size[::-1] if tags.get(names.Orientation, 1) >= 5 else size


def check_pixel_count(field: Field, width: int, height: int) -> None:
    """Refuse a picture that is past the limit."""
    if width * height > limits.MAX_PIXELS:
        raise _too_large(field, f"{width} x {height} is {width * height:,} pixels")


@contextmanager
def reading(field: Field) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into the field's own error."""
    try:
        yield
    except (ScribblecutError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(field, f"too large for Pillow ({error})") from error
    except Exception as error:  # Pillow's decoders raise a dozen types, with no common base.
        raise ERRORS[field](f"{field}: the file is damaged ({error}); save it again") from error


def _open_other(field: Field, data: bytes) -> Image.Image:
    """A file that Pillow does not know by itself."""
    with suppress(SyntaxError):  # This is how Pillow's readers say that a file is not theirs.
        if not re.match(_HEIC, data, re.DOTALL):
            return _FloatColourTiff(io.BytesIO(data))
        # Its wheels are under the GPL, so nothing else may depend on its being installed.
        if find_spec("pillow_heif") is None:
            raise ERRORS[field](f"{field}: the file is a HEIC; install pillow-heif, or convert it")
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
    names = (name for start, name in _REFUSED.items() if re.match(start, data, re.DOTALL))
    raise ERRORS[field](
        f"{field}: the file is {next(names, 'not an image in a known format')}; "
        f"give one of {', '.join(_FORMATS)}, HEIF"
    ) from None


def open_picture(field: Field, data: bytes) -> Image.Image:
    """Read a file's header, and refuse it if it is unreadable or too large."""
    with reading(field):
        try:
            picture: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        except UnidentifiedImageError:
            picture = _open_other(field, data)
    check_pixel_count(field, *picture.size)
    return picture


def check_lossless(field: Field, picture: Image.Image, data: bytes | None = None) -> None:
    """Refuse a map of labels in a format that changes pixel values, and so invents labels."""
    if (
        picture.format in ("JPEG", "MPO", "AVIF", "HEIF")
        or "jpeg" in str(picture.info.get("compression"))
        or (picture.format == "WEBP" and data is not None and b"VP8L" not in data)
    ):
        raise InvalidPromptError(
            f"{field}: the file is a lossy {picture.format}, whose compression smears edges "
            "into labels that nobody drew; export the original as PNG"
        )


def orientation(picture: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied to a picture's pixels."""
    if picture.format == "TIFF":  # Pillow turns a TIFF by itself.
        return 1
    # PNG's own getexif decodes every pixel, in search of a tag after them that viewers ignore.
    value = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def displayed_size(field: Field, picture: Image.Image) -> tuple[int, int]:
    """Width and height after EXIF orientation, from the header alone."""
    with reading(field):
        return picture.size[::-1] if orientation(picture) >= 5 else picture.size


def upright(field: Field, picture: Image.Image) -> Image.Image:
    """Decode a picture and turn it as a viewer would."""
    with reading(field):
        turned = orientation(picture) != 1
        picture.load()
        return ImageOps.exif_transpose(picture) if turned else picture


def _too_large(field: Field, size: str) -> LimitExceededError:
    return LimitExceededError(
        f"{field}: {size}; the limit is {limits.MAX_PIXELS:,} pixels. Crop it or scale it down"
    )
