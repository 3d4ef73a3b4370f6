"""Prompts in many styles, drawn from the truth, so that the network learns no one person's hand."""

import cmath

import cv2
import numpy as np
from numpy.random import Generator

from training.made_up import noise, warped
from training.scenes import Array


def depth_in(region: Array) -> Array:
    """How far each pixel is from the region's outline, or from the border."""
    padded = cv2.copyMakeBorder(region.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1])


def _place(depth: Array, least: float, rng: Generator) -> complex:
    places = np.flatnonzero(depth >= least * depth.max())
    y, x = divmod(int(places[rng.integers(len(places))]), depth.shape[1])
    return complex(x, y)


def click(canvas: Array, depth: Array, rng: Generator) -> None:
    """Mostly at the deepest point, as people correct, and no wider than fits."""
    if depth.max() > 0:
        place = _place(depth, float(rng.choice([1.0, 0.8, 0.4], p=[0.5, 0.3, 0.2])), rng)
        x, y = int(place.real), int(place.imag)
        radius = min(rng.choice([0, 1, 1, 2, 2, 3, 5]), depth[y, x] - 1)
        cv2.circle(canvas, (x, y), max(int(radius), 0), (1,), -1)


def stroke(canvas: Array, depth: Array, length: float, width: int, rng: Generator) -> None:
    """A line that curves or wanders, and turns aside from the region's outline."""
    if depth.max() == 0:
        return
    start, side = _place(depth, rng.uniform(0.2, 0.8), rng), len(depth)
    least = min(depth[int(start.imag), int(start.real)] * rng.uniform(0.15, 0.7), 5)
    wander, bend = rng.choice([0.01, 0.02, 0.1, 0.35]), rng.normal(0, 0.02)
    swerves = (0.0, 0.3, -0.3) if wander < 0.05 else (0.0, 0.4, -0.4, 0.9, -0.9, 1.6, -1.6)
    ways = []
    for _ in range(3):  # The longest of a few tries, since people draw along a thing.
        path, first = [start], rng.uniform(0, 7)
        for heading in (first, first + np.pi):
            path.reverse()
            for turn in rng.normal(bend, wander, int(length / 6) + 1).tolist():
                for swerve in swerves:
                    ahead = path[-1] + cmath.rect(3, heading + turn + swerve)
                    x, y = int(ahead.real), int(ahead.imag)
                    if 0 <= x < side and 0 <= y < side and depth[y, x] > least:
                        path.append(ahead)
                        heading += turn + swerve
                        break
                else:
                    break
        ways.append(path)
        if len(path) > length / 4:
            break
    points = np.array([(point.real, point.imag) for point in max(ways, key=len)], np.int32)
    cv2.polylines(canvas, [np.vstack([points[:1], points])], False, (1,), width)


def trace(canvas: Array, away: Array, distance: float, rng: Generator) -> None:
    """Some or all of the line that keeps about a distance from an outline."""
    beyond = (away + 0.3 * distance * noise(rng, 5, *away.shape) > distance).view(np.uint8)
    line = beyond > cv2.erode(beyond, np.ones((3, 3), np.uint8))
    canvas[line & (away > 0) & (noise(rng, 1, *away.shape) > rng.uniform(-2, 0.3))] = 1


def strokes(own: Array, other: Array, parts: list[Array], rng: Generator) -> None:
    """Strokes on each part of an object and, mostly, on the rest."""
    truth, side = np.any(parts, 0), len(own)
    style = rng.choice(["sparse", "dense", "outline"], p=[0.56, 0.28, 0.16])
    width = int(rng.choice([1, 1, 2, 2, 3, 4] if style == "dense" else [1, 1, 1, 2]))
    many = 5 if style == "dense" else 1
    for number, part in enumerate(parts):
        depth = depth_in(part)
        if depth.max() < 3 and rng.random() < 0.6:  # A thin part is traced, here and there.
            own |= part & (depth > 0.45 * depth.max()) & (noise(rng, 6, side, side) > 0.7)
        for _ in range(rng.integers(1, many + 1) if number == 0 or rng.random() < 0.9 else 0):
            length = rng.uniform(0.4, 3.2) if style == "dense" else 0.25 * 7 ** rng.random()
            stroke(own, depth, length * part.sum() ** 0.5, width, rng)
    away = cv2.distanceTransform((~truth).view(np.uint8), cv2.DIST_L2, 3)
    if style == "outline":
        if rng.random() < 0.5:
            trace(own, (depth := depth_in(truth)), rng.uniform(0.2, 0.7) * depth.max(), rng)
        trace(other, away, rng.uniform(2, 9), rng)
    elif rng.random() < 0.92:
        depth = depth_in(~truth & (away < side * rng.choice([0.12, 0.2, 0.3, 2, 2])))
        for _ in range(rng.integers(1, 4 + many)):
            stroke(other, np.minimum(depth, 8), side * rng.uniform(0.15, 0.9), width, rng)
    if style == "dense" and rng.random() < 0.15:  # sprayed dots
        canvas, region = (own, truth) if rng.random() < 0.5 else (other, ~truth)
        seeds = (rng.random(own.shape) < 0.01).view(np.uint8)
        dots = cv2.dilate(seeds, np.ones((2, 2), np.uint8)) > 0
        canvas |= dots & region & (noise(rng, 1, side, side) > -0.5)
    if rng.random() < 0.7:  # In the rest, a brush spills a little.
        own &= truth
        other &= ~truth


def roughened(mask: Array, rng: Generator) -> Array:
    """A mask as a coarse model or a quick hand makes it: blocky, cornered, wavy, swollen, moved."""
    side = len(mask)
    plane: Array = mask.astype(np.float32)
    error = min(side * rng.uniform(0.006, 0.045), 0.2 * mask.sum() ** 0.5 + 0.5)
    if (kind := rng.random()) < 0.35:
        cells = max(4, int(side / (1.6 * error + 0.5)))
        coarse = cv2.resize(plane, (cells, cells), interpolation=cv2.INTER_AREA)
        plane = cv2.resize(coarse, (side, side), interpolation=int(rng.choice([0, 1])))
    elif kind < 0.55:
        rings = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = [cv2.approxPolyDP(ring, 1.3 * error, True) for ring in rings]
        plane = cv2.fillPoly(np.zeros_like(plane), corners, (1,))
    else:
        plane = cv2.GaussianBlur(plane, (0, 0), error)
        plane += 4 * plane * (1 - plane) * rng.normal(0, 0.2)
    shift = error * rng.choice([0, 0.6]) * rng.normal(0, 1, 2)
    return np.asarray(warped(plane, error * rng.uniform(0, 0.7), shift, rng) > 0.5)
