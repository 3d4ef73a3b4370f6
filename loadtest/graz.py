"""Accuracy and time on the Graz benchmark, beside the peers, on one thread.

python -m loadtest.graz --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

import scribblecut
from loadtest import peers
from loadtest.cases import dice, load_cases
from loadtest.timing import processor, table, timed, use_one_thread


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds graz/")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    options = parser.parse_args()
    cases = load_cases(options.data / "graz", options.every)
    rivals = {
        "`lellmann`": lambda *case: (
            scribblecut.segment(*case, method="lellmann", device="cpu").labels
        ),
        "scikit-image `random_walker`": peers.random_walker,
        "OpenCV `watershed`": peers.watershed,
    }
    for run in rivals.values():
        run(cases[0].image, cases[0].scribbles)
    use_one_thread()

    scores, times = np.zeros((2, len(rivals), len(cases)))
    for j, case in enumerate(cases):
        for i, run in enumerate(rivals.values()):
            labels, times[i, j] = timed(run, case.image, case.scribbles)
            scores[i, j] = dice(labels, case.truth)
    medians = np.median(times, axis=1)
    rows = [
        (name, f"{score.mean():.4f}", f"{median:.1f}", f"{median / medians[0]:.1f}")
        for name, score, median in zip(rivals, scores, medians, strict=True)
    ]
    print(f"{len(cases)} cases on one thread of {processor()}\n")
    print(table(("", "mean Dice", "median ms", "against `lellmann`"), rows))


if __name__ == "__main__":
    main()
