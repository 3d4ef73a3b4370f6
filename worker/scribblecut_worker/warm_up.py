"""Compiles and loads everything that a job needs, so that no caller waits for it."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scribblecut import sample
from scribblecut.core.methods import METHODS
from scribblecut.core.shapes import Stroke
from scribblecut.local.segment import segment

_SIDE = 160


def _large_squares() -> Iterator[NDArray[Any]]:
    """Only a large outline is refined, by kernels that are compiled for each kind of array."""
    square = np.zeros((600, 600, 3), np.uint8)
    square[100:500, 100:500] = 200
    for image in (square, square * np.uint16(257), square / np.float32(255)):
        yield image
        yield np.broadcast_to(image, image.shape)  # It is read-only, as a message's pixels are.


def warm_up(device: str, methods: Iterable[str]) -> None:
    """Solve small images of each kind, and a photograph, with each method that needs no model."""
    ramp = np.linspace(0, 1, _SIDE * _SIDE * 3, dtype=np.float32).reshape(_SIDE, _SIDE, 3)
    eight_bit = (ramp * 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(eight_bit).save(file, "JPEG")
    images = (eight_bit, (ramp * 65535).astype(np.uint16), ramp, file.getvalue())
    strokes = [Stroke(n, ((20, 40 * n), (140, 40 * n)), 5) for n in (1, 2, 3)]
    for name in methods:
        if METHODS[name].setting:
            continue
        solve = partial(segment, method=name, device=device)
        for image in images:
            solve(image, strokes=strokes[:2])
        solve(eight_bit, strokes=strokes)
        solve(eight_bit, strokes=strokes[:1])
        solve(eight_bit, box=(40, 40, 120, 120))
        if METHODS[name].corrects:
            for side in (20, 60, 120):  # The network has a size for each.
                solve(eight_bit, box=(20, 20, 20 + side, 20 + side))
            for image in _large_squares():
                solve(image, box=(90, 90, 510, 510))
        switches = (spec.name for spec in fields(METHODS[name].parameters) if spec.default is False)
        all_on: dict[str, Any] = dict.fromkeys(switches, True)
        solve(sample.IMAGE, sample.STROKES, **all_on)


def load_models(device: str, methods: Iterable[str]) -> None:
    """Fetch and load them now, since a worker that cannot must not offer their method."""
    for name in methods:
        if METHODS[name].setting:
            segment(sample.IMAGE, sample.STROKES, method=name, device=device)
