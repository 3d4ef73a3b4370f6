"""The id that follows a request from its client to its worker, and into their logs."""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar

from scribblecut.errors import InvalidParameterError

HEADER = "x-request-id"
ID_FORM = re.compile(r"[A-Za-z0-9._:-]{1,64}")
REQUEST_ID: ContextVar[str] = ContextVar("request_id", default="")


@contextlib.contextmanager
def request_id(name: str) -> Iterator[None]:
    """Give the calls made in this block your own id, to find them by in the service's logs."""
    if not (isinstance(name, str) and ID_FORM.fullmatch(name)):
        raise InvalidParameterError(f"request_id is {name!r}; give 1 to 64 letters, digits or ._:-")
    token = REQUEST_ID.set(name)
    try:
        yield
    finally:
        REQUEST_ID.reset(token)
