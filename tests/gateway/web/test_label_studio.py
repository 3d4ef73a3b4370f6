import base64
import copy
import itertools
import json
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from scribblecut_gateway.web.label_studio import brush
from scribblecut_gateway.web.label_studio.messages import Value

import scribblecut
from loadtest.stack import running_stack
from scribblecut import Stroke, sample
from tests.gateway.web.hosts import host
from tests.gateway.web.label_studio_story import RECORDING, check_masks, predictions
from tests.gateway.web.sdk_codecs import brush_masks, brush_rles

CALLS = json.loads(RECORDING.read_text())
CONFIG = """<View><Image name="pic" value="$shot.url"/>
<BrushLabels name="out" toName="pic"><Label value="A &amp; B"/><Label value="C" alias="c"/>
</BrushLabels></View>"""
WIDE = {"relativePoints": [1] * 4000, "relativeStrokeWidth": 100}
_TASKS = itertools.count(100)


@pytest.fixture(scope="module")
def backend():
    def files(request):
        allowed = request.headers["Authorization"] == "Token legacy"
        found = request.path.startswith("/data/upload/")
        return (401, {}, b"") if not allowed else (200 if found else 400, {}, photo)

    photo = sample.IMAGE.read_bytes()
    with (
        host(files) as studio,
        running_stack(label_studio_url=studio.url, label_studio_token="legacy") as stack,
        scribblecut.Client(stack.grpc_address) as client,
    ):
        yield SimpleNamespace(url=stack.http_url, studio=studio, client=client)


def click(id_, label, x, y, **more):
    value = {"x": x / 6, "y": y / 4, "keypointlabels": [label]}
    return {"id": id_, "type": "keypointlabels", "to_name": "pic", "value": value, **more}


def call_with(regions, task=None, draft=None, url="/data/upload/1/a.jpg"):
    drafts = [{"updated_at": str(draft), "result": [{"id": i} for i in draft]}] if draft else []
    task = {"id": task or next(_TASKS), "data": {"shot": {"url": url}}, "drafts": drafts}
    return {"tasks": [task], "label_config": CONFIG, "params": {"context": {"result": regions}}}


def predict(backend, body):
    reply = httpx.post(f"{backend.url}/predict", json=body, timeout=60)
    assert reply.status_code == 200, reply.text
    return reply.json()["results"][0]["result"]


def names(regions):
    return [region["value"]["brushlabels"][0] for region in regions]


def test_the_brush_format_agrees_with_the_sdk_both_ways():
    rng = np.random.default_rng(0)
    masks = np.array([rng.random((130, 140)) < share for share in (0, 0.001, 0.5, 1)])
    size = {"original_width": 140, "original_height": 130}
    decoded = brush_masks([size | {"value": {"rle": brush.encode(mask)}} for mask in masks])
    np.testing.assert_array_equal(decoded, np.repeat(255 * masks[..., None], 4, 3))
    soft = rng.integers(0, 256, (30, 40), np.uint8)
    (rle,) = brush_rles([soft])
    np.testing.assert_array_equal(brush.mask_of(Value(rle=rle), 40, 30), soft >= 128)


def test_literal_samples_and_the_eraser():
    bits = f"{8:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}000111" + "".join(
        f"{sample:08b}" for sample in (255, 255, 255, 0, 0, 0, 0, 200)
    )
    rle = np.packbits([int(bit) for bit in bits]).tolist()
    assert brush.mask_of(Value(rle=rle), 2, 1).tolist() == [[False, True]]
    line = {"relativePoints": [10, 50, 90, 50], "relativeStrokeWidth": 5}
    gap = {"relativePoints": [50, 50], "relativeStrokeWidth": 20, "type": "eraser"}
    mask = brush.mask_of(Value(touches=[line, gap]), 100, 100)
    assert (mask[:, 20].sum(), mask[:, 50].sum()) == (5, 0)


def test_the_real_editors_calls_give_the_grpc_answer_and_fetch_the_image_once(backend):
    assert httpx.get(f"{backend.url}/health").json()["status"] == "UP"
    assert httpx.post(f"{backend.url}/setup", json=CALLS[0]["body"]).json()["model_version"]
    backend.studio.seen.clear()
    answers = [predict(backend, body) for body in predictions(CALLS)]
    check_masks(backend.client, predictions(CALLS), answers[-1])
    assert [seen.path.split("/")[1] for seen in backend.studio.seen] == ["storage-data", "data"]


def test_strokes_that_come_a_label_at_a_time_share_out_the_image(backend):
    scribbles, task = np.zeros((400, 600), np.uint8), next(_TASKS)
    scribbles[140:150, 240:330], scribbles[20:300, 30:40] = 2, 3
    rles = brush_rles([255 * (scribbles == label) for label in (2, 3)])
    for name, rle in zip(("A & B", "c"), rles, strict=True):
        value = {"rle": rle, "brushlabels": [name]}
        stroke = {"id": name, "type": "brushlabels", "to_name": "pic", "value": value}
        regions = predict(backend, call_with([stroke], task))
    assert names(regions) == ["A & B", "c"]
    assert {(region["from_name"], region["to_name"]) for region in regions} == {("out", "pic")}
    labels = backend.client.segment(sample.IMAGE, scribbles).labels
    np.testing.assert_array_equal(brush_masks(regions)[..., 3] > 0, [labels == 2, labels == 3])


