"""What every gRPC service of the gateway shares: its caller, and errors as statuses."""

import asyncio
import contextlib
import logging
import traceback
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.statuses import encode_status
from scribblecut_gateway.access import ApiKeys
from scribblecut_gateway.account import Account
from scribblecut_gateway.metrics import Metrics
from scribblecut_gateway.store import Store

Context = grpc.aio.ServicerContext[Any, Any]

_log = logging.getLogger(__name__)


def _refuse(context: Context, error: Exception) -> None:
    """Set the call's status. Aborting would keep its request in a cycle, until a collection."""
    traceback.clear_frames(error.__traceback__)
    error.__traceback__ = None
    if isinstance(error, DecodeError):
        error = InvalidParameterError("the request is not a protobuf message of this method's type")
    if not isinstance(error, ScribblecutError):
        error = ScribblecutError("the gateway failed; its log has the cause")
    status = encode_status(error)
    context.set_code(status.code)
    context.set_details(status.details)
    context.set_trailing_metadata(tuple(status.trailing_metadata))


class Parser(grpc.aio.ServerInterceptor):
    """Parses a single request where an error can be named. gRPC would answer UNKNOWN."""

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None or handler.unary_unary is None:
            return handler

        def parse(data: bytes) -> Any:
            with contextlib.suppress(DecodeError):
                return handler.request_deserializer(data)
            return None

        async def answer(request: Any, context: Any) -> Any:
            if request is None:
                return _refuse(context, DecodeError())
            return await handler.unary_unary(request, context)

        return grpc.unary_unary_rpc_method_handler(answer, parse, handler.response_serializer)


class Servicer:
    def __init__(
        self, store: Store, keys: ApiKeys, metrics: Metrics, stopping: asyncio.Event
    ) -> None:
        self._store, self._keys, self._metrics, self._stopping = store, keys, metrics, stopping

    @contextlib.asynccontextmanager
    async def _account(self, context: Context) -> AsyncIterator[Account]:
        """The caller's account. Any error in the block becomes the call's status."""
        try:
            caller = self._keys.caller(context.invocation_metadata())
            yield Account(self._store, caller, context.time_remaining())
        except Exception as error:
            if not isinstance(error, ScribblecutError | DecodeError) and not context.done():
                _log.exception("a call failed")  # If it is done, a write failed as its caller left.
            _refuse(context, error)
