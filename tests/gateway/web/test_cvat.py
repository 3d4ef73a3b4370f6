import base64
import io
import json
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import yaml
from PIL import Image
from redis import Redis
from scribblecut_gateway.web.cvat import mask_points

import scribblecut
from loadtest.stack import running_stack
from scribblecut import Stroke, sample
from tests.gateway.web.sdk_codecs import cvat_masks
from tests.support.service import eventually, metric

ROOT = Path(__file__).parents[3]
KEY = "a-key-for-the-function"
FRAME = base64.b64encode(sample.IMAGE.read_bytes()).decode()
CLICKS = {"pos_points": [[285.5, 145.2]], "neg_points": [[150, 250]], "obj_bbox": []}
STROKES = [Stroke(2, [(285.5, 145.2)]), Stroke(1, [(150, 250)])]


def invoke(url, image=FRAME, **prompts):
    return httpx.post(url, json={"image": image, **prompts}, timeout=60)


def masks(url, **prompts):
    return cvat_masks(invoke(url, **prompts).json()["shapes"], 600, 400)


@pytest.fixture(scope="module")
def older():
    """With a key, little room, and the older form of reply."""
    with running_stack(cvat_port=0, cvat_reply="mask", api_keys=KEY, max_stored_mib=8) as running:
        yield running


def test_runs_are_within_inclusive_corners_and_start_with_the_unset():
    mask = np.array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0]], bool)
    assert mask_points(mask) == [0, 2, 1, 1, 1, 1, 2, 2]


def test_cvat_finds_the_function_and_calls_it_both_ways(stack):
    ((name, function),) = httpx.get(f"{stack.cvat_url}/api/functions").json().items()
    assert httpx.get(f"{stack.cvat_url}/api/functions/{name}").json() == function
    assert httpx.get(f"{stack.cvat_url}/api/functions/another").status_code == 404
    forwarding = yaml.safe_load((ROOT / "deploy/nuclio/function.yaml").read_text())
    assert forwarding["metadata"]["annotations"] == function["metadata"]["annotations"]
    by_dashboard = httpx.post(
        f"{stack.cvat_url}/api/function_invocations",
        json={"image": FRAME, "threshold": 0.5, **CLICKS},
        headers={"x-nuclio-function-name": name},
    )
    direct = invoke(f"http://127.0.0.1:{function['status']['httpPort']}", **CLICKS)
    assert len(direct.json()["shapes"]) == 1
    assert by_dashboard.json() == direct.json()


@pytest.mark.parametrize(
    ("prompts", "same"),
    [
        (CLICKS, {"strokes": STROKES}),
        ({"obj_bbox": [[375, 90], [200.5, 198]]}, {"box": (200, 90, 375, 198)}),
        (
            CLICKS | {"obj_bbox": [[200, 90], [375, 198]]},
            {"strokes": STROKES, "box": (200, 90, 375, 198)},
        ),
    ],
)
def test_the_mask_is_the_grpc_answer(stack, client, prompts, same):
    expected = client.segment(sample.IMAGE, background=1, **same).labels == 2
    np.testing.assert_array_equal(masks(stack.cvat_url, **prompts), [expected])


def test_each_of_several_boxes_gives_a_shape(stack, client):
    boxes = [(200, 90, 375, 198), (320, 230, 415, 335)]
    expected = [client.segment(sample.IMAGE, box=box).labels == 2 for box in boxes]
    found = masks(stack.cvat_url, obj_bbox=np.reshape(boxes, (4, 2)).tolist())
    np.testing.assert_array_equal(found, expected)


def test_every_click_holds_even_beside_another_or_on_the_edge(stack):
    (mask,) = masks(stack.cvat_url, pos_points=[[285, 145], [600.3, 400]], neg_points=[[287, 145]])
    assert (mask[145, 285], mask[399, 599], mask[145, 287]) == (True, True, False)
    assert invoke(stack.cvat_url, neg_points=[[9, 9]], obj_bbox=None).json() == {"shapes": []}
    assert invoke(stack.cvat_url, obj_bbox=[[5, 5], [5, 9]]).json() == {"shapes": []}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image": "a"}, "base64"),
        ({"image": "abcd"}, "not an image"),
        ({"pos_points": [[1]]}, "pos_points.0"),
        ({"pos_points": [[9000, 1]]}, "outside"),
        ({"obj_bbox": [[1, 1]]}, "pairs"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(stack, change, words):
    reply = invoke(stack.cvat_url, **CLICKS | change)
    assert reply.status_code == 400
    assert words in reply.json()["error"]["message"]


def test_the_older_reply_is_the_same_mask_and_is_counted(older):
    expected = scribblecut.segment(sample.IMAGE, strokes=STROKES, background=1).labels == 2
    before = metric(older.http_url, "scribblecut_requests_total", outcome="OK")
    assert invoke(older.cvat_url, **CLICKS).json() == {"mask": expected.astype(int).tolist()}
    assert metric(older.http_url, "scribblecut_requests_total", outcome="OK") == before + 1


def test_a_frame_is_stored_once_and_a_video_does_not_fill_the_storage(older):
    redis, rng = Redis.from_url(older.redis_url), np.random.default_rng(0)
    for _ in range(25):
        file = io.BytesIO()
        Image.fromarray(rng.integers(0, 255, (400, 400, 3), np.uint8)).save(file, "BMP")
        frame = base64.b64encode(file.getvalue()).decode()
        assert invoke(older.cvat_url, frame, **CLICKS).status_code == 200
    eventually(lambda: len(redis.keys("*:image:cvat-*")) == 2)
    stored = redis.keys("*:image:cvat-*")
    answer = invoke(older.cvat_url, frame, **CLICKS).json()
    assert sorted(redis.keys("*:image:cvat-*")) == sorted(stored)
    redis.delete(*stored)  # As when they expire.
    assert invoke(older.cvat_url, frame, **CLICKS).json() == answer


def test_the_forwarding_function_needs_its_key(older, monkeypatch):
    handler = runpy.run_path(ROOT / "deploy/nuclio/main.py")["handler"]
    call = (
        SimpleNamespace(Response=SimpleNamespace),
        SimpleNamespace(body={"image": FRAME} | CLICKS),
    )
    monkeypatch.setenv("SCRIBBLECUT_URL", older.http_url)
    monkeypatch.setenv("SCRIBBLECUT_API_KEY", f"{KEY}x")
    assert handler(*call).status_code == 401
    monkeypatch.setenv("SCRIBBLECUT_API_KEY", KEY)
    assert json.loads(handler(*call).body) == invoke(older.cvat_url, **CLICKS).json()


def test_node_gets_the_same_mask_from_the_contract_alone(older, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIBBLECUT_API_KEY", KEY)
    box, script = (200, 90, 375, 198), ROOT / "docs/node/segment.js"
    arguments = (older.grpc_address, sample.IMAGE, *map(str, box), tmp_path / "mask.png")
    said = subprocess.check_output(["node", script, *arguments], text=True)
    expected = scribblecut.segment(sample.IMAGE, box=box).labels
    assert said == f"{(expected == 2).sum()} of 240000 pixels\n"
    np.testing.assert_array_equal(Image.open(tmp_path / "mask.png"), expected)
