"""100,000 tiny items, while processes are killed."""

import csv
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from redis import Redis, RedisError

from loadtest.bulk.throughput import CORES, bulk_command, write_manifest
from loadtest.service.family import ROLES, in_role, mebibytes
from loadtest.service.faults import strike
from loadtest.stack import running_stack
from loadtest.timing import table

_ITEMS = 100_000
_KINDS = 50
_SECONDS_BETWEEN_KILLS = 25


def _tiny_cases(folder: Path) -> list[tuple[Path, Path]]:
    """In the nth, the left half is label 1 and the right half label n + 2."""
    Image.fromarray(np.uint8(np.indices((8, 16))[1] // 8 * 200)).save(folder / "image.png")
    for kind in range(_KINDS):
        marks = np.zeros((8, 16), np.uint8)
        marks[:, 1], marks[:, -2] = 1, kind + 2
        Image.fromarray(marks).save(folder / f"{kind}.png")
    return [(folder / "image.png", folder / f"{n % _KINDS}.png") for n in range(_ITEMS)]


def _is_right(folder: Path, number: int) -> bool:
    labels = np.asarray(Image.open(folder / f"png/{number // 1000}/{number}.png"))
    return bool((labels[:, :8] == 1).all() and (labels[:, 8:] == number % _KINDS + 2).all())


def many(_: Path) -> str:
    rng, kills, seen = random.Random(0), Counter(), {"client": [], "gateway": [], "Redis": []}
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_stack(workers=CORES, storage_roots=scratch) as stack,
    ):
        folder, redis, start = Path(scratch), Redis.from_url(stack.redis_url), time.monotonic()
        pairs, options = (
            _tiny_cases(folder),
            [f"--server={stack.grpc_address}", "--shared-storage", "--method=lellmann"],
        )
        for count in (10, _ITEMS):  # The first shows each process's size with next to no items.
            manifest, victims = write_manifest(folder / "m.jsonl", pairs[:count]), list(ROLES) * 2
            due = time.monotonic() + _SECONDS_BETWEEN_KILLS
            for sizes in seen.values():
                sizes.append(0)
            with subprocess.Popen(
                bulk_command(manifest, "-o", folder / str(count), *options)
            ) as client:
                while client.poll() is None:
                    with suppress(OSError, IndexError, RedisError):
                        now = {
                            "client": mebibytes(client.pid),
                            "Redis": redis.info("memory")["used_memory"] / 2**20,
                        }
                        now["gateway"] = mebibytes(in_role(stack.process.pid, "gateway")[0])
                        for name, size in now.items():
                            seen[name][-1] = max(seen[name][-1], size)
                    if victims and time.monotonic() > due:
                        kills[victims[0]] += strike(stack, victims.pop(0), rng, 0)
                        due += _SECONDS_BETWEEN_KILLS
                    time.sleep(0.1 if count == 10 else 0.5)
        seconds = time.monotonic() - start
        with (folder / f"{_ITEMS}/report.csv").open(encoding="utf-8-sig") as file:
            statuses = Counter(row["status"] for row in csv.DictReader(file))
        right = sum(_is_right(folder / str(_ITEMS), number) for number in range(_ITEMS))
    rows = [
        ("killed", ", ".join(f"{role} {count}" for role, count in kills.items())),
        ("reported", ", ".join(f"{count:,} {status}" for status, count in statuses.items())),
        ("masks that are right", f"{right:,}"),
        ("time", f"{seconds:.0f} s"),
    ]
    for name, (few, all_) in seen.items():
        rows.append(
            (
                f"{name}'s peak",
                f"{all_:.0f} MiB: {(all_ - few) * 2**20 / _ITEMS:.0f} more bytes an item",
            )
        )
    return table(("", ""), rows)
