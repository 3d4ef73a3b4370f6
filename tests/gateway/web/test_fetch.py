"""Where a task's image may come from, and where the token may go."""

import asyncio
import json

import pytest
from scribblecut_gateway.web.label_studio.fetch import Fetcher

from scribblecut import errors
from scribblecut.settings import load_settings
from tests.gateway.web.hosts import host

FILE = (200, {"Set-Cookie": "session=secret"}, b"pixels")


def fetch(studio, *addresses, token="legacy", **settings):
    async def in_turn():
        return [await fetcher.fetch(address, 7, lambda _: None) for address in addresses]

    fetcher = Fetcher(load_settings(label_studio_url=studio, label_studio_token=token, **settings))
    return asyncio.run(in_turn())


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("/data/upload/1/a%20b.jpg", "/storage-data/uploaded/?filepath=upload%2F1%2Fa+b.jpg"),
        ("upload/1/a.jpg", "/storage-data/uploaded/?filepath=upload%2F1%2Fa.jpg"),
        ("/data/local-files/?d=x/é.jpg", "/data/local-files/?d=x/%C3%A9.jpg"),
        ("s3://b/a.jpg", "/tasks/7/presign/?fileuri=czM6Ly9iL2EuanBn"),
        ("{home}/data/upload/1/a.jpg", "/data/upload/1/a.jpg"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "/studio"])
def test_every_form_of_address_is_fetched_with_the_token(address, path, prefix):
    with host(lambda _: FILE) as studio:
        home = studio.url + prefix
        assert fetch(home, address.format(home=home)) == [b"pixels"]
    assert [(s.path, s.headers["Authorization"]) for s in studio.seen] == [
        (prefix + path, "Token legacy")
    ]


def test_a_personal_token_is_traded_and_traded_again_when_that_expires():
    def answer(request):
        if request.path == "/api/token/refresh/":
            assert json.loads(request.body) == {"refresh": "a.b.c"}
            uses[access := f"access-{len(uses)}"] = 2
            return 200, {}, json.dumps({"access": access}).encode()
        uses[access := request.headers["Authorization"].removeprefix("Bearer ")] -= 1
        return FILE if uses[access] >= 0 else (401, {}, b"")

    uses = {}
    with host(answer) as studio:
        assert fetch(studio.url, *["/data/a"] * 3, token="a.b.c") == [b"pixels"] * 3
    assert uses == {"access-0": -1, "access-1": 1}


def test_another_host_is_reached_only_if_allowed_and_gets_no_token_or_cookie():
    with (
        host(lambda _: FILE) as bucket,
        host(lambda _: (303, FILE[1] | {"Location": f"{bucket.url}/data/a"}, b"")) as studio,
    ):
        direct, relative = f"{bucket.url}/data/a", f"{bucket.url.removeprefix('http:')}/a"
        for address in ("s3://b/a", direct, relative):
            with pytest.raises(errors.ForbiddenError, match="SCRIBBLECUT_IMAGE_HOSTS"):
                fetch(studio.url, address)
        assert not bucket.seen
        assert fetch(studio.url, "s3://b/a", direct, image_hosts=bucket.url) == [b"pixels"] * 2
    assert [(s.headers["Authorization"], s.headers["Cookie"]) for s in bucket.seen] == [
        (None, None)
    ] * 2


def test_the_token_goes_only_to_routes_for_files():
    with host(lambda _: FILE) as studio:
        fetch(studio.url, "/api/users", "/data/../api/users", "/data/%2e%2e/api/users")
    assert [seen.headers["Authorization"] for seen in studio.seen] == [None] * 3


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {}, b""), "SCRIBBLECUT_LABEL_STUDIO_TOKEN"),
        ((302, {"Location": "/data/again"}, b""), "redirects"),
        ((200, {"Content-Length": 2**30}, b""), "500 MiB"),
    ],
)
def test_a_failed_fetch_names_its_cause(answer, words):
    with host(lambda _: answer) as studio, pytest.raises(errors.ScribblecutError, match=words):
        fetch(studio.url, "/data/a")


def test_by_default_nothing_is_fetched():
    with host(lambda _: FILE) as other:
        for address in ("/data/upload/1/a.jpg", f"{other.url}/a"):
            with pytest.raises(errors.ForbiddenError):
                fetch(None, address)
    assert not other.seen
    with pytest.raises(errors.SetupError, match="--label-studio-url"):
        fetch("localhost:8081")
