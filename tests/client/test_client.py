"""The client against the real stack: gateway, Redis, Celery and a worker."""

import asyncio
import inspect
import io
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from redis import Redis

import scribblecut
from scribblecut import Stroke, errors
from tests.support.service import ENDLESS, eventually, two_halves

IMAGE, SCRIBBLES = two_halves()
SAMPLE = files("scribblecut") / "sample"
CALLS = {
    "photograph": ((SAMPLE / "coffee.jpg", SAMPLE / "strokes.png"), {}),
    "arrays": ((IMAGE, SCRIBBLES), {"boundary_weight": 0, "confidence": True}),
    "wide ids": ((IMAGE.astype(np.uint16) * 257, SCRIBBLES.astype(np.uint16) * 1000), {}),
    "grey floats": ((IMAGE[..., 0] / 255, 255 - SCRIBBLES), {"unmarked": 255}),
    "box": ((Image.fromarray(IMAGE),), {"box": (30, 4, 60, 44), "box_label": 9, "background": 0}),
    "click": ((IMAGE,), {"strokes": [Stroke(4, [(50.5, 20.25)], 5)], "device": "cpu"}),
    "boxes": ((IMAGE,), {"boxes": {2: (30, 4, 60, 30), 300: (40, 20, 64, 48)}}),
    "mask": ((IMAGE,), {"mask": np.tile(np.arange(64) // 35 * 9, (48, 1)), "background": 0}),
    "mask file": ((SAMPLE / "coffee.jpg",), {"mask": SAMPLE / "strokes.png", "keep": True}),
    "polygons": ((IMAGE,), {"polygons": {5: [[(30, 2), (62.5, 2), (62, 46), (34, 46)]]}}),
    "soft": ((IMAGE, SCRIBBLES), {"method": "chambolle", "soft_labels": True, "confidence": True}),
    "constant": ((IMAGE, SCRIBBLES), {"method": "lellmann", "space_varying": False}),
    "cuts": ((IMAGE, SCRIBBLES), {"method": "alpha-expansion", "connectivity": 4}),
    "regions": ((IMAGE,), {"method": "mean-shift", "box": (30, 4, 60, 44), "spatial_radius": 5}),
}


@pytest.mark.parametrize(("arguments", "options"), CALLS.values(), ids=CALLS)
def test_the_service_gives_the_result_of_a_call_in_process(client, arguments, options):
    remote = client.segment(*arguments, **options)
    local = scribblecut.segment(*arguments, **options | {"device": "cpu"})
    np.testing.assert_equal(asdict(remote) | {"timings": None}, asdict(local) | {"timings": None})
    assert remote.labels.dtype == local.labels.dtype
    assert list(remote.timings) == ["queue", *local.timings]


def test_the_client_takes_the_arguments_of_a_call_in_process():
    with scribblecut.Client() as client:
        remote, local = map(inspect.signature, (client.segment, scribblecut.segment))
    theirs, ours = (
        [(p.name, p.kind, p.default) for p in s.parameters.values()] for s in (remote, local)
    )
    # With no method, the gateway chooses.
    assert theirs == [(n, kind, None if n == "method" else default) for n, kind, default in ours]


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


def test_what_is_answered_closed_or_deleted_leaves_nothing_in_redis(client, stack):
    with Redis.from_url(stack.redis_url) as redis:
        before = set(redis.keys())
        image = client.upload(IMAGE)
        client.segment(image, SCRIBBLES)
        client.delete_job(client.submit(image, SCRIBBLES))
        client.delete_image(image)
        with client.session(IMAGE) as session:
            session.add(SCRIBBLES)
        eventually(lambda: set(redis.keys()) <= before, seconds=10)


@pytest.mark.parametrize("image", [SAMPLE / "coffee.jpg", np.resize(IMAGE / 255, (400, 600, 3))])
def test_an_upload_stands_for_its_image_even_after_its_handle_has_gone(client, image):
    uploaded, strokes = client.upload(image), [Stroke(1, [(5, 5)]), Stroke(2, [(285, 145)])]
    expected = scribblecut.segment(image, strokes=strokes, device="cpu").labels
    assert (uploaded.width, uploaded.height) == (600, 400)
    for use in (
        lambda: client.segment(uploaded, strokes=iter(strokes)),
        lambda: client.wait(client.submit(uploaded, strokes=iter(strokes))),
        lambda: client.session(uploaded).add(strokes=strokes),
    ):
        client.delete_image(uploaded)
        np.testing.assert_array_equal(use().labels, expected)


def test_a_job_is_read_waited_for_and_deleted_by_its_id(client):
    job = client.submit(IMAGE, SCRIBBLES, confidence=True, idempotency_key="photo é/1")
    assert client.wait(job).confidence.shape == SCRIBBLES.shape
    assert client.submit(IMAGE, SCRIBBLES, confidence=True, idempotency_key="photo é/1") == job
    assert client.cancel(job).state == client.get(job).state == "succeeded"
    assert client.get(job).result.label_ids == (3, 7)
    client.delete_job(job)
    with pytest.raises(errors.NotFoundError, match="retention"):
        client.get(job)
    failed = client.submit(IMAGE, np.zeros_like(SCRIBBLES))
    with pytest.raises(errors.InvalidPromptError, match="mark no pixel"):
        client.wait(failed)
    assert client.get(failed).state == "failed"


def test_the_asyncio_client_makes_the_same_calls_and_a_cancelled_task_stops_its_solve(stack):
    async def use(client):
        async with client:
            image = await client.upload(IMAGE)
            endless = client.segment(SAMPLE / "coffee.jpg", SAMPLE / "strokes.png", **ENDLESS)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(endless, 0.3)
            results = [await client.segment(image, SCRIBBLES)]
            results.append(await client.wait(await client.submit(image, SCRIBBLES)))
            async with await client.session(image) as session:
                dropped = asyncio.create_task(session.undo())
                await asyncio.sleep(0)
                dropped.cancel()
                edits = [session.add(strokes=[Stroke(n, [(3 * n, 5)], 1)]) for n in range(1, 9)]
                results += [(await asyncio.gather(*edits))[-1], await session.undo()]
            with pytest.raises(errors.NotFoundError):
                await client.get("unknown")
        return [result.label_ids for result in results]

    ids = asyncio.run(use(scribblecut.AsyncClient(stack.grpc_address, timeout=20)))
    assert ids == [(3, 7), (3, 7), tuple(range(9)), tuple(range(8))]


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
