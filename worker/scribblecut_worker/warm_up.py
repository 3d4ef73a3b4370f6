"""Compiles and loads everything that a job needs, so that no caller waits for it."""

import io
from dataclasses import fields
from typing import Any

import numpy as np
from PIL import Image

from scribblecut import sample
from scribblecut.core.methods import METHODS
from scribblecut.core.prompts import Stroke
from scribblecut.formats.requests import build_request
from scribblecut.local import segment

_SIDE = 160


def warm_up(device: str) -> None:
    """Solve small images of each kind, and a photograph, with each method of this device."""
    ramp = np.linspace(0, 1, _SIDE * _SIDE * 3, dtype=np.float32).reshape(_SIDE, _SIDE, 3)
    eight_bit = (ramp * 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(eight_bit).save(file, "JPEG")
    images = (eight_bit, (ramp * 65535).astype(np.uint16), ramp, file.getvalue())
    strokes = [Stroke(n, ((20, 40 * n), (140, 40 * n)), 5) for n in (1, 2, 3)]
    prompts = ({"strokes": strokes}, {"strokes": strokes[:1]}, {"box": (40, 40, 120, 120)})
    for name, method in METHODS.items():
        if not method.extra and (device == "cpu" or method.runs_on_gpu):
            for image in images:
                segment.run(build_request(image, strokes=strokes[:2], method=name, device=device))
            for prompt in prompts:
                segment.run(build_request(eight_bit, method=name, device=device, **prompt))
            extras: dict[str, Any] = {
                spec.name: True for spec in fields(method.parameters) if spec.default is False
            }
            segment.run(
                build_request(sample.IMAGE, sample.STROKES, method=name, device=device, **extras)
            )


def warm_up_learned(device: str) -> None:
    """Fetch and load the models. A worker that cannot must not offer the method."""
    segment.run(build_request(sample.IMAGE, sample.STROKES, method="learned", device=device))