def test_a_prompt_counts_while_it_stands_and_only_for_its_annotator(backend):
    task, first, second = next(_TASKS), click("a", "A & B", 285, 145), click("b", "c", 150, 250)
    (alone,) = predict(backend, call_with([first], task))
    both = predict(backend, call_with([second], task))
    assert [region["id"] for region in both].count(alone["id"]) == 1
    assert names(both) == ["A & B", "c"]
    assert names(predict(backend, call_with([second], task, draft=["b", "other"]))) == ["c"]
    assert predict(backend, call_with([second], task, draft=["a", "b"])) == both
    assert names(predict(backend, call_with([second]))) == ["c"]

    moved = click("d", "A & B", 370, 285)
    regions = predict(backend, call_with([moved], task, draft=["a"]))
    strokes = [Stroke(2, [(370, 285)])]
    expected = backend.client.segment(sample.IMAGE, strokes=strokes, background=1).labels == 2
    np.testing.assert_array_equal(brush_masks(regions)[..., 3] > 0, [expected])


def test_a_turned_rectangle_of_a_plain_tool_is_the_box_around_it(backend):
    value = {"x": 375 / 6, "y": 90 / 4, "width": 108 / 6, "height": 175 / 4, "rotation": 90}
    shape = {"id": "r", "to_name": "pic", "type": "rectangle", "value": value}
    label = shape | {"type": "labels", "value": value | {"labels": ["c"]}}
    url = "data:image/jpeg;base64," + base64.b64encode(sample.IMAGE.read_bytes()).decode()
    regions = predict(backend, call_with([shape, label], url=url))
    expected = backend.client.segment(sample.IMAGE, box=(200, 90, 375, 198)).labels == 2
    assert names(regions) == ["c"]
    np.testing.assert_array_equal(brush_masks(regions)[..., 3] > 0, [expected])


def rectangle(id_, label, x0, y0, x1, y1):
    value = {"x": x0 / 6, "y": y0 / 4, "width": (x1 - x0) / 6, "height": (y1 - y0) / 4}
    return click(id_, label, 0, 0) | {
        "type": "rectangle",
        "value": value | {"rectanglelabels": [label]},
    }


def test_rectangles_of_the_background_of_one_object_and_of_several(backend):
    task, coffee = next(_TASKS), click("a", "c", 285, 145)
    (clicked,) = predict(backend, call_with([coffee], task))
    predict(backend, call_with([rectangle("no", "Background", 300, 0, 600, 400)], task))
    boxes = [rectangle("r", "c", 200, 90, 375, 198), rectangle("slip", "c", 9, 9, 9, 9)]
    (boxed,) = predict(backend, call_with(boxes, task))
    (mask,) = brush_masks([boxed])[..., 3]
    assert (boxed["id"], mask[145, 285], mask[:, 300:].any()) == (clicked["id"], 255, False)

    corners = [rectangle("p", "c", 0, 0, 80, 80), rectangle("q", "c", 500, 300, 600, 400)]
    regions = predict(backend, call_with([*corners, coffee]))
    assert brush_masks(regions)[:, 145, 285, 3].tolist() == [0, 0, 255]
    without_the_click = predict(backend, call_with(corners))
    assert regions[:2] == without_the_click


def test_a_later_draft_has_the_last_word_on_an_earlier_prompt(backend):
    task, other = next(_TASKS), click("b", "c", 150, 250)
    predict(backend, call_with([click("a", "A & B", 285, 145)], task))
    body = call_with([other], task, draft=["a"])
    body["tasks"][0]["drafts"][0]["result"] = [moved := click("a", "A & B", 540, 40)]
    assert predict(backend, body) == predict(backend, call_with([moved, other]))


def test_without_prompts_each_task_gets_an_empty_entry(backend):
    body = call_with([])
    body |= {"tasks": body["tasks"] * 3, "params": {"context": None}}
    results = httpx.post(f"{backend.url}/predict", json=body).json()["results"]
    assert [entry["result"] for entry in results] == [[], [], []]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"value": {"x": 500, "y": 1, "keypointlabels": ["c"]}, "is_positive": False}, "outside"),
        ({"value": {"x": 5, "y": 1, "keypointlabels": ["D"]}}, "'D'"),
        ({"value": {"keypointlabels": ["c"]}}, "no x or y"),
        ({"type": "brush", "value": {"rle": [0, 0, 0, 48, 57], "brushlabels": ["c"]}}, "12 pixels"),
        ({"type": "brush", "value": {"rle": [0], "brushlabels": ["Background"]}}, "ends early"),
        ({"type": "brush", "value": {"touches": [WIDE] * 9, "brushlabels": ["c"]}}, "swept"),
        ({"to_name": "other"}, "BrushLabels"),
    ],
)
def test_a_bad_prompt_is_refused_and_spoils_no_later_call(backend, change, words):
    good = call_with([click("a", "A & B", 285, 145)], url=f"upload/1/{quote('a b.jpg')}")
    bad = copy.deepcopy(good)
    bad["params"]["context"]["result"][0] |= change | {"id": "bad"}
    assert words in httpx.post(f"{backend.url}/predict", json=bad).json()["error"]["message"]
    assert names(predict(backend, good)) == ["A & B"]


def test_a_project_with_no_brush_is_refused_at_setup(backend):
    reply = httpx.post(f"{backend.url}/setup", json={"schema": "<View/>"})
    assert (reply.status_code, "BrushLabels" in reply.text) == (400, True)
