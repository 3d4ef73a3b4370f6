"""Drives one batch: feeds it in a window, and takes in its outcomes."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from scribblecut import wire
from scribblecut.bulk import storage
from scribblecut.bulk.items import Entry
from scribblecut.bulk.output import Output, fingerprint
from scribblecut.bulk.roots import ANYWHERE, Roots
from scribblecut.client import Client
from scribblecut.errors import (
    ConflictError,
    LimitExceededError,
    NotFoundError,
    OverloadedError,
    ScribblecutError,
    StorageError,
)
from scribblecut.v1 import batches_pb2 as pb
from scribblecut.wire.statuses import encode_error

_WINDOW, _WINDOW_BYTES = 256, 64 * 2**20  # of uploaded items that have yet to come back
_FEED, _FEED_BYTES = 1000, 4 * 2**20
_MOST_REFUSALS = 10  # a second apart, with none of this run's items left to make room
_PAUSE_SECONDS = 0.2  # between collections that find little, which would cost more than they bring


@dataclass(frozen=True, slots=True)
class Ending:
    """How an item ended. `status` is `done`, `skipped` or `failed`."""

    status: str
    certainty: float | None = None
    error: str = ""


class BulkRun:
    """With `settings.output_url` the workers read and write. Otherwise this process does.

    Attributes:
        endings: By the place of each entry. None until it has ended.
    """

    def __init__(
        self,
        entries: list[Entry],
        settings: pb.BatchSettings,
        output: Output,
        on_ending: Callable[[Ending], None],
    ) -> None:
        self.endings: list[Ending | None] = [None] * len(entries)
        self._entries, self._settings, self._output, self._tell = (
            entries,
            settings,
            output,
            on_ending,
        )
        self._uploading = not settings.output_url
        self._sent: dict[str, tuple[int, str, int]] = {}  # by id: its place, fingerprint and bytes
        self._fed = self._collected = self._bytes = 0
        self.batch_id = ""

    def create(self, client: Client) -> None:
        # A batch that an interrupted run left on this output would race with this one.
        name = self._settings.output_url or f"{socket.gethostname()}:{self._output.url}"
        name = name.encode(errors="replace")[-1000:].decode(errors="ignore")
        for earlier in client.batches.list():
            if earlier.name == name:
                client.batches.delete(earlier.id)
        self.batch_id = client.batches.create(self._settings, name).id

    def run(self, client: Client, detach: bool = False) -> None:
        try:
            for items in self._chunks():
                while self._uploading and (
                    len(self._sent) > _WINDOW or self._bytes > _WINDOW_BYTES
                ):
                    self._collect(client)
                self._feed(client, items)
            self._feed(client, [], seal=True)
            while self._sent and not detach:
                self._collect(client)
        except NotFoundError:
            raise ConflictError(
                "the batch has gone: it expired, or another run took this output"
            ) from None
        except BaseException:
            if self._uploading:  # Nobody will collect it.
                with suppress(ScribblecutError):
                    client.batches.delete(self.batch_id)
            raise
        if not detach:
            client.batches.delete(self.batch_id)

    def _end(self, place: int, ending: Ending) -> None:
        self.endings[place] = ending
        self._tell(ending)

    def _prepare(self, place: int, entry: Entry) -> pb.BatchItem | None:
        """The item to send, unless it ends here."""
        item, mark = entry.item(), ""
        ending = Ending("failed", error=entry.problem) if entry.problem else None
        if self._uploading and not ending:
            try:
                wire.check_bytes(storage.with_files(item, Roots(ANYWHERE)).ByteSize())
                mark = fingerprint(item, self._settings)
                if outcome := self._output.finished(item.id, mark):
                    ending = _ending(outcome)
            except ScribblecutError as error:
                ending = Ending("failed", error=str(error))
        if ending:
            self._end(place, ending)
            return None
        self._sent[item.id] = place, mark, item.ByteSize()
        self._bytes += item.ByteSize()
        return item

    def _chunks(self) -> Iterator[list[pb.BatchItem]]:
        chunk: list[pb.BatchItem] = []
        size = 0
        for place, entry in enumerate(self._entries):
            if (item := self._prepare(place, entry)) is None:
                continue
            if chunk and (
                size + item.ByteSize() > _FEED_BYTES
                or len(chunk) >= (_WINDOW // 8 if self._uploading else _FEED)
            ):
                yield chunk
                chunk, size = [], 0
            chunk.append(item)
            size += item.ByteSize()
        yield chunk

    def _feed(self, client: Client, items: list[pb.BatchItem], seal: bool = False) -> None:
        refusals = 0
        while True:
            try:
                self._fed = client.batches.feed(self.batch_id, items, self._fed, seal=seal).fed
                return None
            except OverloadedError as refusal:
                idle = self._collected == self._fed
                self._collect(client)  # It waits, and makes room.
                if idle and (refusals := refusals + 1) > _MOST_REFUSALS:
                    raise refusal from None
            except LimitExceededError as error:  # They are more than the service may store.
                if len(items) == 1:
                    return self._take(
                        pb.BatchOutcome(item_id=items[0].id, error=encode_error(error))
                    )
                for item in items:
                    self._feed(client, [item])
                return None

    def _collect(self, client: Client) -> None:
        batch, outcomes = client.batches.collect(self.batch_id, self._collected)
        if batch.state == pb.BATCH_STATE_CANCELLED and not outcomes:
            raise ConflictError("the batch was cancelled; run the command again to go on")
        for outcome in outcomes:
            self._take(outcome)
        self._collected += len(outcomes)
        if len(outcomes) < _WINDOW // 8 and batch.fed - batch.ended > _WINDOW // 8:
            time.sleep(_PAUSE_SECONDS)

    def _take(self, outcome: pb.BatchOutcome) -> None:
        place, mark, size = self._sent.pop(outcome.item_id)
        self._bytes -= size
        try:
            if outcome.files:
                self._output.save(outcome, mark)
        except StorageError as error:
            outcome.error.CopyFrom(encode_error(error))
        self._end(place, _ending(outcome))


def _ending(outcome: pb.BatchOutcome) -> Ending:
    if outcome.HasField("error"):
        return Ending("failed", error=outcome.error.message)
    certainty = outcome.certainty if outcome.HasField("certainty") else None
    return Ending("skipped" if outcome.skipped else "done", certainty)
