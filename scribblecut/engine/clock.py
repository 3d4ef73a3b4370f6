"""Times the stages of a job."""

from time import perf_counter


class Clock:
    def __init__(self) -> None:
        self.timings: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, stage: str, **parts: float) -> None:
        """Add the time since the last lap to a stage, but for some seconds of other stages."""
        now = perf_counter()
        for name, seconds in {stage: now - self._last - sum(parts.values()), **parts}.items():
            self.timings[name] = self.timings.get(name, 0.0) + seconds
        self._last = now
