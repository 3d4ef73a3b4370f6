"""What the service adds to a call in process, on the Graz cases, with the same labels.

    python -m loadtest.service_overhead --data FOLDER

Each case runs both ways back to back, in alternating order, on one thread. The service is
`scribblecut serve` as shipped, with one worker and a Redis that syncs every write to disk.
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
    """Milliseconds in process and through the service. Exits if the labels differ."""
    ways: list[Callable[..., scribblecut.Result]] = [scribblecut.segment, client.segment]
    times, labels = [0.0, 0.0], []
    for way in (1, 0) if flip else (0, 1):
        start = time.perf_counter()
        labels.append(ways[way](*inputs, method="lellmann", device="cpu").labels)
        times[way] = 1000 * (time.perf_counter() - start)
    if not np.array_equal(*labels):
        sys.exit("the service's labels differ from those in process")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds graz/")
    parser.add_argument("--cases", type=int, help="use only this many cases")
    options = parser.parse_args()
    images = sorted(options.data.glob("graz/*/image.*"))[: options.cases]
    if not images:
        parser.error(f"{options.data / 'graz'} has no cases")
    cv2.setNumThreads(1)

    print(f"{len(images)} cases; times in ms; the target is {TARGET_MS:g} added, at the median\n")
    print("| input | in process, median | service, median | added, median | added, p90 |")
    print("| --- | --- | --- | --- | --- |")
    with running_stack() as stack, scribblecut.Client(stack.grpc_address) as client:
        for name, read in READERS.items():
            cases = [[read(image), read(image.with_name("scribbles.png"))] for image in images]
            time_both_ways(client, cases[0], flip=False)
            local, remote = np.transpose(
                [time_both_ways(client, case, flip=n % 2 == 1) for n, case in enumerate(cases)]
            )
            row = np.median(local), np.median(remote), *np.percentile(remote - local, [50, 90])
            print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |", flush=True)
    print("\nThe labels were identical in every case.")


if __name__ == "__main__":
    main()
