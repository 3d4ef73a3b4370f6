"""The items of a batch, and the names of their files."""

import hashlib
import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from scribblecut.errors import InvalidParameterError
from scribblecut.v1.batches_pb2 import BatchItem

_LONGEST_TEXT = 1024  # bytes
_LONGEST_PART = 200  # bytes of a file's name, before its suffix
_UNSAFE = re.compile(r'[\x00-\x1f\x7f%\\:*?"<>|]|^\.')


def check_text(field: str, text: str) -> str:
    if len(text.encode(errors="replace")) > _LONGEST_TEXT or re.search("[\0\ud800-\udfff]", text):
        raise InvalidParameterError(
            f"{field} is {text[:60]!r}; give up to {_LONGEST_TEXT:,} bytes of UTF-8, none zero"
        )
    return text


def check_item_id(item_id: str) -> str:
    if not item_id:
        raise InvalidParameterError("an item has no id")
    return check_text("an item's id", item_id)


def ids_of_files(names: list[str]) -> list[str]:
    """Each name without its suffix, as trainers pair files, unless two would then be the same."""
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = Counter(
        [*stems, *(name for name, stem in zip(names, stems, strict=True) if name != stem)]
    )
    return [stem if uses[stem] == 1 else name for name, stem in zip(names, stems, strict=True)]


def file_stem(item_id: str) -> str:
    """A relative path that no other id has. It is the id itself, unless that is not a safe path."""

    def safe(part: str) -> str:
        part = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", part) or "%"
        if len(data := part.encode()) <= _LONGEST_PART:
            return part
        return f"{data[:160].decode(errors='ignore')}%-{hashlib.sha256(data).hexdigest()[:32]}"

    return "/".join(map(safe, item_id.split("/")))


@dataclass(frozen=True, slots=True)
class Entry:
    """An item of the input, kept small. Its files are named by `url`.

    Attributes:
        file_name, image_id: What COCO calls its image.
        data: The `BatchItem`, unless there is a `problem`.
    """

    id: str
    file_name: str
    data: bytes = b""
    problem: str = ""
    image_id: int | None = None

    def item(self) -> BatchItem:
        return BatchItem.FromString(self.data)


@dataclass
class Dataset:
    """`categories` are COCO's, where the input names them."""

    entries: list[Entry] = field(default_factory=list)
    categories: list[dict[str, Any]] = field(default_factory=list)
