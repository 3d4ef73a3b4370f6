"""What every gRPC service of the gateway shares: its caller, and errors as statuses."""

import contextlib
import traceback
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from scribblecut.core import request_ids
from scribblecut.errors import InvalidParameterError
from scribblecut.wire.statuses import encode_status
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.state.caller_ledger import CallerLedger

Context = grpc.aio.ServicerContext[Any, Any]


def _refuse(calls: Calls, context: Context, error: Exception) -> None:
    """Set the call's status. Aborting would keep its request in a cycle, until a collection."""
    malformed = InvalidParameterError("the request is not a protobuf message of this method's type")
    status = encode_status(
        calls.fit_to_show(malformed if isinstance(error, DecodeError) else error)
    )
    traceback.clear_frames(error.__traceback__)
    error.__traceback__ = None
    context.set_code(status.code)
    context.set_details(status.details)
    context.set_trailing_metadata(
        (*status.trailing_metadata, (request_ids.HEADER, request_ids.REQUEST_ID.get()))
    )


class Parser(grpc.aio.ServerInterceptor):
    """Parses a single request where an error can be named. gRPC would answer UNKNOWN."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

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
                return _refuse(self._calls, context, DecodeError())
            return await handler.unary_unary(request, context)

        return grpc.unary_unary_rpc_method_handler(answer, parse, handler.response_serializer)


class Servicer:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._store, self._stopping = calls, calls.store, calls.stopping

    @contextlib.asynccontextmanager
    async def _caller_ledger(self, context: Context) -> AsyncIterator[CallerLedger]:
        """The caller's ledger. Any error in the block becomes the call's status."""
        try:
            yield self._calls.caller_ledger(context.invocation_metadata(), context.time_remaining())
        except Exception as error:
            if not context.done():  # If it is, a write failed as its caller left.
                _refuse(self._calls, context, error)
