"""`scribblecut bulk`, from files to files."""

import json
import signal
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote

import grpc
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import scribblecut
from loadtest.stack import running_stack
from scribblecut import sample
from scribblecut.v1 import batches_pb2 as pb
from tests.bulk.support import HALVES, IMAGE, SCRIBBLES, bulk, bulk_command, report, save
from tests.support.pictures import square_on_ground
from tests.support.service import eventually

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
ODD = '=1+1<script>"#?é'


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A service whose workers may use the tests' folders."""
    with running_stack(storage_roots=tmp_path_factory.getbasetemp()) as stack:
        yield stack


@pytest.fixture(params=["uploaded", "shared"])
def server(request, shared):
    return [f"--server={shared.grpc_address}", *["--shared-storage"] * (request.param == "shared")]


def manifest(folder, ids, **extras):
    save(folder / "image.png", IMAGE)
    save(folder / "marks.png", SCRIBBLES)
    rows = (
        {"id": id_, "image": "image.png", "scribbles": "marks.png"} | extras.get(id_, {})
        for id_ in ids
    )
    (folder / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "m.jsonl"


def mask(folder, stem):
    return np.asarray(Image.open(folder / f"png/{stem}.png"))


def test_items_keep_their_ids_a_bad_one_fails_alone_and_names_stay_text(tmp_path, server):
    ids, out = ["a/1.jpg", "b/1.jpg", "../../up", ODD, "bad", "gone"], tmp_path / "deep/out"
    source = manifest(tmp_path, ids, bad={"image": "m.jsonl"}, gone={"scribbles": "no.png"})
    formats = ["--format=png", "--format=coco", "--boundary-weight=2"]
    assert bulk(source, "-o", out, *formats, *server) == (3, "4 done, 0 skipped, 2 failed")
    np.testing.assert_array_equal([mask(out, stem) for stem in ids[:2]], [HALVES] * 2)
    assert len(list((out / "png").rglob("*.png"))) == len(list(tmp_path.rglob("*.png"))) - 2 == 4

    rows = report(out)
    assert [row["id"] for row in rows] == [*ids[:3], f"'{ODD}", *ids[4:]]
    assert ("known format" in rows[4]["error"], "no such file" in rows[5]["error"]) == (True, True)
    coco = COCO(out / "coco.json")
    assert [image["item_id"] for image in coco.imgs.values()] == ids[:4]
    assert len(coco.anns) == 8
    for annotation in coco.anns.values():
        np.testing.assert_array_equal(
            coco.annToMask(annotation), annotation["category_id"] == HALVES
        )
    run = json.loads((out / "run.json").read_text())
    assert (run["parameters"]["boundary_weight"], bool(run["scribblecut"])) == (2, True)

    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda *tag: tags.append(tag), texts.append
    page.feed((out / "review.html").read_text())
    assert ODD in texts
    assert "script" not in dict(tags)
    pictures = [unquote(dict(attributes)["src"]) for tag, attributes in tags if tag == "img"]
    assert [Image.open(out / picture).size for picture in pictures] == [(64, 48)] * 4


def test_a_second_run_redoes_only_what_changed_or_went_missing(tmp_path, server):
    source, out = (
        manifest(tmp_path, "abcd", b={"scribbles": "b.png"}, d={"scribbles": "d.png"}),
        tmp_path / "out",
    )
    for name in "bd":
        save(tmp_path / f"{name}.png", SCRIBBLES)
    assert bulk(source, "-o", out, *server) == (0, "4 done, 0 skipped, 0 failed")
    save(tmp_path / "b.png", SCRIBBLES * 2)
    save(tmp_path / "d.png", SCRIBBLES * 0)
    (out / "png/c.png").unlink()
    assert bulk(source, "-o", out, *server) == (3, "2 done, 1 skipped, 1 failed")
    np.testing.assert_array_equal(mask(out, "b"), 2 * HALVES)
    assert sorted(path.stem for path in (out / "png").iterdir()) == [*"abc"]
    (tmp_path / "b.png").unlink()
    assert bulk(source, "-o", out, *server, "--method=lellmann")[1] == "2 done, 0 skipped, 2 failed"
    assert sorted(path.stem for path in (out / "png").iterdir()) == [*"ac"]


def test_objects_in_a_manifest_give_the_librarys_files_and_a_change_redoes_them(tmp_path, server):
    image, square = square_on_ground()
    rough, source, out = np.roll(square, 2, 1), tmp_path / "m.jsonl", tmp_path / "out"
    save(tmp_path / "image.png", image)
    items = {
        "boxes": {"boxes": {2: [16, 8, 48, 40], 300: [0, 0, 9, 9]}},
        "polygons": {"polygons": {3: [[[18, 10], [46, 10], [46, 38], [18, 38]]]}},
        "mask": {"mask": "rough.png"},
        "kept": {"mask": "rough.png", "keep": True},
    }

    def run(**detail):
        save(tmp_path / "rough.png", rough)
        rows = ({"id": id_, "image": "image.png"} | prompts for id_, prompts in items.items())
        source.write_text("\n".join(map(json.dumps, rows)))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in detail.items()]
        tally = bulk(source, "-o", out, "--format=yolo", *flags, *server)[1]
        for id_, prompts in items.items():
            given = prompts | {"mask": rough if "mask" in prompts else None}
            expected = scribblecut.export(scribblecut.segment(image, **given), "yolo", **detail)
            assert (out / f"yolo/{id_}.txt").read_bytes() == expected
        return tally

    assert run() == "4 done, 0 skipped, 0 failed"
    items["boxes"]["boxes"][300][2], items["kept"]["keep"] = 12, False
    assert run() == "2 done, 2 skipped, 0 failed"
    rough[0, 0], items["polygons"]["polygons"][3][0][0][0] = True, 17
    assert run() == "3 done, 1 skipped, 0 failed"
    assert run(max_points=3) == run(max_points=3, min_area=9) == "4 done, 0 skipped, 0 failed"


