"""How much each caller, and all together, may have waiting and stored."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scribblecut.errors import LimitExceededError, OverloadedError, ServiceUnavailableError
from scribblecut.jobs.ledger import eviction_problem
from scribblecut.settings import Settings

_CALLERS = 4  # The service takes as much as this many callers may have.
_USABLE = 0.6  # of Redis's maxmemory. The rest is for its buffers, and results larger than planned.
_LEAST_ARRIVING = 512 * 2**20


class Quotas:
    """The ledger enforces `limits`. What has yet to reach it is counted here."""

    def __init__(self, settings: Settings) -> None:
        self.problem: str | None = None
        self.stored = 0
        self._settings = settings
        self.bytes_each = settings.max_stored_mib * 2**20
        self.bytes_in_all = _CALLERS * self.bytes_each
        self._arriving: Counter[str] = Counter()

    def fit(self, memory: Mapping[str, Any], stored: int) -> None:
        """Follow Redis's `INFO memory`. Whatever else fills Redis leaves less for us."""
        self.problem, self.stored = eviction_problem(memory), stored
        self.bytes_each = self._settings.max_stored_mib * 2**20
        self.bytes_in_all = _CALLERS * self.bytes_each
        if usable := int(_USABLE * memory.get("maxmemory", 0)):
            self.bytes_each = min(self.bytes_each, usable // 2)
            self.bytes_in_all = min(
                self.bytes_in_all, max(usable - max(memory["used_memory"] - stored, 0), 0)
            )

    def limits(self, wanted_bytes: int) -> dict[str, tuple[int, int]]:
        """Each limit for one caller and for all. Raises if no wait could make room."""
        if self.problem:
            raise ServiceUnavailableError(self.problem)
        if wanted_bytes > self.bytes_each:
            raise LimitExceededError(
                f"this needs {wanted_bytes / 2**20:,.0f} MiB of storage, and a caller may store "
                f"{self.bytes_each / 2**20:,.0f} MiB; send a smaller or a compressed image"
            )
        calls, jobs = self._settings.max_calls, self._settings.max_jobs
        return {
            "calls": (calls, _CALLERS * calls),
            "jobs": (jobs, _CALLERS * jobs),
            "bytes": (self.bytes_each, self.bytes_in_all),
        }

    @contextmanager
    def arriving(self, caller: str) -> Iterator[Callable[[int], None]]:
        """Count the bytes that a call holds in this gateway, as while Redis is away."""
        held, limit = 0, max(self.bytes_each // 2, _LEAST_ARRIVING)

        def hold(size: int) -> None:
            nonlocal held
            if self._arriving[caller] + size > limit or self._arriving.total() + size > 2 * limit:
                raise OverloadedError(
                    "the gateway holds too many bytes on their way in; try again in 1 s"
                )
            held += size
            self._arriving[caller] += size

        try:
            yield hold
        finally:
            self._arriving[caller] -= held
