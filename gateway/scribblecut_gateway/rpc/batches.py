"""The gRPC methods of batches."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from typing import Any

from scribblecut import wire
from scribblecut.bulk.items import check_item_id, check_text
from scribblecut.bulk.roots import Roots
from scribblecut.core.methods import check_method
from scribblecut.errors import GatewayGoneError, InvalidParameterError, LimitExceededError
from scribblecut.jobs import refusals
from scribblecut.jobs.ledger import milliseconds
from scribblecut.jobs.routing import choose_route
from scribblecut.v1 import batches_pb2 as pb
from scribblecut.v1.batches_pb2_grpc import BatchServiceServicer
from scribblecut.wire.statuses import encode_error
from scribblecut_gateway.rpc.servicer import Context, Servicer
from scribblecut_gateway.state.jobs import check_exports, id_for_key

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["BatchService"].full_name

_MOST_FED = 1000
_POLL_SECONDS = 0.2
_PAUSES = (0.02, 0.02, 0.03, 0.03, 0.05, 0.05, 0.1, 0.1, 0.2, 0.2, 0.2)  # of one call to collect
_ENDED = (pb.BATCH_STATE_FINISHED, pb.BATCH_STATE_CANCELLED)


def _batch(described: list[Any]) -> pb.Batch:
    stored_id, name, state = (text.decode() for text in described[:3])
    fed, ended, failed = map(int, described[3:])
    word: Any = f"BATCH_STATE_{state.upper()}"
    public = stored_id.partition("-")[2]
    return pb.Batch(id=public, name=name, state=word, fed=fed, ended=ended, failed=failed)


def _outcome(entry: bytes, route: str) -> pb.BatchOutcome:
    name, cause, message = entry.split(b"\0", 2)
    outcome = pb.BatchOutcome(item_id=name.decode())
    if not cause:
        outcome.MergeFromString(message)
    elif cause == b"error":
        outcome.error.ParseFromString(message)
    else:
        outcome.error.CopyFrom(encode_error(refusals.error_for(cause.decode(), route)))
    return outcome


class BatchService(Servicer, BatchServiceServicer):
    async def CreateBatch(
        self, request: pb.CreateBatchRequest, context: Context
    ) -> pb.CreateBatchResponse:
        async with self._caller_ledger(context) as ledger:
            settings = request.settings
            settings.method = ledger.method(settings.method)
            stored = settings.SerializeToString(deterministic=True)
            method, device, parameters = wire.read_choices(settings)
            check_method(method, device, parameters)
            check_exports(exports := settings.exports)
            if not exports.formats:
                raise InvalidParameterError("settings.exports has no format; give one, such as png")
            if exports.label_names or exports.image_name or exports.only_labels:
                raise InvalidParameterError(
                    "a batch takes no label_names, image_name or only_labels"
                )
            if check_text("output_url", settings.output_url):
                Roots(self._store.settings.storage_roots).check(settings.output_url)
            (described,) = await ledger.admit(
                "create_batch",
                {"settings": stored},
                id=id_for_key(request.idempotency_key),
                name=check_text("name", request.name),
                fingerprint=hashlib.sha256(stored + request.name.encode()).hexdigest(),
                route=choose_route(method, device),
                retention=milliseconds(self._store.settings.retention_seconds),
            )
            return pb.CreateBatchResponse(batch=_batch(described))

    async def FeedBatch(
        self, request: pb.FeedBatchRequest, context: Context
    ) -> pb.FeedBatchResponse:
        async with self._caller_ledger(context) as ledger:
            if len(request.items) > _MOST_FED:
                raise LimitExceededError(
                    f"the call has {len(request.items):,} items; feed up to {_MOST_FED:,} at a time"
                )
            if not 0 <= request.first_index < 2**40:
                raise InvalidParameterError(f"first_index is {request.first_index}; count from 0")
            with self._store.quotas.arriving(ledger.caller) as hold:
                hold(request.ByteSize())
                (described,) = await ledger.admit(
                    "feed_batch",
                    {str(n): item.SerializeToString() for n, item in enumerate(request.items, 1)},
                    id=request.batch_id,
                    names=[check_item_id(item.id) for item in request.items],
                    first=request.first_index,
                    seal=request.seal,
                )
            return pb.FeedBatchResponse(batch=_batch(described))

    async def WatchBatch(
        self, request: pb.WatchBatchRequest, context: Context
    ) -> AsyncIterator[pb.WatchBatchResponse]:
        async with self._caller_ledger(context) as ledger:
            last = None
            while not self._stopping.is_set():
                batch = _batch(*await ledger.run("read_batch", id=request.batch_id))
                if batch != last:
                    yield pb.WatchBatchResponse(batch=(last := batch))
                if batch.state in _ENDED:
                    return
                await asyncio.sleep(_POLL_SECONDS)
            raise GatewayGoneError("the gateway is stopping; watch the batch again")

    async def ListBatches(
        self, request: pb.ListBatchesRequest, context: Context
    ) -> pb.ListBatchesResponse:
        async with self._caller_ledger(context) as ledger:
            return pb.ListBatchesResponse(batches=map(_batch, await ledger.run("list_batches")))

    async def CancelBatch(
        self, request: pb.CancelBatchRequest, context: Context
    ) -> pb.CancelBatchResponse:
        async with self._caller_ledger(context) as ledger:
            return pb.CancelBatchResponse(
                batch=_batch(*await ledger.run("cancel_batch", id=request.batch_id))
            )

    async def CollectBatch(
        self, request: pb.CollectBatchRequest, context: Context
    ) -> pb.CollectBatchResponse:
        async with self._caller_ledger(context) as ledger:
            for pause in _PAUSES:
                described, entries, route = await ledger.run(
                    "collect_batch", id=request.batch_id, collected=request.collected
                )
                if entries or _batch(described).state in _ENDED:
                    break
                await asyncio.sleep(pause)
            outcomes = (_outcome(entry, route.decode()) for entry in entries)
            return pb.CollectBatchResponse(batch=_batch(described), outcomes=outcomes)

    async def DeleteBatch(
        self, request: pb.DeleteBatchRequest, context: Context
    ) -> pb.DeleteBatchResponse:
        async with self._caller_ledger(context) as ledger:
            await ledger.run("drop", type="batch", id=request.batch_id)
            return pb.DeleteBatchResponse()
