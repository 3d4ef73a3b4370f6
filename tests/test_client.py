"""The client against the real stack: gateway, Redis, Celery and a worker."""

import inspect
import io
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from redis import Redis

import scribblecut
from scribblecut import Stroke, errors
from tests.support import eventually, two_halves

IMAGE, SCRIBBLES = two_halves()
SAMPLE = files("scribblecut") / "sample"
CALLS = {
    "photograph": ((SAMPLE / "coffee.jpg", SAMPLE / "strokes.png"), {}),
    "arrays": ((IMAGE, SCRIBBLES), {"boundary_weight": 0, "confidence": True}),
    "wide ids": ((IMAGE.astype(np.uint16) * 257, SCRIBBLES.astype(np.uint16) * 1000), {}),
    "grey floats": ((IMAGE[..., 0] / 255, 255 - SCRIBBLES), {"unmarked": 255}),
    "box": ((Image.fromarray(IMAGE),), {"box": (30, 4, 60, 44), "box_label": 9, "background": 0}),
    "click": ((IMAGE,), {"strokes": [Stroke(4, [(50.5, 20.25)], 5)], "device": "cpu"}),
    "soft": ((IMAGE, SCRIBBLES), {"method": "chambolle", "soft_labels": True, "confidence": True}),
    "constant": ((IMAGE, SCRIBBLES), {"method": "lellmann", "space_varying": False}),
    "cuts": ((IMAGE, SCRIBBLES), {"method": "alpha-expansion", "connectivity": 4}),
    "regions": ((IMAGE,), {"method": "mean-shift", "box": (30, 4, 60, 44), "spatial_radius": 5}),
}


@pytest.mark.parametrize(("arguments", "options"), CALLS.values(), ids=CALLS)
def test_the_service_gives_the_result_of_a_call_in_process(client, arguments, options):
    remote = client.segment(*arguments, **options)
    local = scribblecut.segment(*arguments, **options | {"device": "cpu"})
    np.testing.assert_equal(vars(remote) | {"timings": None}, vars(local) | {"timings": None})
    assert remote.labels.dtype == local.labels.dtype
    assert list(remote.timings) == ["queue", *local.timings]


def test_the_client_takes_the_arguments_of_a_call_in_process():
    with scribblecut.Client() as client:
        assert inspect.signature(client.segment) == inspect.signature(scribblecut.segment)


def test_messages_pass_grpcs_default_limit_both_ways(client):
    image, scribbles = two_halves(1400, 1600)
    labels = client.segment(image, scribbles.astype(np.uint16) * 100).labels
    assert labels.nbytes > 4 * 2**20
    assert (labels[700, 10], labels[700, -10]) == (300, 700)


def test_threads_that_share_a_client_get_their_own_answers(client):
    def ids(n):
        return np.unique(client.segment(IMAGE, SCRIBBLES * n).labels).tolist()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(ids, range(1, 25))) == [[3 * n, 7 * n] for n in range(1, 25)]


def test_an_error_found_by_the_worker_is_the_one_raised_in_process(client):
    file = io.BytesIO()
    Image.fromarray(IMAGE).save(file, "PNG")
    truncated = file.getvalue()[:2000]
    with pytest.raises(errors.InvalidImageError) as local:
        scribblecut.segment(truncated, SCRIBBLES)
    with pytest.raises(errors.InvalidImageError) as remote:
        client.segment(truncated, SCRIBBLES)
    assert str(remote.value) == str(local.value)


def test_asking_for_a_gpu_that_is_not_there_is_an_error(client):
    with pytest.raises(errors.DeviceUnavailableError, match="no GPU worker is alive"):
        client.segment(IMAGE, SCRIBBLES, device="gpu")


def test_an_answered_job_leaves_nothing_in_redis(client, stack):
    client.segment(IMAGE, SCRIBBLES)
    with Redis(unix_socket_path=str(stack.data_dir / "redis/redis.sock")) as redis:
        eventually(lambda: redis.keys("[^_]*") == [b"scribblecut:workers:cpu"], seconds=10)
        assert all(key.startswith(b"_kombu.binding") for key in redis.keys("_*"))


def test_nothing_listening_is_an_error_that_names_the_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(errors.ServiceUnavailableError, match=address):
            scribblecut.Client(address).segment(IMAGE, SCRIBBLES)


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(errors.ScribblecutError, match="closed"):
        client.segment(IMAGE, SCRIBBLES)


@pytest.mark.parametrize("options", [{"address": "http://localhost:1"}, {"timeout": 0}])
def test_a_bad_address_or_timeout_is_named(options):
    with pytest.raises(errors.InvalidParameterError, match=next(iter(options))):
        scribblecut.Client(**options)


def test_the_client_loads_no_solver_and_no_queue():
    code = "import sys, scribblecut; scribblecut.Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"grpc", "numba", "cv2", "celery", "redis"} == {"grpc"}
