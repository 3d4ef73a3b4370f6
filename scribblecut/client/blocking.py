"""The blocking client: the asyncio client's calls, on a transport that never suspends."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Self

from scribblecut.client.batches import AsyncBatches
from scribblecut.client.calls import AsyncClient
from scribblecut.client.connection import Tls
from scribblecut.client.remote_session import AsyncSession
from scribblecut.client.transports import Blocking


def _blocking[**P, T, U](
    call: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]], wrap: Callable[[T], U]
) -> Callable[Concatenate[Any, P], U]:
    @wraps(call)
    def method(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> U:
        try:
            call(self._calls, *arguments, **keywords).send(None)
        except StopIteration as done:
            return wrap(done.value)
        raise RuntimeError("a blocking call was suspended")

    return method


def _plain[**P, T](
    call: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    return _blocking(call, lambda value: value)


class _Closing:
    close: Callable[[], None]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RemoteSession(_Closing):
    """`scribblecut.Session`, on a worker. `Client.session` makes one, and threads may share it."""

    def __init__(self, calls: AsyncSession) -> None:
        self.id, self._calls = calls.id, calls

    add = _plain(AsyncSession.add)
    remove = _plain(AsyncSession.remove)
    undo = _plain(AsyncSession.undo)
    close = _plain(AsyncSession.close)


class Batches:
    """The calls of `Client.batches`."""

    def __init__(self, calls: AsyncBatches) -> None:
        self._calls = calls

    create = _plain(AsyncBatches.create)
    feed = _plain(AsyncBatches.feed)
    collect = _plain(AsyncBatches.collect)
    list = _plain(AsyncBatches.list)
    cancel = _plain(AsyncBatches.cancel)
    delete = _plain(AsyncBatches.delete)


class _BlockingCalls(AsyncClient):
    _transport = Blocking


class Client(_Closing):
    """A connection to a gateway. Threads may share one. The arguments are `AsyncClient`'s."""

    def __init__(
        self,
        address: str = "localhost:50051",
        *,
        timeout: float | None = None,
        api_key: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        self._calls = _BlockingCalls(address, timeout=timeout, api_key=api_key, tls=tls)
        self.batches = Batches(self._calls.batches)

    segment = _plain(AsyncClient.segment)
    upload = _plain(AsyncClient.upload)
    delete_image = _plain(AsyncClient.delete_image)
    session = _blocking(AsyncClient.session, RemoteSession)
    submit = _plain(AsyncClient.submit)
    get = _plain(AsyncClient.get)
    wait = _plain(AsyncClient.wait)
    cancel = _plain(AsyncClient.cancel)
    delete_job = _plain(AsyncClient.delete_job)
    status = _plain(AsyncClient.status)
    close = _plain(AsyncClient.close)
