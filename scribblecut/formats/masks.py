"""Labels out, as a picture that reads back as scribbles."""

import numpy as np
from PIL import Image

from scribblecut.formats.arrays import Pixels
from scribblecut.formats.labelled import Labelled
from scribblecut.formats.output import picture_bytes
from scribblecut.formats.palette import PALETTE


def mask_picture(labels: Pixels) -> Image.Image:
    """Labels as palette indices or, where they are uint16, as 16-bit grey. Save it as PNG."""
    picture = Image.fromarray(labels)
    if labels.dtype == np.uint8:
        picture.putpalette(PALETTE.tobytes())
    return picture


def png_file(labelled: Labelled) -> bytes:
    return picture_bytes(mask_picture(labelled.labels), ".png")


def confidence_picture(confidence: Pixels) -> Image.Image:
    """Confidence as grey: black for a toss-up, white for sure."""
    return Image.fromarray(np.rint(confidence * 255).astype(np.uint8))
