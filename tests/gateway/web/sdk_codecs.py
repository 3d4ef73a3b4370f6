"""The annotation tools' own mask codecs, which run in the environment that `make test` builds."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

_PYTHON = Path(__file__).parents[3] / "build/sdks/bin/python"


def _ask(operation, *arguments):
    question = json.dumps([operation, *arguments])
    return json.loads(subprocess.check_output([_PYTHON, __file__], input=question.encode()))


def cvat_masks(shapes, width, height):
    return np.array(_ask("cvat", [shape["points"] for shape in shapes], width, height), bool)


def brush_masks(regions):
    """All four channels of each region."""
    return np.array(_ask("decode", regions), np.uint8)


def brush_rles(masks):
    return _ask("encode", np.asarray(masks, np.uint8).tolist())


def _answer(operation, entries, *size):
    if operation == "cvat":
        from cvat_sdk.masks import decode_mask

        return [decode_mask(p, image_width=size[0], image_height=size[1]).tolist() for p in entries]
    from label_studio_sdk.converter import brush

    if operation == "encode":
        return [brush.mask2rle(np.uint8(mask)) for mask in entries]
    shapes = [(region["original_height"], region["original_width"], 4) for region in entries]
    rles = [region["value"]["rle"] for region in entries]
    return [brush.decode_rle(r).reshape(s).tolist() for r, s in zip(rles, shapes, strict=True)]


if __name__ == "__main__":
    json.dump(_answer(*json.load(sys.stdin)), sys.stdout)
