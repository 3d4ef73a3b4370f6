"""Real servers for the tests. A missing redis-server is a failure, never a skip."""

import pytest
from redis import Redis

import scribblecut
from loadtest.stack import running_stack
from scribblecut.serve.private_redis import private_redis
from tests.support.service import eventually


@pytest.fixture(scope="session")
def stack():
    """`scribblecut serve` with one CPU worker, shared by the tests that do it no harm."""
    with running_stack(cvat_port=0) as running:
        yield running


@pytest.fixture
def client(stack):
    with scribblecut.Client(stack.grpc_address, timeout=60) as connected:
        yield connected


@pytest.fixture
def redis_url(tmp_path):
    """An empty Redis, whose socket's path needs quoting."""
    with private_redis(tmp_path / "a é%20#?") as server:
        eventually(server.answers)
        yield server.url


@pytest.fixture
def redis(redis_url):
    with Redis.from_url(redis_url) as connection:
        yield connection
