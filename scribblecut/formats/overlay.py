"""Labels out, tinted over the image for a person to check."""

import cv2
import numpy as np
from PIL import Image

from scribblecut.formats.arrays import Pixels
from scribblecut.formats.palette import id_colour
from scribblecut.formats.tables import look_up, values_in

_TINT = 0.4
_PIXELS_PER_OUTLINE_STEP = 1500


def overlay_picture(image: Pixels, labels: Pixels) -> Image.Image:
    """Tint each region of an RGB image, as `read_image` returns it, and outline it."""
    table = np.zeros((3, 256**labels.itemsize), np.uint8)
    for label in values_in(labels):
        table[:, label] = id_colour(label)
    colours = cv2.merge([look_up(channel, labels) for channel in table])
    overlay = cv2.addWeighted(_for_display(image), 1 - _TINT, colours, _TINT, 0)
    width = 3 + 2 * (max(labels.shape) // _PIXELS_PER_OUTLINE_STEP)
    outline = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8)) > 0
    overlay[outline] = colours[outline]
    return Image.fromarray(overlay)


def _for_display(image: Pixels) -> Pixels:
    """Deep images seldom fill their type's range, so they are stretched to fill the screen's."""
    if image.dtype == np.uint8:
        return image
    return cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
