"""The colour of each label, and the label of each colour.

A colour is rounded to six levels a channel. The 210 of those that are not grey have the ids 1 to
210, and a grey's id is its value. So a colour means the same in every file, and a mask shows each
region in the colour of its strokes.
"""

from itertools import product

import numpy as np

Colour = tuple[int, int, int]

_STEP = 51
_FIRST: list[Colour] = [
    (255, 0, 0),
    (0, 255, 0),
    (0, 0, 255),
    (255, 255, 0),
    (255, 0, 255),
    (0, 255, 255),
    (255, 153, 0),
    (153, 0, 255),
]
_OTHERS = [
    (r, g, b)
    for r, g, b in product(range(0, 256, _STEP), repeat=3)
    if not r == g == b and (r, g, b) not in _FIRST
]
# A stride coprime to their number visits each once, and keeps neighbouring ids far apart.
_COLOURS = _FIRST + [_OTHERS[(n + 1) * 89 % len(_OTHERS)] for n in range(len(_OTHERS))]
_IDS = {colour: n for n, colour in enumerate(_COLOURS, start=1)}
# The ids above those of the colours borrow tints of them.
_TINTS = [(r // 2 + 90, g // 2 + 90, b // 2 + 90) for r, g, b in _COLOURS[: 254 - len(_COLOURS)]]

PALETTE = np.array([(0, 0, 0), *_COLOURS, *_TINTS, (255, 255, 255)], np.uint8)


def colour_id(colour: Colour) -> int:
    """The label that strokes of this colour stand for."""
    r, g, b = (round(value / _STEP) * _STEP for value in colour)
    return _IDS.get((r, g, b), round(sum(colour) / 3))


def id_colour(label: int) -> Colour:
    """The colour in which a label is shown. Ids above 255 share those of 1 to 254."""
    r, g, b = PALETTE[label if label < 256 else 1 + label % 254].tolist()
    return r, g, b
