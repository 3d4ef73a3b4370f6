"""The HTTP port and CVAT's."""

import contextlib
import ssl
from collections.abc import Generator
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from scribblecut.settings import Settings, split_list
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.rpc.readiness import Readiness
from scribblecut_gateway.web.cvat import Interactor
from scribblecut_gateway.web.exchange import Router
from scribblecut_gateway.web.frames import Frames
from scribblecut_gateway.web.label_studio.backend import Backend
from scribblecut_gateway.web.ledger_metrics import targets
from scribblecut_gateway.web.origins import SameOrigin
from scribblecut_gateway.web.playground import Playground

_KEEP_ALIVE_SECONDS = 75  # An annotator pauses for longer than the usual 5 s.


class WebServer(uvicorn.Server):
    def __init__(self, routes: list[Route], settings: Settings, *, keyed: bool, **tls: Any) -> None:
        names = None if keyed else {settings.host, *split_list(settings.http_names.lower())}
        super().__init__(
            uvicorn.Config(
                SameOrigin(Starlette(routes=routes), names),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=max(round(settings.drain_seconds), 1),
                **tls,
            )
        )

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        """Leave signals to the gateway."""
        yield


def _tls_options(settings: Settings) -> dict[str, Any]:
    """Use the gRPC port's TLS files, since the same keys and images cross this port."""
    files = {
        "ssl_certfile": settings.tls_cert,
        "ssl_keyfile": settings.tls_key,
        "ssl_ca_certs": settings.tls_client_ca,
    }
    options: dict[str, Any] = {name: str(path.expanduser()) for name, path in files.items() if path}
    return options | ({"ssl_cert_reqs": ssl.CERT_REQUIRED} if settings.tls_client_ca else {})


def http_server(calls: Calls, readiness: Readiness) -> WebServer:
    async def readyz(_: Request) -> Response:
        problem = await readiness.refresh()
        return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)

    async def export(_: Request) -> Response:
        await readiness.refresh()
        text = generate_latest(calls.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def livez(_: Request) -> Response:
        return PlainTextResponse("alive\n")

    async def list_workers(_: Request) -> Response:
        """Answer with an error while Redis is away, so that Prometheus keeps its targets."""
        await readiness.refresh()
        status = calls.store.status
        return JSONResponse(targets(status)) if status else Response(status_code=503)

    settings, frames = calls.store.settings, Frames()
    routes = [
        Route("/readyz", readyz),
        Route("/livez", livez),
        Route("/metrics", export),
        Route("/targets", list_workers),
        Router(calls).post("/cvat", Interactor(calls, frames).invoke),
        *Backend(calls, frames).routes(),
        *Playground(calls).routes(),
    ]
    return WebServer(routes, settings, keyed=bool(calls.keys), **_tls_options(settings))


def cvat_server(calls: Calls, port: int) -> WebServer:
    return WebServer(Interactor(calls, Frames()).routes(port), calls.store.settings, keyed=False)
