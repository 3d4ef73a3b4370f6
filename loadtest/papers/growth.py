"""How each method's time and memory grow with pixels and with labels."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import scribblecut
from loadtest.papers.pictures import SOLVERS
from loadtest.service.family import forget_peak, mebibytes
from loadtest.timing import table, timed, use_one_thread
from scribblecut.engine.cache import CACHE
from training.cases import load_cases

METHODS = SOLVERS | {"mean-shift": {"method": "mean-shift"}}


type Job = tuple[np.ndarray, np.ndarray]  # an image and its scribbles


def _labels(image: np.ndarray, given: dict) -> np.ndarray:
    return scribblecut.segment(image, device="cpu", **given).labels


def _measure(jobs: list[Job], options: dict, prompts: dict | None) -> tuple[float, float]:
    use_one_thread()
    image, scribbles = jobs[0]
    step = round((scribbles.size / 5000) ** 0.5)
    _labels(image[::step, ::step], options | {"scribbles": scribbles[::step, ::step]})
    forget_peak(os.getpid())
    before, times = mebibytes(os.getpid()), []
    for image, scribbles in jobs * 2:
        CACHE.clear()
        times.append(timed(_labels, image, options | (prompts or {"scribbles": scribbles}))[1])
    return np.reshape(times, (2, -1)).min(0).mean(), mebibytes(os.getpid(), "VmHWM") - before


def time_and_memory(jobs: list[Job], options: dict, prompts: dict | None = None) -> np.ndarray:
    """Mean ms, and the MiB that the jobs add to the peak of a fresh, warm process.

    With `prompts`, the scribbles only warm it.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return np.array(pool.submit(_measure, jobs, options, prompts).result())


def _enlarged(image: np.ndarray, scribbles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = {"fx": 10**0.5, "fy": 10**0.5}
    return (
        cv2.resize(image, None, **scale, interpolation=cv2.INTER_CUBIC),
        cv2.resize(scribbles, None, **scale, interpolation=cv2.INTER_NEAREST),
    )


def _patchwork(count: int) -> tuple[np.ndarray, np.ndarray]:
    """32 noisy tiles in `count` colours, each with a stroke, so that only the labels grow."""
    rng = np.random.default_rng(0)
    y, x = np.indices((400, 640))
    truth = (y // 100 * 9 + x // 80) % count
    image = rng.integers(30, 226, (count, 3))[truth] + rng.normal(0, 12, (400, 640, 3))
    marked = (abs(y % 100 - 50) < 25) & (abs(x % 80 - 40) < 4)
    return np.uint8(image.clip(0, 255)), np.uint8(marked * (truth + 1))


def growth(data: Path) -> str:
    usual = [(case.image, case.scribbles) for case in load_cases(data / "graz", 50)]
    sets = (usual, [_enlarged(*job) for job in usual], [_patchwork(2)], [_patchwork(20)])
    rows = []
    for name, options in METHODS.items():
        small, large, few, many = (time_and_memory(jobs, options) for jobs in sets)
        ratios = (f"{ratio:.1f}" for ratio in (*(large / small), *(many / few)))
        rows.append((name, f"{small[0]:.0f}", f"{small[1]:.0f}", *ratios))
    tenfold = [f"{what} at 10 x {of}" for of in ("pixels", "labels") for what in ("time", "memory")]
    return table(("method", "ms", "MiB", *tenfold), rows)
