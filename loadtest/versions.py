"""This checkout beside another version: whether any label differs, and which is faster.

    python -m loadtest.versions --data DATA --other OTHER/.venv/bin/python

Each version runs in a process of its own, on one thread. They take each call in turn, and swap
places, so that a drift in the machine's speed falls on both. It exits with 1 if labels differ.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from loadtest.timing import processor, table
from scribblecut.core.methods import METHODS

# This uses only documented names, so that any version can run it.
_ANSWER_CALLS = """
import hashlib, json, sys, time, numpy, scribblecut
from PIL import Image
for line in sys.stdin:
    call = json.loads(line)
    image = numpy.array(Image.open(call["image"]).convert("RGB"))
    start, digest = time.perf_counter(), hashlib.sha256()
    choices = {"method": call["method"], "device": "cpu"}
    session = scribblecut.Session(image, **choices) if call["edits"][1:] else None
    for edit in call["edits"]:
        if edit and "strokes" in edit:
            edit["strokes"] = [scribblecut.Stroke(*stroke) for stroke in edit["strokes"]]
        if session is None:
            result = scribblecut.segment(image, **edit, **choices)
        else:
            result = session.add(**edit) if edit else session.undo()
        digest.update(result.labels.tobytes())
    print(json.dumps([digest.hexdigest(), time.perf_counter() - start]), flush=True)
"""
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def _edits(case: Path) -> list[dict | None]:
    """The case's own strokes; or else its object's box, then a click, an undo and another click."""
    if (case / "scribbles.png").exists():
        return [{"scribbles": str(case / "scribbles.png")}]
    inside = np.array(Image.open(case / "truth.png")) == 2
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    middle = [[x + width // 2, y + height // 2]]
    box = {"box": [x, y, x + width, y + height]}
    return [box, {"strokes": [[1, middle]]}, None, {"strokes": [[2, [[x, y]]]]}]


@contextlib.contextmanager
def _version(python: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [python, "-P", "-c", _ANSWER_CALLS],
        env=os.environ | dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONPATH": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


def _ask(version: subprocess.Popen[str], method: str, image: Path) -> tuple[str, float]:
    call = {"image": str(image), "method": method, "edits": _edits(image.parent)}
    print(json.dumps(call), file=version.stdin, flush=True)
    return json.loads(version.stdout.readline())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--other", required=True, help="the Python that has the other version")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    options = parser.parse_args()
    sets = ("graz", "gulshan", "voc", "medical", "berkeley", "coco")
    images = [i for name in sets for i in sorted(options.data.glob(f"{name}/*/image.*"))]
    images, rows = images[:: options.every], []
    with _version(sys.executable) as ours, _version(options.other) as theirs:
        for method in options.methods:
            for version in (ours, theirs):  # Kernels are compiled and models loaded here.
                for image in (images[0], images[-1]):
                    _ask(version, method, image)
            differing, seconds = 0, []
            for number, image in enumerate(images):
                order = (ours, theirs) if number % 2 else (theirs, ours)
                answers = {version: _ask(version, method, image) for version in order}
                if answers[ours][0] != answers[theirs][0]:
                    differing += 1
                    print(f"{method} differs on {image.parent}", flush=True)
                seconds.append((answers[ours][1], answers[theirs][1]))
            ratio, (own, other) = np.median(np.divide(*np.transpose(seconds))), np.sum(seconds, 0)
            rows.append((method, len(images), differing, f"{ratio:.3f}", f"{own / other:.3f}"))
    print(f"Times are this checkout's over the other's, on one thread of an {processor()}.\n")
    print(table(("method", "cases", "with other labels", "median time", "total time"), rows))
    return int(any(row[2] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
