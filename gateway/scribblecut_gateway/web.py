"""The HTTP endpoints."""

import contextlib
from collections.abc import Generator

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from scribblecut_gateway.metrics import Metrics
from scribblecut_gateway.readiness import Readiness


class WebServer(uvicorn.Server):
    def __init__(self, readiness: Readiness, metrics: Metrics) -> None:
        async def readyz(_: Request) -> Response:
            obstacle = await readiness.refresh()
            return PlainTextResponse(f"{obstacle or 'ready'}\n", 503 if obstacle else 200)

        async def export(_: Request) -> Response:
            await readiness.refresh()
            return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

        app = Starlette(routes=[Route("/readyz", readyz), Route("/metrics", export)])
        super().__init__(
            uvicorn.Config(
                app, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=1
            )
        )

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """Leave signals to the gateway, which stops gRPC first."""
        yield
