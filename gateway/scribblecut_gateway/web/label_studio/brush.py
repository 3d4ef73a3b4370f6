"""Label Studio's brush format: a stream of bits that run-length codes RGBA pixels, row by row.

The header is the number of samples in 32 bits, their size in 5, and four sizes of length in 4
each. A block is a bit for repeated or literal samples, the choice of size in 2, its length, and
its samples. Every size and length is written less one.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from scribblecut.core.limits import MAX_STROKE_POINTS
from scribblecut.core.run_lengths import encode_run_lengths
from scribblecut.core.shapes import check_total
from scribblecut.errors import InvalidPromptError
from scribblecut_gateway.web.label_studio.messages import Value

_SIZES = (3, 4, 8, 16)
_MOST_PIXELS = 4 * 10**9
_MOST_BYTES = 2**22
_LONGEST = 2 ** _SIZES[-1]


def encode(mask: NDArray[np.bool_]) -> list[int]:
    """A set pixel is 255 in all four channels."""
    bits = [f"{4 * mask.size:032b}{7:05b}", *(f"{size - 1:04b}" for size in _SIZES)]
    values, lengths = encode_run_lengths(mask)
    for value, samples in zip(values.tolist(), (4 * lengths).tolist(), strict=True):
        for done in range(0, samples, _LONGEST):
            length = min(samples - done, _LONGEST) - 1
            choice = next(n for n, size in enumerate(_SIZES) if length < 2**size)
            bits.append(f"1{choice:02b}{length:0{_SIZES[choice]}b}{255 * value:08b}")
    return list(np.packbits(np.frombuffer("".join(bits).encode(), np.uint8) & 1).tobytes())


def check_work(values: Sequence[Value], width: int, height: int) -> None:
    """Refuse regions that would take more than a few seconds to draw."""
    check_total("brush regions", len(values), _MOST_PIXELS // (width * height))
    check_total("bytes of brush runs", sum(len(value.rle or ()) for value in values), _MOST_BYTES)
    touches = [touch for value in values for touch in value.touches]
    check_total("stroke points", sum(len(t.points) for t in touches) // 2, MAX_STROKE_POINTS)
    swept = 0.0
    for touch in touches:
        points, diameter = touch.in_pixels(width, height)
        length = sum(map(math.dist, points, points[1:]))
        swept += (length + diameter * len(points)) * diameter
    check_total("pixels swept by the brush", int(swept), _MOST_PIXELS)


def mask_of(value: Value, width: int, height: int) -> NDArray[np.bool_]:
    """A region's runs, with whatever was painted or erased since they were made."""
    mask = np.zeros(width * height, np.bool_)
    for run in _painted(value.rle, mask.size) if value.rle or not value.touches else ():
        mask[run] = True
    if not value.touches:
        return mask.reshape(height, width)
    picture = Image.fromarray(mask.reshape(height, width))
    pen = ImageDraw.Draw(picture)
    for touch in value.touches:
        (points, diameter), ink = touch.in_pixels(width, height), touch.type != "eraser"
        pen.line(points, ink, round(diameter))
        for point in points:
            pen.circle(point, (diameter - 1) / 2, ink)
    return np.asarray(picture)


def _painted(rle: Sequence[int] | None, pixels: int) -> Iterator[slice]:
    """The runs of a flattened image that are at least half opaque."""
    bits = (np.unpackbits(np.array(rle or (), np.uint8)) + ord("0")).tobytes()
    at = 0

    def read(size: int) -> int:
        nonlocal at
        if (at := at + size) > len(bits):
            raise InvalidPromptError("a brush stroke's rle ends early; draw it again")
        return int(bits[at - size : at], 2)

    if (samples := read(32)) != 4 * pixels:
        raise InvalidPromptError(
            f"a brush stroke has {samples // 4:,} pixels but the image has {pixels:,}; "
            "check that the browser and the gateway fetch the same file"
        )
    word = read(5) + 1
    sizes, done = [read(4) + 1 for _ in range(4)], 0
    while done < samples:
        repeated, length = read(1), read(sizes[read(2)]) + 1
        for step in [length] if repeated else [1] * length:
            if read(word) >> (word - 1):
                yield slice(done // 4, (done + step) // 4)  # Alpha is each pixel's last sample.
            done += step
