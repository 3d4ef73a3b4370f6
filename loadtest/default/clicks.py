"""Objects from clicks alone: how many it takes, and how long each takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import data as pictures
from skimage import filters, segmentation

import scribblecut
from loadtest.clicker import BACKGROUND, GOAL, MOST_CLICKS, OBJECT, overlaps_by_click
from loadtest.default.accuracy import ours
from loadtest.scores import Labels, iou
from loadtest.sets import cases_of
from loadtest.timing import table, timed
from scribblecut.engine.cache import CACHE
from training.cases import Case

_AFTER = (1, 3, 5)  # clicks
_COIN = (102, 125)
_FORMATS = {
    f"clicks to {GOAL:.2f} IoU": ".2f",
    "never there": ".1%",
    **{f"IoU after {count}": ".3f" for count in _AFTER},
    "a first click, ms": ".1f",
    "a further click, ms": ".1f",
}


def click_through(case: Case, method: str = "auto") -> tuple[list[float], list[float]]:
    """The IoU and the ms of each click. The first's time includes opening the session."""
    CACHE.clear()
    session, opening = timed(
        scribblecut.Session, case.image, background=BACKGROUND, method=method, device="cpu"
    )
    times = []

    def click(stroke: scribblecut.Stroke) -> Labels:
        labels, ms = timed(lambda: session.add(strokes=[stroke]).labels)
        times.append(ms if times else opening + ms)
        return labels

    return overlaps_by_click(case.truth, click, fewest=max(_AFTER)), times


def click_figures(cases: Sequence[Case], method: str = "auto") -> dict[str, float]:
    """By heading: the means of the counts and overlaps, and the medians of the times."""
    click_through(cases[0], method)
    overlaps, times = zip(*(click_through(case, method) for case in cases), strict=True)
    counts = [next((n for n, o in enumerate(own, 1) if o >= GOAL), MOST_CLICKS) for own in overlaps]
    figures = (
        np.mean(counts),
        np.mean([max(own) < GOAL for own in overlaps]),
        *(np.mean([own[:count][-1] for own in overlaps]) for count in _AFTER),
        np.median([own[0] for own in times]),
        np.median([ms for own in times for ms in own[1:]]),
    )
    return dict(zip(_FORMATS, map(float, figures), strict=True))


def clicks(data: Path, every: int = 1, method: str = "auto") -> str:
    rows = []
    for name in ("berkeley", "coco"):
        figures = click_figures(cases_of(data, name, every), method)
        rows.append((f"`{name}`", *(format(figures[key], _FORMATS[key]) for key in figures)))
    return table((f"`{method}`", *_FORMATS), rows)


def _numbered_coins(image: np.ndarray) -> Labels:
    """The picture has no truth, so this is the watershed of scikit-image's own tutorial on it."""
    seeds = np.select([image < 30, image > 150], [1, 2])
    metal = segmentation.watershed(filters.sobel(image), seeds) == 2
    return ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(metal), iterations=2))[0]


def click_on_coin(method: str = "auto") -> tuple[float, int]:
    """After one click: the coin's IoU, and how many coins are mostly taken."""
    image, (x, y) = pictures.coins(), _COIN
    coins = _numbered_coins(image)
    labels = ours(method)(image, strokes=[scribblecut.Stroke(OBJECT, [_COIN])])
    taken = ndimage.mean(labels == OBJECT, coins, range(1, coins.max() + 1)) > 0.5
    return iou(labels, 1 + (coins == coins[y, x])), int(taken.sum())


def coin(_: Path, method: str = "auto") -> str:
    overlap, taken = click_on_coin(method)
    header = (f"one click at {_COIN}", "the coin's IoU", "coins taken")
    return table(header, [(f"`{method}`", f"{overlap:.3f}", taken)])
