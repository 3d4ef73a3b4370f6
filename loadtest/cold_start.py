"""Time `scribblecut segment` on the sample as a whole process, after a first run has compiled.

The exit status is 1 if the median misses the target.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from scribblecut import sample

TARGET_SECONDS = 1.5


def seconds(*arguments: str | Path) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = range(max(1, parser.parse_args().runs))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "labels.png")
        command = ("-m", "scribblecut", "segment", sample.IMAGE, sample.STROKES, "-o", output)
        first = seconds(*command)
        times = [seconds(*command) for _ in runs]
    floor = statistics.median(seconds("-c", "import cv2, numba") for _ in runs)
    median = statistics.median(times)
    print(f"first run                   {first:.2f} s")
    print(f"later runs, median          {median:.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"importing Numba and OpenCV  {floor:.2f} s")
    print(f"target                      {TARGET_SECONDS:.2f} s")
    return int(median > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
