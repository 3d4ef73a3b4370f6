"""API keys, and the check of each gRPC call's key."""

import base64
import contextlib
import hashlib
import hmac
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import grpc

from scribblecut.errors import SetupError, UnauthenticatedError
from scribblecut.settings import Settings
from scribblecut.wire.statuses import encode_status

_ANYONE = "anyone"
_KEY = re.compile(r"[A-Za-z0-9._~+/=-]{16,256}")


def _digest(key: str) -> bytes:
    return hashlib.sha256(b"scribblecut:" + key.encode(errors="replace")).digest()


def _keys_in(text: str, source: str) -> list[str]:
    keys = []
    for number, line in enumerate(text.splitlines(), 1):
        for key in filter(None, map(str.strip, line.partition("#")[0].split(","))):
            if not _KEY.fullmatch(key):
                raise SetupError(
                    f"{source}, line {number}: a key must be 16 to 256 letters, digits or "
                    "._~+/=- with no quotes or spaces. `openssl rand -hex 24` makes one"
                )
            keys.append(key)
    if not keys:
        raise SetupError(f"{source} holds no key")
    return keys


def read_setting_file(path: Path, setting: str) -> bytes:
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        # The path is not shown: someone may have given a key in its place.
        raise SetupError(f"cannot read the file that {setting} names: {error.strerror}") from None


def _key_in(scheme: str, credentials: str) -> str:
    """Label Studio can send only Basic authentication. The key is then the password."""
    if scheme == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).decode().rpartition(":")[2]
    return credentials if scheme == "bearer" else ""


class ApiKeys:
    """The keys that may call, kept only as digests. With none, everyone is one caller."""

    def __init__(self, settings: Settings) -> None:
        keys = []
        if settings.api_keys is not None:
            keys += _keys_in(settings.api_keys.get_secret_value(), "SCRIBBLECUT_API_KEYS")
        if settings.api_keys_file is not None:
            try:
                text = read_setting_file(settings.api_keys_file, "--api-keys-file").decode(
                    "utf-8-sig"
                )
            except UnicodeDecodeError:
                raise SetupError(
                    f"{settings.api_keys_file} is not UTF-8; save it as that"
                ) from None
            keys += _keys_in(text, str(settings.api_keys_file))
        self._digests = [_digest(key) for key in keys]

    def __bool__(self) -> bool:
        return bool(self._digests)

    def caller(self, headers: Iterable[tuple[str, Any]] | None) -> str:
        """The name under which this call's records are kept."""
        if not self:
            return _ANYONE
        scheme, _, key = dict(list(headers or ())).get("authorization", "").partition(" ")
        offered = _digest(_key_in(scheme.lower(), key.strip()))
        if not sum(hmac.compare_digest(offered, digest) for digest in self._digests):
            raise UnauthenticatedError(
                f"the API key is {'wrong' if scheme else 'missing'}; give it to the client, or "
                "send the header 'authorization: Bearer KEY'"
            )
        return offered.hex()[:24]


class KeyCheck(grpc.aio.ServerInterceptor):
    """Turns away a call with no good key before any of its messages is read."""

    def __init__(self, keys: ApiKeys, count: Callable[[str], None]) -> None:
        self._keys, self._count = keys, count

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        try:
            if handler_call_details.method.startswith("/scribblecut."):
                self._keys.caller(handler_call_details.invocation_metadata)
        except UnauthenticatedError as error:
            status = encode_status(error)
            self._count(error.reason)

            async def refuse(_: Any, context: Any) -> None:
                await context.abort_with_status(status)

            return grpc.stream_stream_rpc_method_handler(refuse)
        return await continuation(handler_call_details)
