"""Fetches a task's image, from Label Studio or a host that the operator allows, and no other."""

import base64
import contextlib
import re
import ssl
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

import httpx

from scribblecut import wire
from scribblecut.errors import ForbiddenError, InvalidImageError, SetupError, StorageError
from scribblecut.settings import Settings, split_list

_MOST_REDIRECTS = 5
_SECONDS = 20
_CLOUD = ("s3://", "gs://", "azure-blob://")
# The token opens Label Studio's whole API, so it goes only to the routes that give files.
_FILE_ROUTES = re.compile(r"(data|storage-data)/|(tasks|projects)/\d+/(presign|resolve)/")

_Origin = tuple[str, str, int | None]


def _origin(url: httpx.URL) -> _Origin:
    return url.scheme, url.host, url.port


def _configured(text: str, setting: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip().rstrip("/") + "/")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or "*" in text:
        raise SetupError(f"{setting} takes addresses such as https://example.com, with no password")
    return url


class Fetcher:
    def __init__(self, settings: Settings) -> None:
        home, token = settings.label_studio_url, settings.label_studio_token
        self._home = _configured(home, "--label-studio-url") if home else None
        self._token = token.get_secret_value().strip() if token else ""
        self._access = ""
        others = [
            _configured(host if "://" in host else f"https://{host}", "SCRIBBLECUT_IMAGE_HOSTS")
            for host in split_list(settings.image_hosts)
        ]
        self._allowed = {_origin(url) for url in (*others, self._home) if url}

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            verify=ssl.create_default_context(), trust_env=False, timeout=_SECONDS
        )

    async def fetch(self, address: str, task: int | None, hold: Callable[[int], None]) -> bytes:
        try:
            if address.startswith("data:"):
                return base64.b64decode(address.partition(",")[2])
            *likely, last = self._urls_of(address, task)
            for url in likely:
                with contextlib.suppress(StorageError):
                    return await self._follow(url, hold)
            return await self._follow(last, hold)
        except (httpx.InvalidURL, ValueError):
            raise InvalidImageError("the task's image is not a URL that can be read") from None
        except httpx.HTTPError as error:  # Its text may hold a signed URL.
            raise StorageError(f"cannot fetch the task's image: {type(error).__name__}") from None

    def _urls_of(self, address: str, task: int | None) -> list[httpx.URL]:
        if address.startswith(_CLOUD):
            encoded = base64.urlsafe_b64encode(address.encode()).decode()
            address = f"/tasks/{task}/presign/?fileuri={encoded}"
        if (url := httpx.URL(address)).is_absolute_url:
            return [url]
        if self._home is None:
            raise ForbiddenError(
                "the task's image is in Label Studio; start the gateway with --label-studio-url"
            )
        path = address.removeprefix(self._home.path).lstrip("/")
        if not re.match("(data/)?upload/", path):
            return [self._home.join(path)]
        # One route serves uploads that are on Label Studio's disk, and the other those in a cloud.
        upload, proxy = path.removeprefix("data/"), self._home.join("storage-data/uploaded/")
        return [
            proxy.copy_set_param("filepath", unquote(upload)),
            self._home.join(f"data/{upload}"),
        ]

    async def _follow(self, url: httpx.URL, hold: Callable[[int], None]) -> bytes:
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._get(url)
            try:
                if response.is_success:
                    return await _body(response, hold)
                if not response.has_redirect_location:
                    raise _refused(response)
                url = url.join(response.headers["location"])
            finally:
                await response.aclose()
        raise StorageError(f"the task's image is behind more than {_MOST_REDIRECTS} redirects")

    async def _get(self, url: httpx.URL) -> httpx.Response:
        if _origin(url) not in self._allowed:
            raise ForbiddenError(
                f"the task's image is at {url.scheme}://{url.netloc.decode()}, which is not Label "
                "Studio; to allow that, add it to SCRIBBLECUT_IMAGE_HOSTS"
            )
        if not (self._token and self._takes_token(url)):
            return await self._send(httpx.Request("GET", url))
        # A personal access token is a JWT, to be traded for one that lasts some minutes.
        if self._token.count(".") != 2:
            return await self._send(_authorised(url, f"Token {self._token}"))
        if self._access:
            response = await self._send(_authorised(url, f"Bearer {self._access}"))
            if response.status_code != httpx.codes.UNAUTHORIZED:
                return response
            await response.aclose()
        self._access = await self._refreshed()
        return await self._send(_authorised(url, f"Bearer {self._access}"))

    def _takes_token(self, url: httpx.URL) -> bool:
        home = self._home
        if home is None or _origin(url) != _origin(home) or ".." in url.path.split("/"):
            return False
        return url.path.startswith(home.path) and bool(_FILE_ROUTES.match(url.path, len(home.path)))

    async def _refreshed(self) -> str:
        assert self._home is not None
        url = self._home.join("api/token/refresh/")
        response = await self._client.send(
            httpx.Request("POST", url, json={"refresh": self._token})
        )
        if not response.is_success:
            raise _refused(response)
        return str(response.json().get("access"))

    async def _send(self, request: httpx.Request) -> httpx.Response:
        """A request made apart from the client carries none of its cookies."""
        return await self._client.send(request, stream=True)


def _authorised(url: httpx.URL, authorization: str) -> httpx.Request:
    return httpx.Request("GET", url, headers={"Authorization": authorization})


def _refused(response: httpx.Response) -> StorageError:
    hint = "; check SCRIBBLECUT_LABEL_STUDIO_TOKEN" if response.status_code in (401, 403) else ""
    return StorageError(
        f"cannot fetch the task's image: {response.url.host} answered {response.status_code}{hint}"
    )


async def _body(response: httpx.Response, hold: Callable[[int], None]) -> bytes:
    wire.check_bytes(int(response.headers.get("content-length", 0)))
    data = bytearray()
    async for piece in response.aiter_raw():
        wire.check_bytes(len(data) + len(piece))
        hold(len(piece))
        data += piece
    return bytes(data)
