"""Keeps a web page of another origin from using a port that the browser's user can reach."""

import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from scribblecut.errors import ForbiddenError
from scribblecut_gateway.web.exchange import refusal

# Nobody can register a name under these, and then point it at this gateway.
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".local", ".svc", ".home.arpa")


def _is_private(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." not in name or name.endswith(_PRIVATE_SUFFIXES)
    return True


def _is_own_origin(scope: Scope, headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        link = (scope["method"], scope["path"], headers.get("sec-fetch-dest"))
        return site in ("same-origin", "none") or link == ("GET", "/", "document")
    # Browsers send that header only to HTTPS and to loopback. Other programs send neither.
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")


@dataclass(frozen=True)
class SameOrigin:
    """`names` are the public host names of this gateway, or None where a key guards it anyway."""

    app: ASGIApp
    names: Collection[str] | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = self._objection(scope, Headers(scope=scope))
        await (refusal(ForbiddenError(objection)) if objection else self.app)(scope, receive, send)

    def _objection(self, scope: Scope, headers: Headers) -> str | None:
        if not _is_own_origin(scope, headers):
            return "a page from another origin may not use this port"
        try:
            name = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        except ValueError:
            return "the Host header is not a host"
        if self.names is None or name in self.names or _is_private(name):
            return None
        return f"this gateway is not known as {name[:100]}; add that to SCRIBBLECUT_HTTP_NAMES"
