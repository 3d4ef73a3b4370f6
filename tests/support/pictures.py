"""Small pictures and files for tests."""

import io
import struct
import zlib

import numpy as np
from PIL import ExifTags, Image


def encode(picture, format="PNG", *, orientation=None, **options):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    buffer = io.BytesIO()
    picture.save(buffer, format, **options)
    return buffer.getvalue()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_header(width, height):
    """A PNG that claims a size and has no pixels: anything that decodes it fails."""
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", b"")


def overlap(a, b):
    """Intersection over union."""
    return (a & b).sum() / (a | b).sum()


def square_on_ground():
    """A 64 x 48 image of a red square on blue, and where the square is."""
    square = np.zeros((48, 64), bool)
    square[12:36, 20:44] = True
    image = np.where(square[..., None], (200, 40, 40), (40, 60, 180))
    return (image + np.random.default_rng(0).integers(-3, 4, image.shape)).astype(np.uint8), square
