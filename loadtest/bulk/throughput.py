"""Files in to files out, on every core."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import scribblecut
from loadtest import peers
from loadtest.stack import running_stack
from loadtest.timing import table, timed, use_one_thread
from scribblecut.serve.processes import module_command

CORES = len(os.sched_getaffinity(0))
_ITEMS = 2280  # 20 times each `gulshan` case


def write_manifest(path: Path, pairs: Iterable[tuple[Path, Path]]) -> Path:
    rows = (
        {"id": f"{n // 1000}/{n}", "image": str(i), "scribbles": str(s)}
        for n, (i, s) in enumerate(pairs)
    )
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def gulshan_pairs(data: Path, count: int) -> list[tuple[Path, Path]]:
    images = sorted(data.resolve().glob("gulshan/*/image.*"))
    return [(image, image.with_name("scribbles.png")) for image in (images * count)[:count]]


def bulk_command(*arguments: object) -> list[str]:
    return [*module_command("scribblecut"), "bulk", *map(str, arguments)]


def _by_library(image: Path, scribbles: Path, output: Path) -> None:
    output.write_bytes(scribblecut.export(scribblecut.segment(image, scribbles, device="cpu")))


def _by_grabcut(image: Path, scribbles: Path, output: Path) -> None:
    labels = peers.grabcut(
        np.array(Image.open(image).convert("RGB")), np.array(Image.open(scribbles))
    )
    Image.fromarray(labels).save(output, compress_level=3)


def _pool(label: Callable[..., None], pairs: list[tuple[Path, Path]], folder: Path) -> None:
    folder.mkdir()
    outputs = (folder / f"{n}.png" for n in range(len(pairs)))
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), use_one_thread) as pool:
        list(pool.map(label, *zip(*pairs, strict=True), outputs))


def throughput(data: Path) -> str:
    pairs, rates = gulshan_pairs(data, _ITEMS), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        manifest = write_manifest(folder / "m.jsonl", pairs)

        def command(output: str, *more: str) -> float:
            arguments = bulk_command(manifest, "-o", folder / output, "--device=cpu", *more)
            return 1000 * _ITEMS / timed(subprocess.run, arguments, check=True)[1]

        _pool(_by_library, pairs[:CORES], folder / "warm")
        rates["`scribblecut bulk`, with its own stack"] = command("own")
        pool = 1000 * _ITEMS / timed(_pool, _by_library, pairs, folder / "pool")[1]
        with running_stack(workers=CORES) as stack:
            rates["`--server`, uploading"] = command("up", f"--server={stack.grpc_address}")
        grabcut = 1000 * 114 / timed(_pool, _by_grabcut, pairs[:114], folder / "grabcut")[1]
    rates |= {
        "a process pool of `scribblecut.segment`": pool,
        "a process pool of OpenCV `grabCut`": grabcut,
    }
    rows = [
        (name, f"{r:.1f}", f"{r / pool:.0%}", f"{r / grabcut:.1f} x") for name, r in rates.items()
    ]
    return table(("", "images a second", "of the library's pool", "against grabCut's"), rows)
