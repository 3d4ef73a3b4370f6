"""The peer of the gateway's ceiling: gRPC, Celery and Redis with nothing of ours.

A call's bytes go in a task that is acknowledged late, and 2,000 bytes come back through Celery's
result backend. It checks nothing, and results are heard on one subscription, not polled for.
"""

import asyncio
import os
import secrets
import sys

import grpc
from celery import Celery
from redis.asyncio import Redis

_URL = os.environ["SCRIBBLECUT_REDIS_URL"]
_AS_CELERY_SPELLS_IT = _URL.replace("unix", "redis+socket", 1)
app = Celery(broker=_AS_CELERY_SPELLS_IT, backend=_AS_CELERY_SPELLS_IT)
app.conf.update(
    task_acks_late=True, worker_prefetch_multiplier=1, worker_enable_remote_control=False
)


@app.task(name="nothing")
def nothing(_: bytes) -> str:
    return "0" * 2000


async def serve() -> None:
    waiting: dict[bytes, asyncio.Future] = {}

    async def answer(request: bytes, _: object) -> bytes:
        task_id = secrets.token_hex(16)
        waiting[task_id.encode()] = done = asyncio.get_running_loop().create_future()
        app.amqp.send_task_message(
            producer, "nothing", app.amqp.create_task_message(task_id, "nothing", (request,))
        )
        return await done

    producer, server = app.producer_pool.acquire(), grpc.aio.server()
    methods = {"Segment": grpc.unary_unary_rpc_method_handler(answer)}
    server.add_registered_method_handlers("scribblecut.v1.SegmentationService", methods)
    port, results = server.add_insecure_port("127.0.0.1:0"), Redis.from_url(_URL).pubsub()
    await results.psubscribe("celery-task-meta-*")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    async for notice in results.listen():
        if notice["type"] == "pmessage":
            waiting.pop(notice["channel"][-32:]).set_result(notice["data"])


if __name__ == "__main__":
    if sys.argv[1] == "gateway":
        asyncio.run(serve())
    else:
        quiet = ("--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=ERROR")
        app.worker_main(["--quiet", "worker", "--concurrency=1", *quiet])
