"""A channel to a gateway: its credentials, its errors, and trying again when it drops."""

import ipaddress
import os
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc

from scribblecut import errors, wire
from scribblecut.client.transports import Asyncio
from scribblecut.core import request_ids
from scribblecut.v1.batches_pb2_grpc import BatchServiceStub
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from scribblecut.wire.statuses import decode_status

File = str | os.PathLike[str]

_KEY_VARIABLE = "SCRIBBLECUT_API_KEY"
_PATIENCE_SECONDS = 30.0  # how long a call with no timeout waits for its gateway to come back
_RETRY_SECONDS = 0.1
_CONNECT_SECONDS = 5
_DROPPED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # Pings end a call whose gateway has vanished without closing the connection.
    ("grpc.keepalive_time_ms", wire.KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 1000 * _CONNECT_SECONDS),
    # A gateway that comes back is found within a second, and at once by a new client.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # gRPC would otherwise send even loopback calls, and their images, to $http_proxy.
    ("grpc.enable_http_proxy", 0),
)


@dataclass(frozen=True)
class Tls:
    """PEM files.

    Attributes:
        ca: What signed the gateway's certificate. None trusts the public authorities.
        cert, key: This client's own, for mutual TLS.
    """

    ca: File | None = None
    cert: File | None = None
    key: File | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if (self.cert is None) != (self.key is None):
            raise errors.InvalidParameterError("mutual TLS needs both a cert and its key")
        try:
            files = [
                f and Path(f).expanduser().read_bytes() for f in (self.ca, self.key, self.cert)
            ]
        except OSError as error:
            raise errors.InvalidParameterError(
                f"cannot read a TLS file: {error.strerror}"
            ) from None
        return grpc.ssl_channel_credentials(*(data or None for data in files))


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_timeout(name: str, seconds: float | None) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e7):
        raise errors.InvalidParameterError(
            f"{name} is {seconds!r}; give a positive number of seconds, or None for no limit"
        )


class Connection:
    def __init__(
        self,
        transport: type[Asyncio],
        address: str,
        timeout: float | None,
        api_key: str | None,
        tls: Tls | bool | None,
    ) -> None:
        if not isinstance(address, str) or not address or address.startswith(("http:/", "https:/")):
            raise errors.InvalidParameterError(
                f"address is {address!r}; give host:port, such as 'localhost:50051'"
            )
        check_timeout("timeout", timeout)
        key = os.environ.get(_KEY_VARIABLE, "") if api_key is None else api_key
        if not isinstance(key, str) or not re.fullmatch(r"[!-~]*", key := key.strip()):
            raise errors.InvalidParameterError("the API key must be ASCII text with no spaces")
        if not isinstance(tls, Tls | bool | None):
            raise errors.InvalidParameterError("tls must be True, False or a scribblecut.Tls")
        # Unless the caller says so, a key does not leave this machine unencrypted.
        self._guarding_key = tls is None and bool(key) and not _is_local(address)
        files = Tls() if tls is True or self._guarding_key else tls
        self._credentials = files.credentials() if isinstance(files, Tls) else None
        self.transport, self.timeout, self._address = transport, timeout, address
        self._key = (("authorization", f"Bearer {key}"),) if key else ()
        self._closed = self._has_answered = False

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        name = request_ids.REQUEST_ID.get()
        return (*self._key, (request_ids.HEADER, name)) if name else self._key

    @cached_property
    def _channel(self) -> Any:
        """The channel is made on first use, since asyncio's belongs to the loop that makes it."""
        channels = self.transport.channels
        if self._credentials is None:
            return channels.insecure_channel(self._address, _CHANNEL_OPTIONS)
        return channels.secure_channel(self._address, self._credentials, _CHANNEL_OPTIONS)

    @cached_property
    def stub(self) -> Any:
        """The methods of both services."""
        stubs = (SegmentationServiceStub(self._channel), BatchServiceStub(self._channel))
        return SimpleNamespace(**vars(stubs[0]), **vars(stubs[1]))

    async def close(self) -> None:
        self._closed = True
        await self.transport.finish(self._channel.close())

    async def call(self, method: str, request: Any, timeout: float | None = None) -> Any:
        """A call with one reply. For a stream of requests, give a function that makes it."""

        def attempt(left: float | None) -> Awaitable[Any]:
            sent = request() if callable(request) else request
            call = getattr(self.stub, method)(sent, timeout=left, metadata=self.metadata)
            return self.transport.finish(call)

        return await self.persist(attempt, timeout)

    async def persist[T](
        self,
        attempt: Callable[[float | None], Awaitable[T]],
        timeout: float | None = None,
        start: float | None = None,
    ) -> T:
        """Try, with the seconds left, and again while a gateway that once answered is away."""
        timeout, start = timeout or self.timeout, start or time.monotonic()
        last_contact = start
        while True:
            if self._closed:
                raise errors.ServiceUnavailableError("this client is closed; make a new one")
            began = time.monotonic()
            try:
                outcome = await attempt(timeout and max(start + timeout - began, 1e-3))
            except (grpc.RpcError, TimeoutError) as failure:
                error = self._explain(failure, timeout)
                if not isinstance(error, errors.GatewayGoneError):
                    raise error from None
                now = time.monotonic()
                # An attempt that lasted was connected, and its gateway went while it waited.
                if now - began > 1.2 * _CONNECT_SECONDS:
                    last_contact = now
                give_up = start + timeout if timeout else last_contact + _PATIENCE_SECONDS
                if not self._has_answered or now + _RETRY_SECONDS >= give_up:
                    raise error from None
                await self.transport.sleep(_RETRY_SECONDS)
            else:
                self._has_answered = True
                return outcome

    def _explain(self, failure: Any, timeout: float | None) -> errors.ScribblecutError:
        if isinstance(failure, TimeoutError) or failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return errors.DeadlineExceededError(
                f"{self._address} did not answer within the timeout of {timeout} s"
            )
        if error := decode_status(failure):
            self._has_answered = True
            return error
        code, details = failure.code(), failure.details()
        if code in (*_DROPPED, grpc.StatusCode.UNIMPLEMENTED):
            remedy = "check the address and TLS, or start one with `scribblecut serve`"
            if self._guarding_key:
                remedy = "TLS was tried, since there is an API key; tls=False sends it unencrypted"
            kind = errors.GatewayGoneError if code in _DROPPED else errors.ServiceUnavailableError
            return kind(f"no Scribblecut gateway answers at {self._address}; {remedy} ({details})")
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return errors.LimitExceededError(f"the call is too large: {details}")
        return errors.ScribblecutError(
            f"the call to {self._address} ended with {code.name}: {details}"
        )
