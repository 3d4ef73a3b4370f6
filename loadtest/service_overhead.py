"""What the service adds to a call in process, on the Graz cases, with the same labels.

    python -m loadtest.service_overhead --data FOLDER

Each case runs both ways back to back, in alternating order, on one thread. The service is
`scribblecut serve` as shipped, with one worker and a Redis that syncs every write to disk.
"Added" is the difference between the two. "Outside the solve" is the call through the service less
the worker's own stages: it is the plumbing alone, whichever process solves faster.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

import scribblecut
from loadtest.stack import running_stack

TARGET_MS = 10.0
READERS: dict[str, Callable[[Path], Any]] = {
    "encoded bytes": Path.read_bytes,
    "arrays": lambda path: np.asarray(Image.open(path)),
}


def time_both_ways(client: scribblecut.Client, inputs: list[Any], flip: bool) -> list[float]:
    """Milliseconds in process, through the service, and outside the solve there."""
    ways: list[Callable[..., scribblecut.Result]] = [scribblecut.segment, client.segment]
    times, results = [0.0, 0.0], {}
    for way in (1, 0) if flip else (0, 1):
        start = time.perf_counter()
        results[way] = ways[way](*inputs, device="cpu")
        times[way] = 1000 * (time.perf_counter() - start)
    if not np.array_equal(results[0].labels, results[1].labels):
        sys.exit("the service's labels differ from those in process")
    solving = sum(results[1].timings[stage] for stage in results[0].timings)
    return [*times, times[1] - 1000 * solving]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds graz/")
    parser.add_argument("--cases", type=int, help="use only this many cases")
    options = parser.parse_args()
    images = sorted(options.data.glob("graz/*/image.*"))[: options.cases]
    if not images:
        parser.error(f"{options.data / 'graz'} has no cases")
    cv2.setNumThreads(1)

    print(f"{len(images)} cases; medians in ms; the target is {TARGET_MS:g} added\n")
    print("| input | in process | service | added | added, p90 | outside the solve |")
    print("| --- | --- | --- | --- | --- | --- |")
    with running_stack() as stack, scribblecut.Client(stack.grpc_address) as client:
        for name, read in READERS.items():
            cases = [[read(image), read(image.with_name("scribbles.png"))] for image in images]
            time_both_ways(client, cases[0], flip=False)
            local, remote, outside = np.transpose(
                [time_both_ways(client, case, flip=n % 2 == 1) for n, case in enumerate(cases)]
            )
            added = np.percentile(remote - local, [50, 90])
            row = np.median(local), np.median(remote), *added, np.median(outside)
            print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |", flush=True)
    print("\nThe labels were identical in every case.")


if __name__ == "__main__":
    main()
