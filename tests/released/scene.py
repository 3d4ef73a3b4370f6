"""The picture and the prompts that the stored fixtures were made from. Each answer is certain."""

import io

import numpy as np
from PIL import Image

from scribblecut import Stroke

KEY = "the-key-of-the-stored-fixtures"
GROUND, RED, YELLOW, GREEN = 1, 2, 3, 700
_SQUARES = {RED: (20, (220, 50, 40)), YELLOW: (85, (230, 220, 60)), GREEN: (150, (40, 200, 70))}

TRUTH = np.full((100, 200), GROUND, np.uint16)
PIXELS = np.full((100, 200, 3), (40, 60, 160), np.uint8)
STROKES = {GROUND: Stroke(GROUND, [(5, 95), (5, 5), (195, 5), (195, 95), (5, 95)], 5)}
for _label, (_left, _colour) in _SQUARES.items():
    TRUTH[35:65, _left : _left + 30], PIXELS[35:65, _left : _left + 30] = _label, _colour
    STROKES[_label] = Stroke(_label, [(_left + 8, 50), (_left + 22, 50)], 5)
RED_BOX = (14, 29, 56, 71)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


IMAGE = png(PIXELS)
SCRIBBLES = png(np.where(np.arange(100)[:, None] % 10 == 0, TRUTH, 0).astype(np.uint16))
