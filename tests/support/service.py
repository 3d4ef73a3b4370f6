"""What the tests of the service share."""

import http.client
import time
from urllib.parse import urlsplit

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from scribblecut import ScribblecutError, Stroke

ENDLESS = {
    "method": "lellmann",
    "smoothness": 20,
    "tolerance": 0,
    "max_iterations": 100_000,
}  # for some tens of seconds


def eventually(condition, seconds=60):
    """Wait until `condition()` is true, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def two_halves(height=48, width=64):
    """A noisy image, dark on the left and light on the right, and scribbles of 3 and 7 on them."""
    image = np.random.default_rng(0).integers(0, 90, (height, width, 3), dtype=np.uint8)
    image[:, width // 2 :] += 150
    scribbles = np.zeros((height, width), np.uint8)
    scribbles[8:-8, 4:7], scribbles[8:-8, -7:-4] = 3, 7
    return image, scribbles


def http_get(url, path):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def metric(url, name, **labels):
    """The sum of a metric's series that have these labels. There must be one."""
    values = [
        sample.value
        for family in text_string_to_metric_families(http_get(url, "/metrics")[1])
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    assert values, f"no series of {name} has {labels}"
    return sum(values)


def squares(columns=4, rows=3, pitch=48):
    """Light squares on a dark ground, their ids from 2 on a background of 1, and a box for each."""
    truth, boxes = np.ones((rows * pitch, columns * pitch), np.uint16), {}
    for label, (row, column) in enumerate(np.ndindex(rows, columns), 2):
        x, y = column * pitch + 12, row * pitch + 12
        truth[y : y + 24, x : x + 24], boxes[label] = label, (x - 2, y - 2, x + 26, y + 26)
    return np.uint8([(30, 40, 90), (240, 200, 60)])[(truth > 1).view(np.uint8)], truth, boxes


def random_edits(rng, count):
    """Every kind of edit of `squares()`, some of them bad: a session's method, and its keywords."""
    _, truth, boxes = squares()
    for _ in range(count):
        label, other = rng.choice([2, 3, 4, 300]), rng.choice([2, 3, 4, 7])
        x0, y0, x1, y1 = box = boxes[other]
        point, keep = (rng.randrange(x0, x1), rng.randrange(y0, y1)), rng.random() < 0.5
        additions = (
            {"strokes": [Stroke(label, [point], 3)]},
            {"strokes": [Stroke(1, [point], 3)]},
            {"boxes": {label: box}},
            {"boxes": {label: box, 9: boxes[9]}},
            {"polygons": {label: [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)]]}, "keep": keep},
            {"mask": np.where(np.roll(truth, 2) == other, label, 1), "keep": keep},
        )
        others = ("remove", {"label": label}), ("undo", {}), ("undo", {})
        yield rng.choice([*(("add", prompts) for prompts in additions), *others])


def shown(result):
    """What two sessions must agree on."""
    names = ("labels", "label_ids", "background", "objects", "certainty", "method")
    return result and (result.labels.dtype.name, *(getattr(result, name) for name in names))


def outcome(call, **arguments):
    try:
        return shown(call(**arguments))
    except ScribblecutError as error:
        return repr(error)
