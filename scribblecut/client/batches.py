"""The calls of batches, in the contract's own messages."""

import secrets
from collections.abc import Iterable, Sequence

from scribblecut.client.connection import Connection
from scribblecut.v1 import batches_pb2 as pb


class AsyncBatches:
    """`AsyncClient.batches`. proto/scribblecut/v1/batches.proto explains each call."""

    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    async def create(self, settings: pb.BatchSettings, name: str = "") -> pb.Batch:
        request = pb.CreateBatchRequest(
            settings=settings, name=name, idempotency_key=secrets.token_hex(16)
        )
        return await self._batch("CreateBatch", request)

    async def feed(
        self, batch_id: str, items: Iterable[pb.BatchItem], first_index: int, *, seal: bool = False
    ) -> pb.Batch:
        request = pb.FeedBatchRequest(
            batch_id=batch_id, items=items, first_index=first_index, seal=seal
        )
        return await self._batch("FeedBatch", request)

    async def collect(
        self, batch_id: str, collected: int
    ) -> tuple[pb.Batch, Sequence[pb.BatchOutcome]]:
        reply = await self._call(
            "CollectBatch", pb.CollectBatchRequest(batch_id=batch_id, collected=collected)
        )
        return reply.batch, reply.outcomes

    async def list(self) -> Sequence[pb.Batch]:
        return tuple((await self._call("ListBatches", pb.ListBatchesRequest())).batches)

    async def cancel(self, batch_id: str) -> pb.Batch:
        return await self._batch("CancelBatch", pb.CancelBatchRequest(batch_id=batch_id))

    async def delete(self, batch_id: str) -> None:
        await self._call("DeleteBatch", pb.DeleteBatchRequest(batch_id=batch_id))

    async def _batch(self, method: str, request: object) -> pb.Batch:
        batch: pb.Batch = (await self._call(method, request)).batch
        return batch
