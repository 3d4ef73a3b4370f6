"""Starts and stops the gateway's listeners and background tasks."""

import asyncio
import socket

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from scribblecut import wire
from scribblecut.jobs.ledger import check_redis
from scribblecut.serve.ports import address_of, listen
from scribblecut.serve.processes import LISTENING, STOP_SIGNALS
from scribblecut.settings import Settings
from scribblecut.v1.batches_pb2_grpc import add_BatchServiceServicer_to_server
from scribblecut.v1.segmentation_pb2_grpc import add_SegmentationServiceServicer_to_server
from scribblecut_gateway.rpc import batches
from scribblecut_gateway.rpc.call_metrics import Metrics
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.rpc.keys import ApiKeys, KeyCheck
from scribblecut_gateway.rpc.listening import check_exposure, server_credentials, warn_if_open
from scribblecut_gateway.rpc.readiness import Readiness
from scribblecut_gateway.rpc.segmentation import SERVICE_NAME, SegmentationService
from scribblecut_gateway.rpc.servicer import Parser
from scribblecut_gateway.state.jobs import finish_background
from scribblecut_gateway.state.store import Store
from scribblecut_gateway.web.ledger_metrics import LedgerCollector
from scribblecut_gateway.web.server import cvat_server, http_server

_GRPC_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # Otherwise a second gateway binds the same port silently, and takes half of the calls.
    ("grpc.so_reuseport", 0),
    # Pings end the streams of a client that has vanished, which would keep its sessions alive.
    ("grpc.keepalive_time_ms", 3 * wire.KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", wire.KEEPALIVE_MS // 2),
)


async def run_gateway(settings: Settings) -> None:
    """Serve until a signal comes, then give the calls in progress time to end."""
    keys, credentials = ApiKeys(settings), server_credentials(settings)
    check_redis(settings.required_redis_url())
    check_exposure(settings, keys)
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    store, metrics = Store(settings), Metrics()
    calls, readiness = Calls(store, keys, metrics, stop), Readiness(store)
    metrics.registry.register(LedgerCollector(store))
    http_socket = listen(settings.host, settings.http_port, "--http-port")
    host = http_socket.getsockname()[0]
    rpc = _grpc_server(calls, readiness)
    grpc_port = _bind_grpc(rpc, host, settings.grpc_port, credentials)
    addresses = f"gRPC {address_of(host, grpc_port)}, HTTP {_url(http_socket, bool(credentials))}"
    sites = {http_server(calls, readiness): http_socket}
    if settings.cvat_port is not None:
        cvat_socket = listen(settings.cvat_host or host, settings.cvat_port, "--cvat-port")
        sites[cvat_server(calls, cvat_socket.getsockname()[1])] = cvat_socket
        addresses += f", CVAT {_url(cvat_socket, secure=False)}"
        warn_if_open(cvat_socket.getsockname()[0])

    await readiness.refresh()
    await rpc.start()
    async with asyncio.TaskGroup() as tasks:
        serving = [tasks.create_task(site.serve([bound])) for site, bound in sites.items()]
        endless = [
            tasks.create_task(loop())
            for loop in (store.listen, store.reap_for_ever, readiness.watch)
        ]
        print(f"{LISTENING}{addresses}", flush=True)
        await stop.wait()
        await readiness.stop()
        for site in sites:
            site.should_exit = True
        await asyncio.gather(rpc.stop(settings.drain_seconds), *serving)
        await finish_background(1)
        for task in endless:
            task.cancel()


def _grpc_server(calls: Calls, readiness: Readiness) -> grpc.aio.Server:
    interceptors = [KeyCheck(calls.keys, calls.metrics.count_refusal), Parser(calls)]
    server = grpc.aio.server(interceptors=interceptors, options=_GRPC_OPTIONS)
    add_SegmentationServiceServicer_to_server(SegmentationService(calls), server)
    add_BatchServiceServicer_to_server(batches.BatchService(calls), server)
    health_pb2_grpc.add_HealthServicer_to_server(readiness.health, server)
    names = (SERVICE_NAME, batches.SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(names, server)
    return server


def _bind_grpc(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> int:
    # gRPC does not say why it cannot bind, so a plain socket tries first.
    listen(host, port, "--grpc-port").close()
    if credentials is None:
        return server.add_insecure_port(address_of(host, port))
    return server.add_secure_port(address_of(host, port), credentials)


def _url(listener: socket.socket, secure: bool) -> str:
    return f"{'https' if secure else 'http'}://{address_of(*listener.getsockname()[:2])}"
