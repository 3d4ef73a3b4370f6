"""The storage that the operator lets batches read and write."""

import os

from scribblecut.errors import ForbiddenError

ANYWHERE = "*"


def _plain(url: str) -> str | None:
    """One spelling for a place, ending in a slash; or None for one that could mean another."""
    scheme, separator, path = url.partition("://")
    if "::" in url or "\0" in url:  # fsspec would chain file systems.
        return None
    if {".", ".."} & set(url.split("/")):
        return None
    if not separator or scheme == "file":
        path = path if separator else url
        return os.path.realpath(path).rstrip("/") + "/" if path.startswith("/") else None
    return url.rstrip("/") + "/"


class Roots:
    """Absolute paths and URLs, in a list or between commas. A link is judged by its target."""

    def __init__(self, roots: str | list[str]) -> None:
        self._anywhere = roots == ANYWHERE
        listed = map(str.strip, roots.split(",")) if isinstance(roots, str) else roots
        self._roots = tuple(filter(None, map(_plain, listed)))

    def allow(self, url: str) -> bool:
        return self._anywhere or (_plain(url) or "").startswith(self._roots)

    def check(self, url: str) -> str:
        if not self.allow(url):
            raise ForbiddenError(
                f"{url[:300]!r} is not under a storage root of this service; upload the files, or "
                "have the operator add it to SCRIBBLECUT_STORAGE_ROOTS"
            )
        return url
