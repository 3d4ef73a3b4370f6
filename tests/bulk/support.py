import csv
import subprocess

import numpy as np
from PIL import Image

from scribblecut.serve.processes import module_command
from tests.support.service import two_halves

IMAGE, SCRIBBLES = two_halves()
HALVES = np.uint8(np.where(np.indices(SCRIBBLES.shape)[1] < 32, 3, 7))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")


def bulk_command(*arguments):
    return [*module_command("scribblecut"), "bulk", *map(str, arguments)]


def bulk(*arguments):
    """The exit status, and what was printed up to the first full stop."""
    ended = subprocess.run(bulk_command(*arguments), capture_output=True, text=True, check=False)
    return ended.returncode, ended.stdout.partition(". ")[0] or ended.stderr


def report(folder):
    with (folder / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
