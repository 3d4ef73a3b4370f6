"""Many objects through gRPC: changes, exports and batches, against the library."""

import io
import json
import random

import numpy as np
import pytest
from PIL import Image
from redis import Redis

import scribblecut
from scribblecut import Stroke, errors, wire
from scribblecut.core.prompts import Prompts
from scribblecut.formats.requests import load_prompts
from scribblecut.v1 import batches_pb2
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.pictures import encode
from tests.support.service import eventually, outcome, random_edits, shown, squares

IMAGE, TRUTH, BOXES = squares()
UNDO = {"undo": {}}
BOTH_MODES = pytest.mark.parametrize("changes_only", [False, True], ids=["whole", "changes"])


def add(prompts=None, **fields):
    message = pb.Prompts()
    wire.write_prompts(message, prompts or load_prompts(**fields))
    return {"add": message}


def box(label):
    return add(boxes={label: BOXES[label]})


class Follower:
    """Follows a session as the contract says, with none of the client's code."""

    def __init__(self, stream):
        self.stream, self.labels, self.objects = stream, None, {}
        self._follow(stream.opening)

    def edit(self, *edits):
        self.stream.send(*edits)
        return self.hear()

    def hear(self):
        self._follow(reply := next(self.stream.call))
        return reply

    def _follow(self, reply):
        assert not reply.HasField("error"), reply.error
        if reply.result.HasField("labels"):
            self.labels = self._array(reply.result.labels)
            self.objects = {found.label: found for found in reply.result.objects}
        for change in reply.result.changes:
            at = change.box
            self.labels[at.y0 : at.y1, at.x0 : at.x1] = self._array(change.labels)
            self.objects |= {found.label: found for found in change.objects}
            for label in change.removed:
                del self.objects[label]

    def _array(self, raster):
        values = np.frombuffer(raster.samples, {1: "u1", 2: "<u2"}[raster.sample_type])
        values = np.repeat(values, raster.run_lengths or 1).astype(np.uint16)
        return values.reshape(raster.height, raster.width)

    def assert_shows(self, result):
        np.testing.assert_array_equal(self.labels, result.labels)
        assert {
            id_: ((o.box.x0, o.box.y0, o.box.x1, o.box.y1), o.area_pixels, o.certainty)
            for id_, o in self.objects.items()
        } == {id_: (o.box, o.area, o.certainty or 0) for id_, o in result.objects.items()}


@pytest.fixture
def follow(connect):
    def started(image=IMAGE, changes_only=True, **settings):
        start = {"image": {"encoded": encode(image)}, "changes_only": changes_only, **settings}
        return Follower(connect(start=start))

    return started


@pytest.mark.parametrize(
    "options", [{}, {"background": 1}, {"method": "mean-shift"}], ids=["auto", "named", "paper"]
)
def test_any_run_of_objects_edits_gives_what_it_gives_in_process(client, options):
    local = scribblecut.Session(IMAGE, device="cpu", **options)
    with client.session(IMAGE, **options) as remote:
        for name, arguments in random_edits(random.Random(len(options)), 60):
            ours, theirs = (outcome(getattr(s, name), **arguments) for s in (remote, local))
            np.testing.assert_equal(ours, theirs)


def test_an_edit_stores_and_sends_as_little_among_2000_objects_of_a_large_image(stack, follow):
    def costs(columns, rows):
        image, truth, boxes = squares(columns, rows)
        session = follow(image)
        session.edit(add(mask=np.where(truth == 2, 1, truth), keep=True))
        (steps,) = redis.keys(f"scribblecut:steps:*{session.stream.opening.session_id}")
        sizes, spot = [], Stroke(1, [(14, 14)], 3)
        for edit in (add(boxes={2: boxes[2]}), add(strokes=[spot]), add(Prompts(remove=(3,)))):
            sizes += [session.edit(edit).ByteSize(), len(redis.lindex(steps, -1))]
        assert len(session.objects) == len(boxes) - 1
        sizes += [session.edit(UNDO).ByteSize() for _ in range(3)]
        np.testing.assert_array_equal(session.labels, np.where(truth == 2, 1, truth))
        return np.array(sizes)

    with Redis.from_url(stack.redis_url) as redis:
        few, many = costs(4, 3), costs(50, 40)
    assert (many < 1.2 * few + 100).all()
    assert many.max() < 2000


def test_the_first_answer_is_a_change_too(follow):
    reply = follow(squares(50, 40)[0]).edit(box(2))
    assert (reply.result.labels.run_lengths, len(reply.result.changes)) == ([2400 * 1920], 1)
    assert reply.ByteSize() < 1000


def test_the_2001st_object_is_refused_by_name_and_the_session_goes_on(client):
    image, truth, boxes = squares(50, 40)
    with client.session(image) as session:
        assert len(session.add(mask=truth, keep=True).objects) == 2000
        with pytest.raises(errors.LimitExceededError, match=r"2,001.*2,000"):
            session.add(boxes={5000: boxes[2]})
        session.remove(2)
        result = session.add(boxes={5000: boxes[2]})
    assert (result.labels.dtype, result.labels[24, 24]) == (np.uint16, 5000)
    np.testing.assert_array_equal(result.labels[truth > 2], truth[truth > 2])


