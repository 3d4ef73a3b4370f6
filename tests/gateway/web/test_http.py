import http.client
import json
from urllib.parse import urlsplit

import httpx
import pytest
from redis import Redis

from scribblecut import sample
from tests.support.service import eventually


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "public.example:8080"}, 403),
        ({"Host": "[", "Origin": "http://["}, 403),
        ({"Host": "host.docker.internal:8080"}, 200),
        ({"Host": "gateway", "Origin": "http://gateway"}, 200),
    ],
)
def test_who_may_use_the_port(stack, headers, status):
    reply = httpx.get(f"{stack.http_url}/health", headers=headers)
    assert (reply.status_code, "access-control-allow-origin" in reply.headers) == (status, False)


@pytest.mark.parametrize(
    "path", ["predict", "setup", "cvat", "playground/edit", "playground/export"]
)
def test_a_malformed_body_is_the_callers_error(stack, path):
    for body in (b"", b"\xff", b"[]", b"[1]", b"{}", b"null", b'[{"add":1}]', b"[" * 5000):
        reply = httpx.post(f"{stack.http_url}/{path}", content=body)
        assert (reply.status_code, reply.json()["error"]["reason"]) == (400, "INVALID_PARAMETER")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(stack):
    connection = http.client.HTTPConnection(urlsplit(stack.http_url).netloc, timeout=10)
    connection.request("POST", "/predict", headers={"Content-Length": str(2**30)})
    reply = connection.getresponse()
    assert (reply.status, "64 MiB" in reply.read().decode()) == (413, True)
    connection.close()


def test_a_caller_who_hangs_up_stops_the_solve(stack):
    image = httpx.post(f"{stack.http_url}/playground/upload", content=sample.IMAGE.read_bytes())
    endless = {"smoothness": 20, "tolerance": 0, "maxIterations": 100_000}
    start = {"method": "METHOD_LELLMANN", "parameters": endless}
    start["image"] = {"handle": image.json()["handle"]}
    edits = [{"start": start}, {"add": {"box": {"x0": 9, "y0": 9, "x1": 590, "y1": 390}}}]
    redis = Redis.from_url(stack.redis_url)
    connection = http.client.HTTPConnection(urlsplit(stack.http_url).netloc)
    connection.request("POST", "/playground/edit", json.dumps(edits))
    eventually(lambda: redis.exists("scribblecut:running"))
    connection.close()
    eventually(lambda: not redis.exists("scribblecut:running"), 2)
