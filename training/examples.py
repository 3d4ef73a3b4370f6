"""An example: a window on a scene, one object in it, and prompts for that object."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from scribblecut.engine.evidence.auto.planes import PROMPTS, colour_planes, doubted, resized
from scribblecut.engine.terms.colour import intensity_range
from training import marking
from training.made_up import MAKERS, noise, tissue
from training.scenes import SHARES, Array, Scene

# How an example starts, and how often. Corrections of the network's own answers come on top.
_STARTS = {"click": 0.28, "box": 0.16, "loose": 0.03, "strokes": 0.3, "rough": 0.11, "edit": 0.12}


@dataclass(eq=False)
class Example:
    """All is in bytes, with 255 for a whole pixel. The prompts are at half size."""

    image: Array
    truth: Array
    prompts: dict[str, Array]

    def planes(self) -> tuple[Array, Array, Array]:
        prompts = np.array([self.prompts[name] for name in PROMPTS])
        return colour_planes(self.image, *intensity_range(self.image)), prompts, self.truth


def _halved(plane: Array) -> Array:
    return resized(plane, len(plane) // 2, len(plane) // 2)


def _window(mask: Array, start: str, rng: Generator) -> tuple[Array, Array]:
    """The top left corner and the size: wide, on the object, or on a part of its outline."""
    x, y, width, height = cv2.boundingRect(mask)
    size, whole = np.array([width, height], float), np.array(mask.shape[::-1], float)
    centre, view = np.array([x, y]) + size / 2, rng.random()
    if view < {"click": 0.55, "strokes": 0.55, "edit": 0.1}.get(start, 0):
        size = np.maximum(size * 1.3, size.max() * np.exp(rng.uniform(0.5, 2.3)))
        centre += size * rng.uniform(-0.25, 0.25, 2)
    elif view > {"edit": 0.4, "rough": 0.65}.get(start, 1):
        outline = np.flatnonzero(mask > cv2.erode(mask, np.ones((3, 3), np.uint8)))
        if len(outline):
            centre = np.array(divmod(rng.choice(outline), mask.shape[1]), float)[::-1]
        size = np.full(2, max(64, size.max() * rng.uniform(0.3, 0.8)))
        centre += size * rng.normal(0, 0.1, 2)
    else:
        margin = rng.uniform(1.15, 1.4 if start == "box" else 1.7) * rng.uniform(0.95, 1.05, 2)
        if start == "loose":
            margin *= rng.uniform(1, 1.5)
        size = np.maximum(size, size.max() / 2.5) * margin + rng.uniform(6, 14)
        centre += size * rng.normal(0, 0.01 if start == "box" else 0.04, 2)
    size = np.minimum(size, whole).astype(int)
    return np.clip(centre - size / 2, 0, whole - size).astype(int), size


def _recoloured(image: Array, rng: Generator) -> Array:
    mix = np.diag(rng.uniform(0.88, 1.12, 3))
    grey = 1 if rng.random() < 0.13 else rng.uniform(-0.3, 0.3)
    mix = (1 - grey) * mix + grey * np.array([0.3, 0.55, 0.15])
    image = cv2.transform(image, 0.88 * (mix[rng.permutation(3)] if rng.random() < 0.08 else mix))
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    image = cv2.LUT(image, (255 * (1 - curve if rng.random() < 0.02 else curve)).astype(np.uint8))
    if (chance := rng.random()) < 0.07:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.5))
    elif chance < 0.17:
        grain = rng.uniform(2, 16) * noise(rng, len(image) * rng.uniform(0.3, 1), *image.shape[:2])
        image = np.asarray((image + grain[..., None]).clip(0, 255), np.uint8)
    return image


def _neighbours(objects: Array, mask: Array, rng: Generator) -> list[Array]:
    """The other objects that touch this one, in any order."""
    touching = np.unique(objects[(cv2.dilate(mask.view(np.uint8), np.ones((5, 5))) > 0) & ~mask])
    return [objects == number for number in rng.permutation(touching[touching > 0])[:3]]


def _spoiled(truth: Array, neighbours: list[Array], rng: Generator) -> Array:
    """A mask that is right but for a neighbour that it has swallowed, or a patch."""
    if neighbours and rng.random() < 0.4:
        return np.asarray(truth | neighbours[0])
    blur = cv2.blur(truth.astype(np.float32), (size := int(rng.integers(7, 30)), size))
    hills = noise(rng, rng.uniform(3, 9), *truth.shape)
    wrong = (abs(blur - 0.5) < 0.49) & (abs(hills) > rng.uniform(0.6, 1.4))
    return np.asarray(np.where(wrong, hills > 0, truth))


def _box_around(truth: Array, loose: bool, rng: Generator) -> Array:
    """Exact, as from a data set; a little off, as from a detector; or loose, as from a hand."""
    x, y, width, height = cv2.boundingRect((truth > 127).view(np.uint8))
    slack = rng.choice([0, 0, 0.015, 0.05]) * (rng.normal(0, 1, 4) + np.repeat([-0.7, 0.7], 2))
    corners = np.add([x, y, x + width, y + height], slack * [width, height, width, height])
    if loose:
        rim = np.repeat([0, len(truth)], 2)
        corners += (rim - corners) * (1 if rng.random() < 0.15 else rng.uniform(0.2, 0.8, 4))
    left, top, right, bottom = corners.round().clip(0).astype(int)
    box = np.zeros_like(truth)
    box[top:bottom, left:right] = 255
    return _halved(box)


def _turned(planes: list[Array], rng: Generator) -> list[Array]:
    """An image, its truth and its objects, all mirrored, turned or tilted alike."""
    if rng.random() < 0.5:
        planes = [cv2.flip(plane, 1) for plane in planes]
    if rng.random() < 0.15:
        turn = int(rng.integers(3))
        planes = [cv2.rotate(plane, turn) for plane in planes]
    if rng.random() < 0.3:
        angle, ways = rng.normal(0, 12), (cv2.INTER_LINEAR, cv2.INTER_LINEAR, cv2.INTER_NEAREST)
        for number, (plane, way) in enumerate(zip(planes, ways, strict=True)):
            tilt = cv2.getRotationMatrix2D(((len(plane) - 1) / 2,) * 2, angle, 1)
            size = plane.shape[:2]
            planes[number] = cv2.warpAffine(plane, tilt, size, None, way, cv2.BORDER_REFLECT)
    return planes


def _example(scene: Scene, start: str, side: int, rng: Generator) -> Example | None:
    numbers = [scene.pick(rng)]
    if start == "strokes" and rng.random() < 0.3:  # A label may be several things.
        numbers = list(dict.fromkeys(numbers + [scene.pick(rng) for _ in range(3)]))
    mask = np.any([scene.objects == number for number in numbers], 0).view(np.uint8)
    (left, top), (width, height) = _window(mask, start, rng)
    window = np.s_[top : top + height, left : left + width]
    planes = [
        resized(scene.image[window], side, side),
        resized(mask[window] * 255, side, side),
        cv2.resize(scene.objects[window], (side // 2,) * 2, interpolation=cv2.INTER_NEAREST_EXACT),
    ]
    image, truth, objects = _turned(planes, rng)
    small = _halved(truth) > 127
    if not 5 < small.sum() < 0.97 * small.size:
        return None

    prompts = {name: np.zeros(small.shape, np.uint8) for name in PROMPTS}
    example = Example(_recoloured(image, rng), truth, prompts)
    own, other = np.zeros((2, *small.shape), np.uint8)
    if start == "strokes":
        parts = [small] if len(numbers) == 1 else [objects == number for number in numbers]
        marking.strokes(own, other, parts, rng)
        if other.any() and rng.random() < 0.15:  # A label may be the ground, too.
            own, other, example.truth = other, own, 255 - truth
    elif start in ("box", "loose"):
        prompts["box"] = _box_around(truth, start == "loose", rng)
    elif start == "rough":
        prompts["rough"] = _halved(marking.roughened(truth > 127, rng).view(np.uint8) * 255)
    if start == "click" or (start in ("edit", "rough") and rng.random() < 0.35):
        marking.click(own, marking.depth_in(small), rng)
    if start in ("click", "box") and rng.random() < 0.12:  # Other objects' clicks are negative.
        for neighbour in _neighbours(objects, small, rng):
            marking.click(other, marking.depth_in(neighbour), rng)
    prompts["own"], prompts["other"] = own * 255, other * 255
    if start == "edit":
        spoiled = _spoiled(small, _neighbours(objects, small, rng), rng)
        last = np.where(spoiled == small, _halved(truth), spoiled * np.uint8(255))
        return _clicked(example, last, rng)
    return example if own.any() or start in ("box", "loose", "rough") else None


def new_example(sets: dict[str, list[Scene]], side: int, rng: Generator) -> Example:
    def pick(name: str = "") -> Scene:
        scenes = sets[name or str(rng.choice(["fit/things", "fit/salient", "fit/salient"]))]
        return scenes[rng.integers(len(scenes))]

    sources, shares = [*SHARES, *MAKERS], [*SHARES.values(), *MAKERS.values()]
    while True:
        source = sources[rng.choice(len(sources), p=shares)]
        start = str(rng.choice(list(_STARTS), p=list(_STARTS.values())))
        if source is tissue and start != "edit":  # A click or a box would not say what is meant.
            start = "strokes"
        scene = pick(source) if isinstance(source, str) else source(rng, pick)  # type: ignore[operator]
        if scene.odds.any() and (example := _example(scene, start, side, rng)):
            return example


def _clicked(example: Example, last: Array, rng: Generator) -> Example:
    truth, answer = _halved(example.truth) > 127, last > 127
    depths = {"own": marking.depth_in(truth & ~answer), "other": marking.depth_in(answer & ~truth)}
    name = max(depths, key=lambda name: depths[name].max())
    canvas = np.zeros_like(last)
    if rng.random() < 0.12:
        marking.stroke(canvas, depths[name], 6 * depths[name].max(), 1, rng)
    else:
        marking.click(canvas, depths[name], rng)
    if canvas.any() and (chance := rng.random()) < 0.9:
        plane = doubted(
            np.asarray(last / 255, np.float32), canvas > 0, name == "own", chance < 0.6
        )[0]
        last = (255 * plane).astype(np.uint8)
    changes = {name: example.prompts[name] | canvas * 255, "last": last, "rough": 0 * last}
    return Example(example.image, example.truth, example.prompts | changes)


def corrections(batch: list[Example], answers: Array, count: int, rng: Generator) -> list[Example]:
    """Some of a batch's windows again after the network's own answers, the worse ones more often:
    with a click on the worst error or, now and then, for a second look with no click. So the
    network learns from its mistakes at no cost of a pass."""
    found, truths = answers > 127, np.array([_halved(example.truth) > 127 for example in batch])
    odds = 0.04 + np.minimum((found != truths).sum((1, 2)) / (truths.sum((1, 2)) + 1), 0.2)
    again = []
    for number in rng.choice(len(batch), count, replace=False, p=odds / odds.sum()):
        example, last = batch[number], answers[number]
        if not example.prompts["last"].any() and rng.random() < 0.15:
            again.append(Example(example.image, example.truth, example.prompts | {"rough": last}))
        else:
            again.append(_clicked(example, last, rng))
    return again
