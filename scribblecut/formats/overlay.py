"""Labels out, with the image: tinted over it for a person to check, or cutting it out."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from scribblecut.core.look_up import look_up, values_in
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.labelled import Labelled
from scribblecut.formats.output import picture_bytes
from scribblecut.formats.palette import id_colour

_TINT = 0.4
_THUMBNAIL = 320  # pixels along the longer side
_PIXELS_PER_OUTLINE_STEP = 1500


def overlay_picture(image: Pixels, labels: Pixels, background: int | None = None) -> Image.Image:
    """Tint each region of an RGB image, as `read_image` returns it, and outline it.

    The background is dimmed instead.
    """
    table = np.zeros((3, 256**labels.itemsize), np.uint8)
    for label in values_in(labels):
        table[:, label] = 0 if label == background else id_colour(label)
    colours = cv2.merge([look_up(channel, labels) for channel in table])
    overlay = cv2.addWeighted(_for_display(image), 1 - _TINT, colours, _TINT, 0)
    width = 3 + 2 * (max(labels.shape) // _PIXELS_PER_OUTLINE_STEP)
    outline = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8))
    outline = (outline > 0).view(np.uint8)
    return Image.fromarray(cv2.copyTo(colours, outline, overlay))


def overlay_file(labelled: Labelled) -> bytes:
    return picture_bytes(
        overlay_picture(labelled.pixels(), labelled.labels, labelled.background), ".jpg"
    )


def thumbnail_file(labelled: Labelled) -> bytes:
    """A small overlay."""
    height, width = labelled.labels.shape
    scale = min(_THUMBNAIL / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    labels = cv2.resize(labelled.labels, size, interpolation=cv2.INTER_NEAREST)
    return overlay_file(replace(labelled, labels=labels, image=cv2.resize(labelled.pixels(), size)))


def cutout_file(labelled: Labelled) -> bytes:
    """All but the background or, where there is none, the lowest label. What is cut is erased."""
    cut = min(values_in(labelled.labels)) if labelled.background is None else labelled.background
    rgba = cv2.cvtColor(_for_display(labelled.pixels()), cv2.COLOR_RGB2RGBA)
    rgba[labelled.labels == cut] = 0
    return picture_bytes(Image.fromarray(rgba), ".png")


def _for_display(image: Pixels) -> Pixels:
    """Deep images seldom fill their type's range, so they are stretched to fill the screen's."""
    if image.dtype == np.uint8:
        return image
    return cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
