"""Everything that needs a real GPU: parity with the CPU, repeatability and timings.

    python loadtest/gpu_check.py [--cases FOLDER] [--only PART ...]

It runs from a bare checkout on Python 3.12, with NumPy, SciPy, Numba, OpenCV, Pillow, and CuPy with
its CUDA toolkit. The parts `learned` and `worker` need more, and are skipped without it.

It exits with 1 if a part failed, with 3 if no part ran on a GPU, and otherwise with 0.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from time import monotonic

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = [str(ROOT / folder) for folder in (".", "gateway", "worker")]
# This folder's own modules must not stand in for a library's of the same name.
sys.path[:] = [*PACKAGES, *(entry for entry in sys.path if Path(entry) != ROOT / "loadtest")]

import cv2  # noqa: E402
import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402

import scribblecut  # noqa: E402
from loadtest import gpu_parity  # noqa: E402
from loadtest.scores import dice  # noqa: E402
from loadtest.timing import timed  # noqa: E402
from scribblecut import sample  # noqa: E402
from scribblecut.core.methods import BUILT_IN, METHODS  # noqa: E402
from scribblecut.core.result import Result  # noqa: E402
from scribblecut.engine.kernels.backends import resolve_device  # noqa: E402
from scribblecut.errors import DeviceUnavailableError, MethodUnavailableError  # noqa: E402
from training.cases import load_cases  # noqa: E402

FAILED, NO_GPU = 1, 3
GPU_METHODS = [name for name in BUILT_IN if METHODS[name].runs_on_gpu]
SECONDS_FOR_CASES = 20  # of each method

type Job = tuple[np.ndarray, dict[str, object]]
type Part = Callable[[argparse.Namespace], list[str]]  # It returns its faults.


class SkippedError(Exception):
    """A part lacks what it needs."""


def require(*modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ModuleNotFoundError as error:
        raise SkippedError(f"it needs the module {error.name}") from None


def enlarged(*size: int) -> Job:
    image, scribbles = np.array(Image.open(sample.IMAGE)), Image.open(sample.STROKES)
    return cv2.resize(image, size), {"scribbles": np.array(scribbles.resize(size, Image.NEAREST))}


def sample_jobs(method: str, small: bool) -> Iterator[tuple[str, Job]]:
    """The shipped photograph, with each type of pixel and prompt, and at the extremes of size."""
    image, marks = (np.array(Image.open(path)) for path in (sample.IMAGE, sample.STROKES))
    soft = {name: True for name in ("soft_labels", "confidence") if name in METHODS[method].names}
    clicks = [scribblecut.Stroke(k + 1, [(10 + k % 8 * 18, 6 + k // 8 * 12)], 3) for k in range(64)]
    yield "sample", (image, {"scribbles": marks})
    # Each is turned another way, so that one tie in the photograph does not count four times.
    yield "16-bit", (image[::-1] * np.uint16(257), {"scribbles": marks[::-1]})
    yield "float", (image[:, ::-1] / np.float32(255), {"scribbles": marks[:, ::-1]})
    yield "box", (image, {"box": (165, 10, 415, 310)})
    yield "3 x 5 pixels", (image[:3, :5], {"scribbles": np.diag([1, 2, 3, 0, 0])[:3]})
    yield "soft outputs", (np.rot90(image), {"scribbles": np.rot90(marks), **soft})
    if not small:
        yield "64 labels", (image[::4, ::4], {"strokes": clicks})
        yield "8 megapixels", enlarged(3464, 2309)
        if METHODS[method].corrects:  # The papers' methods would take the CPU minutes.
            yield "20 megapixels", enlarged(5472, 3648)


def run_on_both(
    name: str, job: Job, method: str, device: str
) -> tuple[gpu_parity.Comparison, Result, float, float]:
    """The comparison, the device's result, and its and the CPU's milliseconds."""
    solve = partial(scribblecut.segment, job[0], method=method, **job[1])
    runs, times = zip(*(timed(solve, device=device) for _ in range(3)), strict=True)
    # The first run on each device may compile kernels.
    (on_cpu, _), cpu_times = zip(*(timed(solve, device="cpu") for _ in range(2)), strict=True)
    return gpu_parity.compare(name, runs, on_cpu, device), runs[0], min(times), min(cpu_times)


def check_method(method: str, options: argparse.Namespace) -> list[str]:
    def row(name: str, agreement: float, ms: float, cpu_ms: float) -> None:
        print(f"| {name} | {agreement:.4%} | {ms:.1f} | {cpu_ms:.1f} |", flush=True)

    print(f"| {method} | labels as on the CPU | {options.device} ms | CPU ms |\n{'| --- ' * 4}|")
    samples, cases = [], []
    for name, job in sample_jobs(method, options.small):
        comparison, _, *times = run_on_both(name, job, method, options.device)
        samples.append(comparison)
        row(name, comparison.agreement, *times)
    if options.cases:
        scores, figures, deadline = [], [], monotonic() + SECONDS_FOR_CASES
        for case in load_cases(options.cases):
            job = case.image, {"scribbles": case.scribbles}
            comparison, result, *times = run_on_both(case.folder.name, job, method, options.device)
            cases.append(comparison)
            scores.append(dice(result.labels, case.truth))
            figures.append((comparison.agreement, *times))
            if monotonic() > deadline:
                break
        row(f"{len(cases)} cases, Dice {np.mean(scores):.4f}: medians", *np.median(figures, 0))
    faults = []
    # Judged apart, since each sample tries a path of its own, which many cases would drown.
    for group in filter(None, (samples, cases)):
        print(f"\n{gpu_parity.describe(group)}")
        faults += gpu_parity.find_faults(group, fixed_costs=not METHODS[method].corrects)
    return faults


def check_learned(options: argparse.Namespace) -> list[str]:
    """The CPU runs the models in 8 bits, so the two agree only nearly."""
    require("cachetools", "filelock", "huggingface_hub")
    from scribblecut.engine.cache import CACHE

    solve = partial(scribblecut.segment, sample.IMAGE, sample.STROKES, method="learned")
    try:
        first = solve(device=options.device)
        on_cpu = solve(device="cpu")
    except MethodUnavailableError as error:
        raise SkippedError(str(error)) from None
    CACHE.clear()
    again, ms = timed(solve, device=options.device)
    agreement = (first.labels == on_cpu.labels).mean()
    print(f"learned: {ms:.0f} ms, {agreement:.2%} of labels as on the CPU")
    faults = [] if np.array_equal(first.labels, again.labels) else ["it does not repeat"]
    return faults if agreement > 0.98 else [*faults, "under 98% of labels are the CPU's"]


def check_worker(options: argparse.Namespace) -> list[str]:
    """Send jobs through the service, and compare with the same device in this process."""
    require("scribblecut.cli", "scribblecut_gateway.server", "scribblecut_worker.parent")
    require("scribblecut_worker.runner", "loadtest.stack")
    if not (shutil.which("redis-server") or shutil.which("valkey-server")):
        raise SkippedError("it needs redis-server")
    from loadtest.stack import running_stack

    os.environ["PYTHONPATH"] = os.pathsep.join([*PACKAGES, os.environ.get("PYTHONPATH", ".")])
    device, faults = options.device, []
    with running_stack(device) as stack, scribblecut.Client(stack.grpc_address) as client:
        for method in GPU_METHODS:
            local = scribblecut.segment(sample.IMAGE, sample.STROKES, method=method, device=device)
            call = partial(client.segment, sample.IMAGE, sample.STROKES, method=method)
            runs, times = zip(*(timed(call) for _ in range(20)), strict=True)
            print(f"{method} through a worker: {np.median(times):.1f} ms")
            if any(r.device != device or (r.labels != local.labels).any() for r in runs):
                faults.append(f"{method} gives other labels than the {device} does in process")
    return faults


PARTS: dict[str, Part] = {name: partial(check_method, name) for name in GPU_METHODS}
PARTS |= {"worker": check_worker, "learned": check_learned}


def run_part(part: Part, options: argparse.Namespace) -> tuple[str, str]:
    """`passed`, `failed` or `skipped`, and why.

    Each part has a process of its own, since after a fault CUDA refuses every further call.
    """
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            faults = process.submit(part, options).result()
    except SkippedError as reason:
        return "skipped", str(reason)
    except Exception as error:
        traceback.print_exc()
        return "failed", repr(error)
    return "failed" if faults else "passed", "; ".join(faults)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cases", type=Path, help="a folder of cases, as training/cases.py reads")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--small", action="store_true", help="leave out the slowest jobs")
    parser.add_argument("--device", default="gpu", choices=("gpu", "cpu"), help="cpu rehearses")
    options = parser.parse_args()
    if options.cases and not any(options.cases.glob("*/scribbles.png")):
        parser.error(f"{options.cases} holds no case with scribbles")
    try:
        on_gpu = resolve_device(options.device) == "gpu"
    except DeviceUnavailableError as error:
        print(f"Nothing was checked: {error}", file=sys.stderr)
        return NO_GPU
    if on_gpu:
        import cupy

        card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        print(card, "CuPy", cupy.__version__, flush=True)
        try:
            cupy.arange(4).sum().get()
        except Exception as error:  # CuPy's own, or that of whichever library it cannot load.
            remedy = "install a CUDA toolkit, as with `pip install 'cupy-cuda13x[ctk]'`"
            print(f"Nothing was checked: CuPy runs no kernel ({error}); {remedy}", file=sys.stderr)
            return NO_GPU

    counts = Counter[str]()
    for name, part in PARTS.items():
        asked = name in options.only
        outcome, why = run_part(part, options) if asked else ("skipped", "not in --only")
        counts[outcome] += 1
        print(f"{name}: {outcome}{why and ': '}{why}\n", flush=True)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    if counts["failed"]:
        return FAILED
    if not (on_gpu and counts["passed"]):
        print("Nothing was checked on a GPU.", file=sys.stderr)
        return NO_GPU
    return 0


if __name__ == "__main__":
    sys.exit(main())
