"""Small images and problems with known answers."""

import numpy as np

import scribblecut
from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks
from scribblecut.engine.potts.problem import Problem


def until(tolerance, max_iterations, **others):
    return PrimalDualParameters(tolerance=tolerance, max_iterations=max_iterations, **others)


def solve(image, marks, method, **parameters):
    """`segment` on the CPU, with each label's number as its id."""
    box = {} if marks.box is None else {"box": marks.box, "box_label": marks.box_label}
    prompts = {"unmarked": 255, "background": marks.background, **box}
    scribbles = marks.pixels - np.uint8(1)
    return scribblecut.segment(
        image, scribbles, method=method, device="cpu", **prompts, **parameters
    )


def stripes(height, width, count, seed=0, noise=6):
    """Upright stripes of distinct noisy colours, each with a short stroke, and the truth."""
    rng = np.random.default_rng(seed)
    truth = np.broadcast_to(np.arange(width) * count // width, (height, width))
    lattice = np.indices((4, 4, 4)).reshape(3, -1).T * 60 + 35
    colours = rng.permutation(lattice)[truth] + rng.normal(0, noise, (height, width, 3))
    pixels = np.zeros((height, width), np.uint8)
    for label in range(count):
        pixels[height // 4 : height - height // 4, (2 * label + 1) * width // (2 * count)] = (
            label + 1
        )
    return colours.clip(0, 255).astype(np.uint8), Marks(pixels, count), truth


def random_terms(height, width, count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 3, (count, height, width)), rng.uniform(0.2, 1.5, (height, width))


def problem_of(backend, cost, weight):
    grid = Grid(backend, *weight.shape)
    return Problem(grid, grid.upload(np.float32(cost)), grid.upload(np.float32(weight[None])))
