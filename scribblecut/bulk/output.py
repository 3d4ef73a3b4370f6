"""The output folder: each item's files, written whole, and then its record."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from scribblecut import __version__, wire
from scribblecut.bulk import storage
from scribblecut.bulk.items import file_stem
from scribblecut.bulk.roots import Roots
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.v1.batches_pb2 import BatchItem, BatchOutcome, BatchSettings

RECORD_FORMAT = 1
REVIEW = "review"
GATHERED = ("coco", "coco-polygons")  # Their parts are joined into one file at the end.
OWN = ".scribblecut"
FOLDERS = (*(name for name in FORMATS if name not in GATHERED), REVIEW)

Record = dict[str, Any]


def fingerprint(item: BatchItem, settings: BatchSettings) -> str:
    """A digest of all that an item's masks depend on. It must hold its files' bytes, not URLs."""
    choices = BatchSettings(method=settings.method, parameters=settings.parameters)
    wire.write_detail(choices.exports, wire.read_detail(settings.exports))
    digest = hashlib.sha256(__version__.encode())
    for message in (choices, item):
        digest.update(hashlib.sha256(message.SerializeToString(deterministic=True)).digest())
    return digest.hexdigest()


class Output:
    """The client and the workers write through this alike. `formats` are those asked for."""

    def __init__(self, url: str, formats: list[str], roots: Roots) -> None:
        self.url, self.formats, self._roots = (
            url.removeprefix("file://").rstrip("/"),
            formats,
            roots,
        )

    def relative(self, kind: str, item_id: str) -> str:
        suffix = (
            FORMATS[kind].suffix if kind in FORMATS else {REVIEW: ".jpg", "records": ".json"}[kind]
        )
        hidden = kind in (*GATHERED, "records")
        return f"{OWN + '/' if hidden else ''}{kind}/{file_stem(item_id)}{suffix}"

    def locate(self, relative: str) -> str:
        return self._roots.check(f"{self.url}/{relative}")

    @contextmanager
    def writing(self, relative: str) -> Iterator[BinaryIO]:
        """A file that appears whole or not at all, whenever this process is killed."""
        target = self.locate(relative)
        partial = self.locate(f"{OWN}/partial/{os.urandom(8).hex()}")
        with storage.using(target, "write") as files:
            if not storage.is_local(target):  # An object store shows nothing until the commit.
                with files.open(target, "wb", autocommit=False) as file:
                    yield file
                file.commit()
                return
            for path in (target, partial):
                os.makedirs(os.path.dirname(path), exist_ok=True)  # noqa: PTH103, PTH120
            with open(partial, "xb") as file:  # noqa: PTH123
                yield file
            os.replace(partial, target)  # noqa: PTH105

    def write(self, relative: str, data: bytes) -> None:
        with self.writing(relative) as file:
            file.write(data)

    def remove(self, relative: str) -> None:
        with (
            storage.using(url := self.locate(relative), "delete") as files,
            suppress(FileNotFoundError, NotADirectoryError),
        ):
            files.rm_file(url)

    def _record(self, item_id: str) -> Record:
        url = self.locate(self.relative("records", item_id))
        with (
            storage.using(url, "read") as files,
            suppress(FileNotFoundError, NotADirectoryError, ValueError),
        ):
            record: Record = json.loads(files.cat_file(url))
            return record if record.get("format") == RECORD_FORMAT else {}
        return {}

    def forget(self, item_id: str) -> None:
        """Delete an item's record, and its files in the formats asked for."""
        for kind in ("records", *self.formats, REVIEW):
            self.remove(self.relative(kind, item_id))

    def finished(self, item_id: str, fingerprint: str) -> BatchOutcome | None:
        """The outcome, if the item's files are here, from these inputs. Stale ones are deleted."""
        record, kinds = self._record(item_id), [*self.formats, REVIEW]
        if record and record["fingerprint"] != fingerprint:
            self.forget(item_id)
        elif record and set(kinds) <= set(record["files"]):
            with storage.using(self.url, "read") as files:
                if all(files.isfile(self.locate(self.relative(kind, item_id))) for kind in kinds):
                    return BatchOutcome(
                        item_id=item_id, skipped=True, certainty=record["certainty"]
                    )
        return None

    def save(self, outcome: BatchOutcome, fingerprint: str) -> None:
        """Write an outcome's files and take them out of it."""
        for file in outcome.files:
            self.write(self.relative(file.format, outcome.item_id), file.data)
        earlier = self._record(outcome.item_id)
        kept = earlier["files"] if earlier.get("fingerprint") == fingerprint else []
        record = {
            "format": RECORD_FORMAT,
            "fingerprint": fingerprint,
            "files": sorted({*kept, *(file.format for file in outcome.files)}),
            "certainty": outcome.certainty if outcome.HasField("certainty") else None,
        }
        self.write(self.relative("records", outcome.item_id), json.dumps(record).encode())
        del outcome.files[:]
