"""Files by path or URL, through fsspec."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import fsspec

from scribblecut import wire
from scribblecut.bulk.roots import Roots
from scribblecut.errors import (
    InvalidImageError,
    InvalidParameterError,
    InvalidPromptError,
    ScribblecutError,
    StorageError,
)
from scribblecut.v1.batches_pb2 import BatchItem
from scribblecut.v1.segmentation_pb2 import Image


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(url: str, folder: str = "") -> str:
    """A path or URL, taken from `folder` if it is relative."""
    url = url.removeprefix("file://")
    if not is_local(url):
        return url
    if not is_local(folder) and not url.startswith("/"):
        scheme, _, path = folder.partition("://")
        return f"{scheme}://{posixpath.normpath(f'{path}/{url}')}"
    return os.path.abspath(os.path.join(folder, url))  # noqa: PTH100, PTH118 (links stay as named)


@contextmanager
def using(url: str, verb: str, error: type[ScribblecutError] = StorageError) -> Iterator[Any]:
    """The file system of a path or URL. Whatever it raises becomes `error`."""
    try:
        # A remembered listing would hide what other processes have written or deleted.
        protocol = "file" if is_local(url) else url.partition("://")[0]
        yield fsspec.filesystem(protocol, use_listings_cache=False)
    except ScribblecutError:
        raise
    except ImportError:
        raise error(f"cannot {verb} {url!r}; for S3, install scribblecut[s3]") from None
    except Exception as cause:  # Each file system has errors of its own.
        why = (
            "no such file"
            if isinstance(cause, FileNotFoundError)
            else getattr(cause, "strerror", None)
        )
        raise error(f"cannot {verb} {url!r}: {why or cause}") from cause


def read(url: str, error: type[ScribblecutError] = StorageError) -> bytes:
    with using(url, "read", error) as files:
        return bytes(files.cat_file(url))


def read_text(url: str) -> str:
    try:
        return read(url).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidParameterError(
            f'{url!r} is not UTF-8 text, from line {line} on; save it as UTF-8, or as "CSV UTF-8"'
        ) from None


def is_folder(url: str) -> bool:
    with using(url, "read") as files:
        return bool(files.isdir(url))


def files_of(item: BatchItem) -> tuple[Image, ...]:
    """Its fields that may name a file."""
    return item.image, item.prompts.scribbles, item.prompts.mask


def with_files(item: BatchItem, roots: Roots) -> BatchItem:
    """Put the bytes of its files in the place of their URLs."""
    for number, image in enumerate(files_of(item)):
        error = InvalidPromptError if number else InvalidImageError
        if image.HasField("url"):
            with using(url := roots.check(image.url), "read", error) as files:
                if (info := files.info(url))["type"] != "file":
                    raise error(f"cannot read {url!r}: it is not a file")
            wire.check_bytes(info["size"])
            image.encoded = read(url, error)
    return item
