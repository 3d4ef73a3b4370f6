"""What every HTTP call shares: its caller, a bounded body, and errors as JSON."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scribblecut import errors
from scribblecut.core import request_ids
from scribblecut.errors import ScribblecutError
from scribblecut.wire.statuses import codes_of, encode_error
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.state.caller_ledger import CallerLedger

MOST_JSON_BYTES = 64 * 2**20
_QUICK_BYTES = 2**16  # A body of up to this size is parsed without a thread.
_SECONDS = 100.0  # Label Studio waits for this long, and CVAT a little longer.


@dataclass(frozen=True)
class Exchange:
    """One HTTP call that has been let in. `hold` counts bytes against the caller's limit."""

    request: Request
    ledger: CallerLedger
    body: bytes
    hold: Callable[[int], None]

    async def read_with[T](self, parse: Callable[[bytes], T]) -> T:
        if len(self.body) <= _QUICK_BYTES:
            return parse(self.body)
        return await asyncio.to_thread(parse, self.body)

    async def parsed[M: BaseModel](self, model: type[M]) -> M:
        try:
            return await self.read_with(model.model_validate_json)
        except ValidationError as error:
            raise invalid(error) from None


Answer = Callable[[Exchange], Awaitable[Any]]


def invalid(error: ValidationError) -> ScribblecutError:
    problem = error.errors(include_input=False)[0]
    field = ".".join(map(str, problem["loc"])) or "the body"
    return errors.InvalidParameterError(f"{field}: {problem['msg']}")


def refusal(error: ScribblecutError) -> Response:
    encoded, headers = encode_error(error), {}
    if encoded.retry_after_seconds:
        headers["Retry-After"] = str(math.ceil(encoded.retry_after_seconds))
    if isinstance(error, errors.UnauthenticatedError):
        headers["WWW-Authenticate"] = "Bearer"
    body = {"error": {"reason": encoded.reason, "message": encoded.message}}
    return JSONResponse(body, codes_of(error)[1], headers)


async def _read(request: Request, limit: int, hold: Callable[[int], None]) -> bytes:
    declared, size, pieces = int(request.headers.get("content-length", 0)), 0, []
    if declared <= limit:
        async for piece in request.stream():
            if (size := size + len(piece)) > limit:
                break
            hold(len(piece))
            pieces.append(piece)
    if max(declared, size) > limit:
        raise errors.LimitExceededError(
            f"the request's body is past the limit of {limit / 2**20:g} MiB; send a smaller image"
        )
    return b"".join(pieces)


async def _unless_left(request: Request, work: Awaitable[Any]) -> Any:
    """Stop the work, and so its solve, if the caller hangs up."""
    answer, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        leaving.cancel()


@dataclass(frozen=True)
class Router:
    """Makes routes whose callers need a key, or which all count as the one `caller`."""

    calls: Calls
    caller: str = ""

    def get(self, path: str, answer: Answer) -> Route:
        return self._route("GET", path, answer, 0)

    def post(self, path: str, answer: Answer, most_bytes: int = MOST_JSON_BYTES) -> Route:
        return self._route("POST", path, answer, most_bytes)

    def _route(self, method: str, path: str, answer: Answer, most_bytes: int) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                reply = await self._answer(request, answer, most_bytes)
            except ClientDisconnect:
                reply = refusal(errors.JobCancelledError("the caller has gone"))
            except TimeoutError:
                reply = refusal(errors.DeadlineExceededError(f"no answer in {_SECONDS:g} s"))
            except Exception as error:
                reply = refusal(self.calls.fit_to_show(error))
            response = reply if isinstance(reply, Response) else JSONResponse(reply)
            response.headers[request_ids.HEADER] = request_ids.REQUEST_ID.get()
            return response

        return Route(path, endpoint, methods=[method])

    async def _answer(self, request: Request, answer: Answer, most_bytes: int) -> Any:
        ledger = self.calls.caller_ledger(request.headers.items(), _SECONDS, self.caller)
        with ledger.store.quotas.arriving(ledger.caller) as hold:
            async with asyncio.timeout(_SECONDS):
                exchange = Exchange(request, ledger, await _read(request, most_bytes, hold), hold)
                return await _unless_left(request, answer(exchange))
