"""Whether a worker can answer, for /readyz and gRPC health alike."""

import asyncio
import logging

from grpc_health.v1 import health, health_pb2
from redis import RedisError

from scribblecut_gateway.rpc.segmentation import SERVICE_NAME
from scribblecut_gateway.state.store import Store

_REFRESH_SECONDS = 0.5
_ANSWER_SECONDS = 2.0
_NO_REDIS = "Redis does not answer"

_log = logging.getLogger(__name__)


class Readiness:
    def __init__(self, store: Store) -> None:
        self.health = health.aio.HealthServicer()
        self._store = store
        self._problem: str | None = None
        self._stopping = False

    async def refresh(self) -> str | None:
        """Ask the ledger now. Returns why the gateway is not ready, or None if it is."""
        if self._stopping:
            return "the gateway is stopping"
        try:
            status = await asyncio.wait_for(self._store.read_status(), _ANSWER_SECONDS)
        except (RedisError, OSError) as error:
            if self._problem != _NO_REDIS:
                _log.warning("%s: %s", _NO_REDIS, error)
            self._problem = _NO_REDIS
        else:
            alive = any(pool.workers for pool in status.devices.values())
            self._problem = self._store.quotas.problem or (None if alive else "no worker is alive")
        statuses = health_pb2.HealthCheckResponse
        for name in ("", SERVICE_NAME):
            await self.health.set(name, statuses.NOT_SERVING if self._problem else statuses.SERVING)
        return self._problem

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self.refresh()

    async def stop(self) -> None:
        """Be not ready from now on."""
        self._stopping = True
        await self.health.enter_graceful_shutdown()