@BOTH_MODES
def test_undo_redo_and_resume_show_each_answer_again(follow, connect, changes_only):
    session, local = follow(changes_only=changes_only), scribblecut.Session(IMAGE, device="cpu")
    edits = [box(2), add(boxes={300: BOXES[3]}), add(Prompts(remove=(2,))), box(5)]
    answers = [local.add(boxes={2: BOXES[2]}), local.add(boxes={300: BOXES[3]}), local.remove(2)]
    answers.append(local.add(boxes={5: BOXES[5]}))
    for _ in range(2):
        for edit, answer in zip(edits, answers, strict=True):
            session.edit(edit)
            session.assert_shows(answer)
        for answer in answers[-2::-1]:
            assert session.edit(UNDO).result.HasField("labels") != changes_only
            session.assert_shows(answer)
            session = Follower(connect(resume=session.stream.opening.session_id))
            session.assert_shows(answer)
        assert not session.edit(UNDO).HasField("result")


@BOTH_MODES
def test_merged_edits_give_what_they_give_one_by_one(follow, request, changes_only):
    session, local = follow(changes_only=changes_only), scribblecut.Session(IMAGE, device="cpu")
    for label in (2, 3, 4):
        session.edit(box(label))
    release_at = request.getfixturevalue("held_up")
    session.stream.send(UNDO, UNDO, box(5), add(Prompts(remove=(2,))), box(6), box(7), UNDO)
    release_at(10)
    while session.hear().last_edit < 10:  # An undo needs no worker, so it may not wait.
        pass
    local.add(boxes={2: BOXES[2]})
    local.add(boxes={5: BOXES[5]})
    local.remove(2)
    session.assert_shows(local.add(boxes={6: BOXES[6]}))
    for _ in range(3):
        session.edit(UNDO)
        session.assert_shows(local.undo())


@BOTH_MODES
def test_an_edit_and_an_undo_have_the_librarys_files(follow, changes_only):
    ragged = TRUTH.copy()
    ragged[2, 2], ragged[20, 20], ragged[12:36:2, 12] = 2, 1, 1
    formats = ["coco-polygons", "png", "overlay"]
    exports = {"formats": formats, "max_points": 6, "min_area_pixels": 4}
    session = follow(changes_only=changes_only, exports=exports)
    local = scribblecut.Session(IMAGE, device="cpu")
    for edit, result in (
        (add(mask=ragged, keep=True), local.add(mask=ragged, keep=True)),
        (add(Prompts(remove=(3,))), local.remove(3)),
        (UNDO, local.undo()),
    ):
        files = {file.format: file.data for file in session.edit(edit).result.files}
        session.assert_shows(result)
        options = {"image": IMAGE, "max_points": 6, "min_area": 4}
        assert files == {name: scribblecut.export(result, name, **options) for name in formats}
    (outline,) = json.loads(files["coco-polygons"])["annotations"][0]["segmentation"]
    assert len(outline) <= 2 * 6
    assert not session.edit(box(2) | {"exports": {}}).result.files
    session.edit(UNDO)
    assert not session.edit(UNDO).HasField("result")


@pytest.mark.parametrize("formats", [["geojson", "coco", "yolo"], ["png", "coco-polygons"]])
def test_files_may_have_only_some_objects(follow, formats):
    exports = {"formats": formats, "only_labels": [7, 3, 99], "min_area_pixels": 4}
    reply = follow().edit(add(mask=TRUTH, keep=True) | {"exports": exports})
    chosen = np.where(np.isin(TRUTH, [3, 7]), TRUTH, 1).astype(np.uint8)
    expected = [scribblecut.export(chosen, name, background=1) for name in formats]
    assert [file.data for file in reply.result.files] == expected


def test_bad_exports_fail_their_edit_alone(follow):
    stream = follow().stream
    stream.send(box(2) | {"exports": {"formats": ["gif"]}}, box(3))
    assert "gif" in next(stream.call).error.message
    assert [found.label for found in next(stream.call).result.changes[0].objects] == [3]


def test_a_sessions_exports_count_as_stored(stack, follow):
    names = [{"label": label, "name": "n" * 1000} for label in range(300)]
    session = follow(exports={"formats": ["coco"], "label_names": names})
    with Redis.from_url(stack.redis_url) as redis:
        (key,) = redis.keys(f"scribblecut:session:*{session.stream.opening.session_id}")
        assert int(redis.hget(key, "bytes")) > 300_000


def test_a_job_has_more_than_255_objects(client):
    image, truth, _ = squares(20, 15)
    result = client.wait(client.submit(image, mask=truth, keep=True))
    np.testing.assert_array_equal(result.labels, truth, strict=True)
    np.testing.assert_equal(shown(result), shown(scribblecut.segment(image, mask=truth, keep=True)))


def test_a_batch_takes_boxes_masks_and_polygons(client):
    prompts = {
        "boxes": {"boxes": BOXES},
        "mask": {"mask": encode(np.roll(TRUTH, 2))},
        "polygons": {"polygons": {300: [[(10, 10), (38, 10), (38, 38), (10, 38)]]}, "keep": True},
    }
    items = [
        batches_pb2.BatchItem(id=name, image={"encoded": encode(IMAGE)}, prompts=add(**own)["add"])
        for name, own in prompts.items()
    ]
    exports = {"formats": ["png", "geojson"], "max_points": 3}
    with pytest.raises(errors.InvalidParameterError, match="only_labels"):
        client.batches.create(batches_pb2.BatchSettings(exports=exports | {"only_labels": [2]}))
    batch = client.batches.create(batches_pb2.BatchSettings(exports=exports))
    client.batches.feed(batch.id, items, 0, seal=True)
    eventually(lambda: len(client.batches.collect(batch.id, 0)[1]) == len(items))
    for ended in client.batches.collect(batch.id, 0)[1]:
        result = scribblecut.segment(IMAGE, device="cpu", **prompts[ended.item_id])
        np.testing.assert_array_equal(Image.open(io.BytesIO(ended.files[0].data)), result.labels)
        assert ended.files[1].data == scribblecut.export(result, "geojson", max_points=3)
    client.batches.delete(batch.id)
