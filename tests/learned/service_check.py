"""`learned` as a server's default, through every interface."""

import base64
import shutil
import time

import httpx
import numpy as np
import pytest
from PIL import Image
from scribblecut_gateway.web.cvat import mask_points
from scribblecut_gateway.web.label_studio import brush

import scribblecut
from loadtest.stack import running_stack, started
from loadtest.tools.browser import Playground, chromium
from scribblecut import Stroke, sample
from scribblecut.v1 import segmentation_pb2 as pb
from tests.released.examples import Shell, blocks, commands, lay_out_files, run_program
from tests.support.service import eventually

BOX = (200, 90, 375, 198)


@pytest.fixture(scope="module")
def stack():
    with running_stack(default_method="learned", cvat_port=0) as running:
        yield running


@pytest.fixture(scope="module")
def boxed():
    return scribblecut.segment(sample.IMAGE, box=BOX, method="learned").labels


def test_a_call_and_a_job_give_the_librarys_labels(client, boxed):
    for result in (
        client.segment(sample.IMAGE, box=BOX),
        client.wait(client.submit(sample.IMAGE, box=BOX)),
    ):
        assert result.method == "learned"
        np.testing.assert_array_equal(result.labels, boxed)
    assert client.segment(sample.IMAGE, box=BOX, method="auto").method == "auto"
    (worker,) = client.status().workers
    assert worker.learned
    assert pb.METHOD_LEARNED in worker.optional_methods


def test_encoding_starts_at_upload_and_auto_answers_meanwhile(client):
    photo = np.array(Image.open(sample.IMAGE))[::-1]
    image, options = client.upload(photo), {"method": "learned", "auto_while_encoding": True}
    with client.session(image, **options) as session:
        assert session.add(box=BOX).method == "auto"
        eventually(lambda: time.sleep(0.3) or session.add(box=BOX).method == "learned")
    result = client.segment(image, box=BOX)
    assert result.timings["image"] < result.timings["costs"]
    np.testing.assert_array_equal(
        result.labels, scribblecut.segment(photo, box=BOX, method="learned").labels
    )


def test_both_adapters_give_them_too(stack, boxed):
    text, mask = base64.b64encode(sample.IMAGE.read_bytes()).decode(), boxed == 2
    call = {"image": text, "obj_bbox": [BOX[:2], BOX[2:]]}
    assert httpx.post(stack.cvat_url, json=call, timeout=60).json()["shapes"][0][
        "points"
    ] == mask_points(mask)
    value = {"x": 200 / 6, "y": 90 / 4, "width": 175 / 6, "height": 108 / 4}
    call = {
        "tasks": [{"data": {"i": f"data:,{text}"}}],
        "label_config": """<View><Image name="i" value="$i"/>
            <BrushLabels name="b" toName="i"><Label value="A"/></BrushLabels></View>""",
        "params": {"context": {"result": [{"type": "rectangle", "to_name": "i", "value": value}]}},
    }
    (entry,) = httpx.post(f"{stack.http_url}/predict", json=call, timeout=60).json()["results"]
    assert entry["result"][0]["value"]["rle"] == brush.encode(mask)


def test_the_playground_starts_with_it(stack):
    line = [(260, 150), (320, 140)]
    with chromium() as browser:
        playground = Playground(browser.new_page(), stack.http_url)
        playground.shows("coffee.jpg")
        playground.draw(*line)
        assert "learned took" in playground.page.text_content("#status")
        labels = np.array(Image.open(playground.download()))
    expected = scribblecut.segment(
        sample.IMAGE, strokes=[Stroke(2, line, 5)], background=1, method="learned"
    )
    np.testing.assert_array_equal(labels, expected.labels)


def test_bulk_starts_workers_that_have_it(tmp_path, boxed):
    shutil.copy(sample.IMAGE, tmp_path / "a.jpg")
    (tmp_path / "list.jsonl").write_text(f'{{"id": "a", "image": "a.jpg", "box": {list(BOX)}}}')
    flags = ("-o", str(tmp_path / "out"), "--method=learned", "--workers=1")
    with started("bulk", str(tmp_path / "list.jsonl"), *flags) as process:
        assert process.wait() == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "out/png/a.png"), boxed)


def test_the_released_examples_run(stack, client, tmp_path):
    lay_out_files(tmp_path)
    (program,) = blocks("docs/learned.md", "python")
    assert run_program(program, client, stack.grpc_address)["result"].label_ids == (1, 2)
    with Shell(tmp_path, stack.grpc_address) as shell:
        for command in commands("docs/learned.md"):
            shell.run(command)
