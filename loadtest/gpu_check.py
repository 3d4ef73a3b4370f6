"""Everything that needs a real GPU: parity with the CPU, repeatability and timings.

    python loadtest/gpu_check.py [--cases FOLDER]

It runs from a bare checkout with NumPy, SciPy, Numba, CuPy, OpenCV and Pillow. With the service's
dependencies and a redis-server as well, it also sends jobs through a real GPU worker. It exits
with 1 if a check fails.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = [str(ROOT / folder) for folder in (".", "gateway", "worker")]
sys.path[:0] = PACKAGES

import cv2  # noqa: E402
import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402

import scribblecut  # noqa: E402
from loadtest.scores import dice  # noqa: E402
from loadtest.timing import table, timed  # noqa: E402
from scribblecut.core.methods import METHODS  # noqa: E402
from scribblecut.engine.cache import CACHE  # noqa: E402
from scribblecut.engine.solve import resolve_device  # noqa: E402
from scribblecut.errors import MethodUnavailableError  # noqa: E402
from training.cases import load_cases  # noqa: E402

SAMPLE = ROOT / "scribblecut/sample"
# Sums are fused differently on the two devices, so a near tie may go either way, and a gap close
# to the tolerance may stop one of them a check earlier.
LEAST_AGREEMENT = 0.995
SECONDS_FOR_CASES = 60
SERVICE_MODULES = ("celery", "redis", "grpc", "prometheus_client", "pydantic_settings", "uvicorn")

Job = tuple[np.ndarray, dict[str, object]]


def enlarged(*size: int) -> Job:
    image = cv2.imread(str(SAMPLE / "coffee.jpg"), cv2.IMREAD_COLOR_RGB)
    scribbles = Image.open(SAMPLE / "strokes.png").resize(size, Image.NEAREST)
    return cv2.resize(image, size), {"scribbles": np.array(scribbles)}


def sample_jobs() -> dict[str, Job]:
    """The shipped photograph, with each type of pixel and prompt, and at the extremes of size."""
    image = cv2.imread(str(SAMPLE / "coffee.jpg"), cv2.IMREAD_COLOR_RGB)
    strokes = {"scribbles": SAMPLE / "strokes.png"}
    clicks = [scribblecut.Stroke(k + 1, [(10 + k % 8 * 18, 6 + k // 8 * 12)], 3) for k in range(64)]
    return {
        "sample": (image, strokes),
        "16-bit": (image * np.uint16(257), strokes),
        "float": (image / np.float32(255), strokes),
        "box": (image, {"box": (165, 10, 415, 310)}),
        "3 x 5 pixels": (image[:3, :5], {"scribbles": np.diag([1, 2, 3, 0, 0])[:3]}),
        "soft labels": (image, {**strokes, "soft_labels": True, "confidence": True}),
        "64 labels": (image[::4, ::4], {"strokes": clicks}),
        "8 megapixels": enlarged(3464, 2309),
    }


def compare(job: Job, method: str, device: str) -> tuple[np.ndarray, float, float, float, bool]:
    """The device's labels, its agreement with the CPU, both times, and whether it passes."""
    image, prompts = job
    runs = [
        timed(scribblecut.segment, image, method=method, device=device, **prompts) for _ in range(3)
    ]
    on_cpu, cpu_ms = timed(scribblecut.segment, image, method=method, device="cpu", **prompts)
    first = runs[0][0]
    agreement = float((first.labels == on_cpu.labels).mean())
    repeats = all(
        np.array_equal(r.labels, first.labels) and r.energy == first.energy for r, _ in runs
    )
    close = np.isclose(first.energy, on_cpu.energy, rtol=0.03, atol=1)
    passed = repeats and close and agreement >= LEAST_AGREEMENT and first.device == device
    return first.labels, agreement, min(ms for _, ms in runs), cpu_ms, bool(passed)


