"""Made-up scenes, for what the photographs lack: exact outlines, look-alikes side by side, faint
grey regions as in scans, and thin structures."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from scribblecut.engine.evidence.auto.planes import resized
from training.scenes import Array, Scene

_SIDE = 256
type Pick = Callable[[], Scene]  # It gives a photograph.


def noise(rng: Generator, cells: float, height: int = _SIDE, width: int = _SIDE) -> Array:
    """Smooth noise with about so many hills and hollows a side."""
    coarse = rng.standard_normal((int(cells) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def warped(square: Array, waves: float, shift: Array, rng: Generator) -> Array:
    """Moved by a shift, and by smooth waves about so many pixels high."""
    side = len(square)
    x, y = (
        places + float(by) + float(waves) * noise(rng, rng.uniform(2, 10), side, side)
        for places, by in zip(np.indices((side, side), np.float32)[::-1], shift, strict=True)
    )
    return cv2.remap(square, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _texture(rng: Generator, pick: Pick) -> Array:
    if rng.random() < 0.2:
        return np.full((_SIDE, _SIDE, 3), rng.integers(256, size=3), np.uint8)
    image = pick().image
    side = int(min(image.shape[:2]) * rng.choice([0.08, 0.3, 0.6, 1]))
    top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
    return resized(image[top : top + side, left : left + side], _SIDE, _SIDE)


def _outline(rng: Generator, radius: float) -> Array:
    """Points round a disc, a lumpy oval or a polygon, about the origin."""
    corners = rng.choice([3, 4, 4, 6, 40, 40, 40, 40, 40])
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + np.pi / 4
    lumps = sum(rng.normal(0, 0.3 / k) * np.sin(k * angles + rng.uniform(0, 7)) for k in (2, 3, 5))
    radii = radius * np.exp(rng.choice([0, 0.4, 1]) * lumps)
    squash = rng.choice([1, rng.uniform(0.35, 1)])
    return np.asarray(radii * (np.cos(angles) + 1j * squash * np.sin(angles)))


def _fill(points: Array) -> Array:
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    corners = np.asarray(16 * np.stack([points.real, points.imag], 1), np.int32)
    return cv2.fillPoly(mask, [corners], (1,), shift=4)


def _branches(rng: Generator, thicknesses: list[int], most: int) -> Array:
    """A tree of wandering lines, such as vessels, cracks, wires or legs."""
    thickness, count = rng.choice(thicknesses), rng.integers(2, most)
    mask, forks = np.zeros((_SIDE, _SIDE), np.uint8), [complex(*rng.uniform(0.3, 0.7, 2)) * _SIDE]
    for _ in range(count):
        turns = rng.normal(0, rng.choice([0, 0.12, 0.3]), rng.integers(8, 35)).cumsum()
        path = rng.choice(forks) + (4 * np.exp(1j * (turns + rng.uniform(0, 7)))).cumsum()
        forks += list(path[::6])
        points = np.asarray(np.stack([path.real, path.imag], 1), np.int32)
        cv2.polylines(mask, [points], False, (1,), max(1, int(thickness * rng.uniform(0.4, 1.3))))
    return mask


def _lay(image: Array, paint: Array, mask: Array, blur: float) -> Array:
    cover = cv2.GaussianBlur(np.asarray(mask, np.float32), (0, 0), blur)
    return cv2.blendLinear(paint, image, cover, 1 - cover)


def _anywhere(rng: Generator, margin: float = 0.1) -> complex:
    return complex(*rng.uniform(margin, 1 - margin, 2)) * _SIDE


def shapes(rng: Generator, pick: Pick) -> Scene:
    """Shapes with limbs and holes, cut from photographs and laid on another."""
    image, objects = _texture(rng, pick), np.zeros((_SIDE, _SIDE), np.uint8)
    for number in range(1, rng.integers(2, 5)):
        mask = _fill(_outline(rng, rng.uniform(15, 70)) + _anywhere(rng, 0.3))
        if (kind := rng.random()) < 0.5:
            mask = (kind < 0.35) * mask | _branches(rng, [3, 6, 14], 7)
        elif kind < 0.65:
            mask &= ~_fill(_outline(rng, rng.uniform(8, 35)) + _anywhere(rng, 0.4))
        image = _lay(image, _texture(rng, pick), mask, rng.uniform(0.4, 1))
        objects[mask > 0] = number
    return Scene(image, objects)


def pasted(rng: Generator, pick: Pick) -> Scene:
    """Photographed objects on another ground. Often they are copies of one, and overlap."""
    image, objects = _texture(rng, pick), np.zeros((_SIDE, _SIDE), np.uint8)
    copies, size = rng.random() < 0.6, rng.uniform(70, 190)
    pixels, mask = pick().cut_out(rng)
    for number in range(1, rng.integers(3, 7)):
        if not copies:
            pixels, mask = pick().cut_out(rng)
        scale, place = size * rng.uniform(0.75, 1.2) / max(mask.shape), _anywhere(rng, 0.15)
        height, width = (max(2, int(scale * length)) for length in mask.shape)
        move: Array = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 15), 1)
        move[:, 2] += place.real - width / 2, place.imag - height / 2
        paint, cover = (
            cv2.warpAffine(resized(plane, height, width), move, (_SIDE, _SIDE), borderMode=border)
            for plane, border in ((pixels, cv2.BORDER_REPLICATE), (mask * 255, cv2.BORDER_CONSTANT))
        )
        paint = cv2.convertScaleAbs(paint, alpha=rng.uniform(0.8, 1.2))
        image = _lay(image, paint, cover > 127, rng.uniform(0.4, 0.9))
        objects[cover > 127] = number
    return Scene(image, objects)


def crowd(rng: Generator, pick: Pick) -> Scene:
    """Many of a kind, in rows or in a heap: coins, cells, pills, tiles."""
    radius, rows = rng.uniform(9, 34), rng.random() < 0.4
    outline, step = _outline(rng, radius), radius * rng.uniform(1.7, 2.9)
    lattice = np.arange(step / 2, _SIDE, step)
    places = rng.permutation((lattice[:, None] + 1j * lattice).ravel())[: rng.integers(12, 90)]
    objects, rims = np.zeros((2, _SIDE, _SIDE), np.uint8)
    for number, place in enumerate(places, 1):
        turned = outline * rng.uniform(0.85, 1.1) * np.exp(1j * (not rows) * rng.uniform(0, 7))
        points = turned + place + complex(*rng.normal(0, 1 if rows else 0.5 * radius, 2))
        corners = [np.asarray(16 * np.stack([points.real, points.imag], 1), np.int32)]
        cv2.fillPoly(objects, corners, (number,), shift=4)
        cv2.fillPoly(rims, corners, (0,), shift=4)
        cv2.polylines(rims, corners, True, (255,), shift=4)
    ground, face = (
        cv2.addWeighted(
            _texture(rng, pick), (share := rng.uniform(0.05, 0.7)),
            np.full((_SIDE, _SIDE, 3), rng.integers(256, size=3), np.uint8), 1 - share, 0,
        )
        for _ in range(2)
    )  # fmt: skip
    shade = 1 + rng.uniform(-0.9, 0.4) / 255 * cv2.GaussianBlur(rims, (0, 0), rng.uniform(0.5, 2))
    shade *= rng.normal(1, 0.08, 256)[objects] + rng.uniform(0, 0.15) * noise(rng, 500 / radius)
    face = np.asarray((face * np.asarray(shade, np.float32)[..., None]).clip(0, 255), np.uint8)
    return Scene(_lay(ground, face, objects > 0, rng.uniform(0.4, 1.3)), objects)


def scan(rng: Generator, pick: Pick) -> Scene:
    """Faint, blurred, noisy grey regions that adjoin and enclose each other, as organs do."""
    hills = [noise(rng, rng.uniform(1, 6)) > rng.normal(0.3, 0.5) for _ in range(2)]
    objects = hills[0] + np.uint8(2) * hills[1]
    regions = objects.copy()  # The ground's regions are no objects, since they come in pieces.
    objects[:] = 0
    for number in range(5, 5 + 2 * rng.integers(2, 7), 2):
        outline = _outline(rng, rng.uniform(12, 75)) * np.exp(1j * rng.uniform(0, 7))
        place, kind = _anywhere(rng, 0.2), rng.random()
        if kind < 0.15:
            objects[_branches(rng, [2, 4, 9], 9) > 0] = number
            continue
        objects[_fill(outline + place) > 0] = number
        if kind < 0.45:
            inner = outline * rng.uniform(0.5, 0.85) + place + complex(*rng.normal(0, 2, 2))
            objects[_fill(inner) > 0] = number + 1
    objects = warped(objects, rng.uniform(1, 5), np.zeros(2), rng)
    regions = np.where(objects > 0, objects, regions)
    grey: Array = rng.normal(0, rng.uniform(0.08, 0.25), 32).astype(np.float32)[regions]
    grain = rng.uniform(0, rng.uniform(0, 0.15), 32).astype(np.float32)[regions]
    grey += grain * noise(rng, rng.uniform(15, 120))
    rims = cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    grey += rng.choice([0, 1]) * rng.normal(0, 0.2) * rims * (noise(rng, 6) > -0.5)
    cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.5, 2.5), grey)
    grey += rng.uniform(0, 0.5) / 255 * (_texture(rng, pick)[..., 1] - np.float32(128))
    grey += rng.uniform(0, 0.12) * noise(rng, 2) + rng.uniform(0, 0.07) * noise(rng, 160)
    grey = np.asarray((128 + 200 * grey).clip(0, 255), np.uint8)
    return Scene(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), objects)


def tissue(rng: Generator, pick: Pick) -> Scene:
    """A web of fine lines or of folds, told from its ground only by being lighter or darker. Often
    just one side of a border is the object, and the same goes on beyond it."""
    web: Array
    if rng.random() < 0.55:
        web = _branches(rng, [2, 3, 4], 40)
    else:
        web = (noise(rng, rng.uniform(8, 26)) + 0.5 * noise(rng, 3) > 0).view(np.uint8)
    body = _fill(_outline(rng, rng.uniform(85, 170)) + _anywhere(rng, 0.45))
    web, ground = web & body, _texture(rng, pick)[..., 1] / np.float32(255)
    step = rng.choice([-1, 1]) * rng.uniform(0.1, 0.4) * np.exp(0.25 * noise(rng, 4))
    grey: Array = step * web + rng.uniform(-0.3, 0.6) * (body - 1.0) + rng.uniform(0, 0.25) * ground
    cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.3), grey)
    grey += rng.uniform(0, 0.1) * noise(rng, 2) + rng.uniform(0, 0.03) * noise(rng, 160)
    beyond = (rng.random() < 0.4) & (noise(rng, 0) > 0)
    grey = np.asarray((120 + 220 * grey).clip(0, 255), np.uint8)
    return Scene(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), web * ~beyond)


# With their shares of the examples.
MAKERS = {shapes: 0.03, pasted: 0.05, crowd: 0.025, scan: 0.06, tissue: 0.015}
