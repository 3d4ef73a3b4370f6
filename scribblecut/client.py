"""The blocking client of the service."""

from collections.abc import Iterable, Sequence
from typing import Self

import grpc

from scribblecut import errors, wire
from scribblecut.prompts import Stroke
from scribblecut.request import Source, build_request
from scribblecut.result import Result
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # Pings end a call whose gateway has vanished without closing the connection.
    ("grpc.keepalive_time_ms", wire.KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 5000),
    # A gateway that comes back is found within a second, and at once by a new client.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # gRPC would otherwise send even loopback calls, and their images, to $http_proxy.
    ("grpc.enable_http_proxy", 0),
)


class Client:
    """A connection to a gateway. Threads may share one.

    Args:
        address: The gateway's gRPC address, as `host:port`.
        timeout: Seconds that a call may take, waiting included. None waits while the job lives.
    """

    def __init__(self, address: str = "localhost:50051", *, timeout: float | None = None) -> None:
        if not isinstance(address, str) or not address or address.startswith(("http:/", "https:/")):
            raise errors.InvalidParameterError(
                f"address is {address!r}; give host:port, such as 'localhost:50051'"
            )
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            raise errors.InvalidParameterError(
                f"timeout is {timeout!r}; give a positive number of seconds, or None for no limit"
            )
        self._address = address
        self._timeout = timeout
        self._closed = False
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._stub = SegmentationServiceStub(self._channel)

    def segment(
        self,
        image: Source,
        scribbles: Source | None = None,
        *,
        strokes: Iterable[Stroke] = (),
        box: Sequence[float] | None = None,
        box_label: int = 2,
        background: int | None = None,
        unmarked: int = 0,
        method: str = "auto",
        device: str = "auto",
        **parameters: float,
    ) -> Result:
        """Segment through the service, with the arguments and result of `scribblecut.segment`."""
        if self._closed:
            raise errors.ServiceUnavailableError("this client is closed; make a new one")
        request = build_request(
            image,
            scribbles,
            strokes=strokes,
            box=box,
            box_label=box_label,
            background=background,
            unmarked=unmarked,
            method=method,
            device=device,
            **parameters,
        )
        try:
            response = self._stub.Segment(wire.encode_request(request), timeout=self._timeout)
        except grpc.RpcError as failure:
            raise wire.decode_error(failure) or self._transport_error(failure) from None
        return wire.decode_result(response)

    def close(self) -> None:
        """Close the connection, and cancel any call in progress."""
        self._closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _transport_error(self, failure: grpc.RpcError) -> errors.ScribblecutError:
        match failure.code():
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.UNIMPLEMENTED:
                return errors.ServiceUnavailableError(
                    f"no Scribblecut gateway answers at {self._address}; check the address, "
                    f"or start one with `scribblecut serve` ({failure.details()})"
                )
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return errors.DeadlineExceededError(
                    f"{self._address} did not answer within the timeout of {self._timeout} s"
                )
            case grpc.StatusCode.RESOURCE_EXHAUSTED:
                return errors.LimitExceededError(f"the call is too large: {failure.details()}")
            case code:
                return errors.ScribblecutError(
                    f"the call to {self._address} ended with {code.name}: {failure.details()}"
                )