def engine_rows(method: str, device: str, folder: Path | None, seconds: float) -> Iterator[tuple]:
    jobs = sample_jobs()
    if method == "auto":
        jobs["confidence"] = (jobs.pop("soft labels")[0], {**jobs["sample"][1], "confidence": True})
        jobs["20 megapixels"] = enlarged(5472, 3648)
    for name in ("sample", "16-bit", "float"):
        scribblecut.segment(jobs[name][0], method=method, device="cpu", **jobs[name][1])
    for name, job in jobs.items():
        yield name, *compare(job, method, device)[1:]
    if folder:
        outcomes, deadline = [], monotonic() + seconds
        for case in load_cases(folder):
            labels, *outcome = compare((case.image, {"scribbles": case.scribbles}), method, device)
            outcomes.append((dice(labels, case.truth), *outcome))
            if monotonic() > deadline:
                break
        score, agreement, ms, cpu_ms, passed = np.transpose(outcomes)
        name = f"{len(outcomes)} cases, Dice {score.mean():.4f}: worst agreement, median times"
        yield name, agreement.min(), np.median(ms), np.median(cpu_ms), passed.all()


def check_worker(methods: list[str], device: str) -> bool:
    """Send jobs through the service, and compare with the same device in this process."""
    missing = [name for name in SERVICE_MODULES if find_spec(name) is None]
    if missing or not shutil.which("redis-server"):
        print(f"Not run: a real worker, which needs {', '.join(missing) or 'redis-server'}")
        return True
    from loadtest.stack import running_stack

    os.environ["PYTHONPATH"] = os.pathsep.join([*PACKAGES, os.environ.get("PYTHONPATH", ".")])
    image, prompts = sample_jobs()["sample"]
    passed = True
    with running_stack(device) as stack, scribblecut.Client(stack.grpc_address) as client:
        for method in methods:
            local = scribblecut.segment(image, method=method, device=device, **prompts)
            runs = [timed(client.segment, image, method=method, **prompts) for _ in range(20)]
            same = all(
                r.device == device and np.array_equal(r.labels, local.labels) for r, _ in runs
            )
            median = np.median([ms for _, ms in runs])
            print(f"{method} through a worker: {median:.1f} ms, {'pass' if same else 'FAIL'}")
            passed &= same
    return passed


def check_learned(device: str) -> bool:
    """The CPU runs the models in 8 bits, so the two agree only nearly."""

    def run(where: str) -> np.ndarray:
        return scribblecut.segment(
            SAMPLE / "coffee.jpg", SAMPLE / "strokes.png", method="learned", device=where
        ).labels

    try:
        first = run(device)
    except MethodUnavailableError as error:
        print(f"learned is not checked: {error}")
        return True
    CACHE.clear()
    again, ms = timed(run, device)
    agreement, repeats = (first == run("cpu")).mean(), np.array_equal(first, again)
    print(f"learned: {ms:.0f} ms, {agreement:.2%} of labels as on the CPU, repeats: {repeats}")
    return repeats and agreement > 0.98


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cases", type=Path, help="a folder of cases, as loadtest/cases.py reads")
    parser.add_argument(
        "--device", default="gpu", choices=("gpu", "cpu"), help="cpu tries the script"
    )
    options = parser.parse_args()
    try:
        device = resolve_device(options.device)
    except scribblecut.ScribblecutError as error:
        print(error, file=sys.stderr)
        return 1
    if device == "gpu":
        import cupy

        print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "CuPy", cupy.__version__)

    methods = [name for name, method in METHODS.items() if method.runs_on_gpu and not method.extra]
    passed = True
    for method in methods:
        rows = list(engine_rows(method, device, options.cases, SECONDS_FOR_CASES / len(methods)))
        passed &= all(row[-1] for row in rows)
        cells = [
            (name, f"{agreement:.4%}", f"{ms:.1f}", f"{cpu_ms:.1f}", "pass" if ok else "FAIL")
            for name, agreement, ms, cpu_ms, ok in rows
        ]
        print(
            table((method, "labels as on the CPU", f"{device} ms", "CPU ms", ""), cells), flush=True
        )
    passed &= check_learned(device)
    return 0 if check_worker(methods, device) and passed else 1


if __name__ == "__main__":
    sys.exit(main())
