"""Damaged files and messages through our own parsers, in a process whose memory is capped."""

import io
import multiprocessing
import random
import resource
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from PIL import Image

from loadtest.service.family import mebibytes
from loadtest.timing import table
from scribblecut import Stroke, wire
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import BUILT_IN
from scribblecut.errors import JobFailedError, ScribblecutError
from scribblecut.formats.requests import build_request, check_request
from scribblecut.local.edit import apply_edit
from scribblecut.local.segment import new_solver
from scribblecut.v1 import segmentation_pb2 as pb

_SPARE_BYTES = 2 * 2**30
_LARGEST_SOLVED = (
    10**6
)  # pixels. A larger header is checked, and its solve is not the parsers' work.


def _file(pixels: np.ndarray, mode: str, kind: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, kind)
    return buffer.getvalue()


def seeds() -> list[pb.SegmentRequest]:
    """Good requests, with each form of image and prompt."""
    image = np.random.default_rng(0).integers(0, 256, (10, 12, 3), np.uint8)
    marks = np.zeros((10, 12), np.uint8)
    marks[1, 1:5], marks[8, 6:11] = 1, 2
    kinds = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "PPM", "JPEG2000")
    images = [image, np.float32(image), *(_file(image, "RGB", kind) for kind in kinds)]
    images += [_file(image, mode, "TIFF") for mode in ("I", "CMYK")] + [_file(image, "LA", "PNG")]
    colours = np.uint8([(0, 0, 0), (255, 0, 0), (0, 255, 0)])[marks]
    files = [_file(marks, "P", "PNG"), _file(colours, "RGBA", "PNG"), _file(colours, "RGB", "BMP")]
    prompts = [{"scribbles": scribbles} for scribbles in (marks, *files)]
    prompts.append(
        {"box": (2, 2, 9, 8), "strokes": [Stroke(3, [(4, 4), (6, 5)], 2)], "background": 7}
    )
    methods = random.Random(0)
    requests = (
        build_request(i, **p, method=methods.choice(BUILT_IN)) for i in images for p in prompts
    )
    return list(map(wire.encode_request, requests))


def _damage(data: bytes, rng: random.Random) -> bytes:
    damaged = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = int(rng.choice([rng.random() ** 3, 1 - rng.random() ** 3]) * len(damaged))
        new = rng.choice([rng.randbytes(1), b"\0", b"\xff", b"\x7f\xff\xff\xff", b""])
        damaged[at : at + (len(new) or rng.choice([1, 8, 10**6]))] = new
    return bytes(damaged)


def mutant(seed: pb.SegmentRequest, rng: random.Random) -> bytes:
    """The message with one of its files damaged, or with its own bytes damaged."""
    message = pb.SegmentRequest.FromString(seed.SerializeToString())
    files = [image for image in (message.image, message.prompts.scribbles) if image.encoded]
    if not files or rng.random() < 0.3:
        return _damage(message.SerializeToString(), rng)
    chosen = rng.choice(files)
    chosen.encoded = _damage(chosen.encoded, rng)
    return message.SerializeToString()


def _outcome(data: bytes) -> str:
    try:
        request = wire.decode_request(pb.SegmentRequest.FromString(data))
        width, height = check_request(request)
        if isinstance(request.image, ImageHandle) or width * height > _LARGEST_SOLVED:
            return "checked only"
        wire.encode_result(apply_edit(new_solver(request), request, None, [request.prompts], 0)[1])
    except DecodeError:
        return "not a message"
    except ScribblecutError as error:
        return f"FAULT {error!r}" if isinstance(error, JobFailedError) else error.reason
    except Exception as error:
        return f"FAULT {error!r}"
    return "a result"


def _capped(count: int, seed: int) -> tuple[Counter[str], float]:
    warnings.simplefilter("ignore")
    good, rng, outcomes, slowest = seeds(), random.Random(seed), Counter(), 0.0
    for message in good:
        outcomes[_outcome(message.SerializeToString())] += 1
    cap = int(mebibytes(multiprocessing.current_process().pid, "VmSize") * 2**20) + _SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for _ in range(count - len(good)):
        start = time.monotonic()
        outcomes[_outcome(mutant(rng.choice(good), rng))] += 1
        slowest = max(slowest, time.monotonic() - start)
    return outcomes, slowest


def run(count: int, seed: int = 0) -> tuple[Counter[str], float]:
    """How the requests ended, and the slowest one's seconds. A crash raises."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_capped, count, seed).result()


def fuzz(_: Path) -> str:
    outcomes, slowest = run(30_000)
    faults = sum(count for outcome, count in outcomes.items() if outcome.startswith("FAULT"))
    rows = [*outcomes.most_common(), ("a crash or an unnamed error", faults)]
    return table(("outcome", "requests"), [*rows, ("the slowest, s", f"{slowest:.1f}")])
