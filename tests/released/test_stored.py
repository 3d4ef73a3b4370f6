"""What a release stored opens whole. `record.py` made each `format-N` folder."""

import csv
import io
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from PIL import Image
from redis import Redis

import scribblecut
from loadtest.stack import started
from scribblecut import errors, wire
from scribblecut.serve.private_redis import private_redis
from scribblecut.serve.supervisor import READY
from scribblecut.serve.temporary import read_addresses
from scribblecut.v1 import batches_pb2
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from tests.released.scene import GREEN, GROUND, KEY, RED, RED_BOX, SCRIBBLES, TRUTH, YELLOW
from tests.support.service import eventually

FORMATS = [Path(__file__).with_name("format-1")]
BOXED = np.where(TRUTH == RED, 2, 1)


def put_off_expiry(data_dir):
    """Records and jobs last for a day at most, and the fixture is older. Nothing else changes."""
    tomorrow = round(1000 * (time.time() + 24 * 3600))
    with private_redis(data_dir) as server, Redis.from_url(server.url) as redis:
        eventually(server.answers)
        records = redis.zrange("scribblecut:expiry", 0, -1)
        redis.zadd("scribblecut:expiry", dict.fromkeys(records, tomorrow))
        for job in redis.keys("scribblecut:job:*"):
            if redis.hget(job, "class") == b"jobs":
                redis.hset(job, "deadline", tomorrow)


@pytest.fixture(scope="module", params=FORMATS, ids=lambda folder: folder.name)
def old(request, tmp_path_factory):
    """Today's service on a copy of the stored data folder."""
    data_dir = tmp_path_factory.mktemp("old") / "data"
    shutil.copytree(request.param / "data", data_dir)
    put_off_expiry(data_dir)
    flags = ("--grpc-port=0", "--http-port=0", "--cpu-workers=1", f"--data-dir={data_dir}")
    with started("serve", *flags, api_keys=KEY, warm_up=False) as process:
        address = read_addresses(process, READY)[0]
        with scribblecut.Client(address, api_key=KEY, timeout=120) as client:
            yield SimpleNamespace(
                **json.loads((request.param / "ids.json").read_text()),
                labels=dict(np.load(request.param / "labels.npz")),
                image=request.param / "bulk/image.png",
                address=address,
                client=client,
            )


def resume(old, session, *edits):
    """The reply to resuming, and to each edit. Each has a stream, so that none is merged."""
    replies = []
    with grpc.insecure_channel(old.address, [("grpc.enable_http_proxy", 0)]) as channel:
        for edit in ([], *([pb.EditRequest(**edit)] for edit in edits)):
            *_, reply = SegmentationServiceStub(channel).Edit(
                iter([pb.EditRequest(resume=session), *edit]),
                metadata=[("authorization", f"Bearer {KEY}")],
                timeout=120,
            )
            assert not reply.HasField("error")
            replies.append(reply)
    return replies


def labels_in(reply):
    return wire.decode_result(reply.result).labels


def test_a_finished_job_has_its_result_and_its_idempotency_key(old):
    result = old.client.wait(old.finished)
    np.testing.assert_array_equal(result.labels, old.labels["finished"], strict=True)
    assert (result.label_ids, result.background, result.method) == ((1, 2), 1, "auto")
    assert {id_: found.area for id_, found in result.objects.items()} == {2: 900}
    image = old.client.upload(old.image)  # The very bytes: each Pillow compresses its own way.
    assert old.client.submit(image, box=RED_BOX, idempotency_key="task-17") == old.finished


def test_a_failed_job_has_its_error(old):
    with pytest.raises(errors.InvalidPromptError, match="mark no pixel"):
        old.client.wait(old.failed)


def test_waiting_jobs_run(old):
    np.testing.assert_array_equal(old.client.wait(old.waiting).labels, TRUTH)
    by_handle = old.client.wait(old.waiting_by_handle)
    np.testing.assert_array_equal(by_handle.labels, BOXED)
    assert by_handle.method == "alpha-expansion"


def test_an_upload_keeps_its_handle(old):
    image = old.client.upload(SCRIBBLES)  # If the handle had gone, this would be sent again.
    image.handle = old.handle
    np.testing.assert_array_equal(old.client.segment(image, box=RED_BOX).labels, BOXED)
    assert image.handle == old.handle


def test_a_session_has_every_step_and_goes_on(old):
    line = {"label": 9, "points": [{"x": 158, "y": 50}, {"x": 172, "y": 50}]}
    add, undo = {"add": {"strokes": [line]}}, {"undo": {}}
    opened, added, *undone, empty = resume(old, old.session, add, *[undo] * 4)
    assert opened.last_edit == 3
    assert list(added.result.label_ids) == [GROUND, RED, YELLOW, 9]
    np.testing.assert_array_equal(labels_in(added), np.where(TRUTH == GREEN, 9, TRUTH))
    for reply, step in zip([opened, *undone], (2, 2, 1, 0), strict=True):
        np.testing.assert_array_equal(labels_in(reply), old.labels[f"step-{step}"], strict=True)
    assert not empty.HasField("result")


def test_an_edit_that_was_waiting_takes_effect(old):
    def idle():
        now = old.client.status()
        return not any([*(queue.waiting for queue in now.queues), *(w.busy for w in now.workers)])

    eventually(idle, 120)  # Resuming would drop an edit that still waits.
    (opened,) = resume(old, old.interrupted)
    assert opened.last_edit == 2
    np.testing.assert_array_equal(labels_in(opened), np.where(TRUTH == RED, 5, 1))


def test_an_unfinished_batch_has_its_outcomes_and_is_finished(old):
    batches = old.client.batches
    assert [(b.id, b.name, b.fed) for b in batches.list()] == [(old.batch, "unfinished", 5)]
    batches.feed(old.batch, [], 5, seal=True)
    eventually(lambda: batches.list()[0].state == batches_pb2.BATCH_STATE_FINISHED, 120)
    outcomes = batches.collect(old.batch, 0)[1]
    assert sorted(outcome.item_id for outcome in outcomes) == list("abcde")
    for outcome in outcomes:
        np.testing.assert_array_equal(Image.open(io.BytesIO(outcome.files[0].data)), TRUTH)


@pytest.mark.parametrize("stored", FORMATS, ids=lambda folder: folder.name)
def test_bulk_finds_its_items_done_and_changes_no_file_but_the_reports(stored, tmp_path):
    def files(folder):
        paths = (path for path in folder.rglob("*") if path.is_file())
        kept = (path for path in paths if path.name not in ("report.csv", "review.html"))
        return {path.relative_to(folder): path.read_bytes() for path in kept}

    folder = shutil.copytree(stored / "bulk", tmp_path / "bulk")
    formats = json.loads((folder / "masks/run.json").read_text())["formats"]
    command = [sys.executable, "-m", "scribblecut", "bulk", "list.jsonl", "-o", "masks"]
    subprocess.run([*command, *(f"--format={name}" for name in formats)], cwd=folder, check=True)
    with (folder / "masks/report.csv").open(encoding="utf-8-sig") as report:
        statuses = {row["id"]: row["status"] for row in csv.DictReader(report)}
    assert statuses == dict.fromkeys(("scribbles", "a/box", "click"), "skipped")
    assert files(folder) == files(stored / "bulk")
