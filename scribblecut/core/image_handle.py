"""The name of an uploaded image."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Self

from scribblecut.errors import NotFoundError

_FORM = re.compile(r"([1-9][0-9]{0,8})x([1-9][0-9]{0,8})-[0-9a-f]{32}-[0-9a-f]{24}")


@dataclass(frozen=True)
class ImageHandle:
    """A handle holds the image's size and digest, so that checking a request needs no look-up.

    A handle with any part altered names no image.
    """

    name: str

    def __post_init__(self) -> None:
        if not _FORM.fullmatch(self.name):
            raise NotFoundError("image.handle is not one that UploadImage gave; upload the image")

    @classmethod
    def new(cls, size: tuple[int, int], stored: bytes) -> Self:
        digest = hashlib.sha256(stored).hexdigest()[:32]
        return cls(f"{size[0]}x{size[1]}-{digest}-{secrets.token_hex(12)}")

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as displayed."""
        width, height = self.content.partition("-")[0].split("x")
        return int(width), int(height)

    @property
    def content(self) -> str:
        """The part that is the same for every upload of one image."""
        return self.name.rpartition("-")[0]
