"""Timing on one thread, and tables of the results."""

import platform
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter


def use_one_thread() -> None:
    """Hold OpenCV, and the BLAS and OpenMP libraries loaded so far, to one thread."""
    import cv2
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)
    threadpool_limits(1)


def timed[T](call: Callable[..., T], *arguments: object, **keywords: object) -> tuple[T, float]:
    """A call's result and its milliseconds."""
    start = perf_counter()
    result = call(*arguments, **keywords)
    return result, 1000 * (perf_counter() - start)


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"
