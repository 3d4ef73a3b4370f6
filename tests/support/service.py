"""What the tests of the service share."""

import http.client
import time
from urllib.parse import urlsplit

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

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