def test_the_least_certain_come_first(tmp_path, shared):
    save(tmp_path / "noise.png", np.random.default_rng(0).integers(0, 256, IMAGE.shape, np.uint8))
    source = manifest(tmp_path, ["clear", "vague"], vague={"image": "noise.png"})
    bulk(source, "-o", tmp_path / "out", f"--server={shared.grpc_address}")
    page = (tmp_path / "out/review.html").read_text()
    assert page.index("vague") < page.index("clear")


def test_a_coco_sets_boxes_become_masks_with_its_own_ids(tmp_path, shared):
    image, square = square_on_ground()
    save(tmp_path / "images/a/1.png", np.hstack([image, image]))
    boxes = [
        {"id": 70 + n, "image_id": 9, "category_id": 5, "bbox": [16.5 + 64 * n, 8, 31, 32]}
        for n in range(2)
    ]
    sizes = {"file_name": "a/1.png", "width": 128, "height": 48}
    images = [
        sizes | {"id": 9},
        sizes | {"id": 4, "file_name": "a/./1.png", "width": 48, "height": 128},
    ]
    categories = [{"id": 5, "name": "square"}, {"id": 6, "name": "unused"}]
    (tmp_path / "set.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )
    out, formats = (
        tmp_path / "out",
        [f"--format={name}" for name in ("png", "coco-polygons", "yolo")],
    )
    where = [f"--images={tmp_path}/images", f"--server={shared.grpc_address}"]
    assert bulk(tmp_path / "set.json", "-o", out, *formats, *where)[0] == 3
    assert "EXIF" in report(out)[1]["error"]
    coco = COCO(out / "coco-polygons.json")
    assert (list(coco.imgs), list(coco.anns), list(coco.cats.values())) == (
        [9],
        [70, 71],
        categories,
    )
    np.testing.assert_array_equal(coco.annToMask(coco.anns[71]), np.hstack([square * 0, square]))
    np.testing.assert_array_equal(mask(out, "a/1"), 5 * np.hstack([square, square]))
    assert [line[0] for line in (out / "yolo/a/1.txt").read_text().splitlines()] == ["5", "5"]


def test_a_detached_batch_goes_on_and_can_be_watched(tmp_path, shared):
    source, server = manifest(tmp_path, map(str, range(20))), f"--server={shared.grpc_address}"
    assert bulk(source, "-o", tmp_path / "out", server, "--shared-storage", "--detach")[0] == 0
    with scribblecut.Client(shared.grpc_address) as client:
        (batch,) = client.batches.list()
        stub = client._calls._connection.stub
        *_, last = stub.WatchBatch(pb.WatchBatchRequest(batch_id=batch.id), timeout=60)
        assert (last.batch.state, last.batch.ended) == (pb.BATCH_STATE_FINISHED, 20)
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            next(stub.WatchBatch(pb.WatchBatchRequest(batch_id="other")))
    assert bulk(source, "-o", tmp_path / "out", server) == (0, "0 done, 20 skipped, 0 failed")


def test_workers_touch_no_storage_that_the_operator_has_not_allowed(tmp_path, stack, shared):
    source = manifest(tmp_path, "ab", b={"image": str(sample.IMAGE)})
    status, words = bulk(
        source, "-o", tmp_path / "o", f"--server={stack.grpc_address}", "--shared-storage"
    )
    assert (status, "STORAGE_ROOTS" in words) == (1, True)
    assert (
        bulk(source, "-o", tmp_path / "o", f"--server={shared.grpc_address}", "--shared-storage")[0]
        == 3
    )
    assert ["STORAGE_ROOTS" in row["error"] for row in report(tmp_path / "o")] == [False, True]


def test_files_that_no_run_wrote_are_not_overwritten(tmp_path):
    source = manifest(tmp_path, "a")
    (tmp_path / "coco.json").write_text("mine")
    status, words = bulk(source, "-o", tmp_path, "--format=coco")
    assert (status, "there already" in words, (tmp_path / "coco.json").read_text()) == (
        1,
        True,
        "mine",
    )


def test_no_run_harms_its_input_or_an_earlier_output_that_it_cannot_replace(tmp_path, shared):
    source, server = manifest(tmp_path, "a"), f"--server={shared.grpc_address}"
    assert bulk(source, "-o", tmp_path, "--format=coco", "--format=png", server)[0] == 0
    before = (tmp_path / "coco.json").read_bytes()
    for inputs in ([tmp_path / "coco.json"], [tmp_path / "png"], [source, "--device=gpu"]):
        assert bulk(*inputs, "-o", tmp_path, "--format=coco", server)[0] == 1
    assert (tmp_path / "coco.json").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_with_no_server_an_interrupted_run_is_completed_by_the_next(tmp_path, number):
    out = tmp_path / "out"
    arguments = (manifest(tmp_path, map(str, range(40))), "-o", out, "--workers=1")
    with subprocess.Popen(bulk_command(*arguments), stderr=subprocess.PIPE) as first:
        eventually(lambda: len(list(out.glob(".scribblecut/records/*"))) > 2, seconds=200)
        first.send_signal(number)
        assert b"Traceback" not in first.communicate()[1]  # Its service has ended too.
    assert first.returncode == (130 if number == signal.SIGINT else -number)
    assert bulk(*arguments)[0] == 0
    assert {row["status"] for row in report(out)} == {"done", "skipped"}
    np.testing.assert_array_equal([mask(out, n) for n in range(40)], [HALVES] * 40)
    assert not (out / ".scribblecut/partial").exists()
