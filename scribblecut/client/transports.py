"""The two ways to wait: by blocking the thread, or in asyncio.

The blocking one has coroutines that never suspend, so the same code runs on both.
"""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc


class _BlockingStream:
    def __init__(self, method: Any, metadata: Any) -> None:
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._call = method(iter(self._requests.get, None), metadata=metadata)

    def write(self, request: Any) -> None:
        self._requests.put(request)

    async def read(self, timeout: float | None) -> Any:
        """The next reply, or None after the last. Past the timeout, the stream is cancelled."""
        timer = threading.Timer(timeout, self.cancel) if timeout is not None else None
        if timer:
            timer.start()
        try:
            return next(self._call, None)
        except grpc.RpcError as failure:
            if timer and timer.finished.wait(0.1 * (failure.code() == grpc.StatusCode.CANCELLED)):
                raise TimeoutError from None
            raise
        finally:
            if timer:
                timer.cancel()

    def cancel(self) -> None:
        self._call.cancel()
        self._requests.put(None)


class _AsyncStream:
    def __init__(self, method: Any, metadata: Any) -> None:
        # gRPC writes from a task of its own, so no caller's cancellation can break a write.
        self._requests: asyncio.Queue[Any] = asyncio.Queue()
        self._call = method(self._queued(), metadata=metadata)

    async def _queued(self) -> AsyncIterator[Any]:
        while True:
            yield await self._requests.get()

    def write(self, request: Any) -> None:
        self._requests.put_nowait(request)

    async def read(self, timeout: float | None) -> Any:
        async with asyncio.timeout(timeout):
            reply = await self._call.read()
        return None if reply is grpc.aio.EOF else reply

    def cancel(self) -> None:
        self._call.cancel()


class Asyncio:
    channels: Any = grpc.aio
    stream: Any = _AsyncStream

    @staticmethod
    async def finish(call: Any) -> Any:
        """The outcome of a call on a channel or its stub."""
        return await call

    @staticmethod
    async def compute[T](function: Callable[[], T]) -> T:
        """Run work that reads files or copies pixels, without holding up the event loop."""
        return await asyncio.to_thread(function)

    @staticmethod
    async def sleep(seconds: float) -> None:
        await asyncio.sleep(seconds)

    @staticmethod
    def new_lock() -> Callable[[], Any]:
        """A function whose result is held with `async with`."""
        lock = asyncio.Lock()
        return lambda: lock


class Blocking(Asyncio):
    channels = grpc
    stream = _BlockingStream

    @staticmethod
    async def finish(call: Any) -> Any:
        return call

    @staticmethod
    async def compute[T](function: Callable[[], T]) -> T:
        return function()

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)

    @staticmethod
    def new_lock() -> Callable[[], Any]:
        lock = threading.Lock()

        @asynccontextmanager
        async def held() -> AsyncIterator[None]:
            with lock:
                yield

        return held
