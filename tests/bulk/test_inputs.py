"""Manifests, folders and detection sets, as people save them."""

import csv
import io
import json
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblecut.bulk.inputs import read_input
from scribblecut.bulk.items import file_stem
from scribblecut.bulk.roots import Roots
from scribblecut.errors import ForbiddenError, InvalidParameterError

CLEAN = 'id,image,scribbles,box,box_label\n007,a/é 1.jpg,a/1.png,,\nb,b.jpg,,"1,2,30,40",5\n'


def read(folder, name, text, **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_input(str(folder / name), **options)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


SAVED = {
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\nid;image;scribbles;box;box_label\n"
    "007;a/é 1.jpg;a/1.png;;\nb;b.jpg;;1,2,30,40;5,0\n",
    "tabs and corners": "ID\tImage\tScribbles\tx0\ty0\tx1\ty1\tBox Label\tnote\n"
    "007\ta\\é 1.jpg\ta\\1.png\nb\tb.jpg\t\t1\t2\t30\t40.0\t5\thi",
    "a title and empty rows": "My image list, March,,,\n,,,,\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "padding": CLEAN.replace(",image,", " , IMAGE , ").replace("b,b.jpg,,", " b , b.jpg ,, "),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_csv_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    assert read(tmp_path, "m.csv", text) == read(tmp_path, "clean.csv", CLEAN)


def test_json_lines_read_as_the_same_csv(tmp_path):
    rows = [
        {"id": "007", "image": "a/é 1.jpg", "scribbles": "a/1.png", "box": None},
        {"ID": "b", "image": str(tmp_path / "b.jpg"), "box": [1, 2, 30, 40], "box_label": 5},
    ]
    lines = read(tmp_path, "m.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))).entries
    first, second = (entry.item() for entry in read(tmp_path, "m.csv", CLEAN).entries)
    assert [entry.item() for entry in lines] == [first, second]
    assert (first.id, first.image.url) == ("007", f"{tmp_path}/a/é 1.jpg")
    assert (second.prompts.box.x1, second.prompts.box_label) == (30, 5)


OBJECTS = {
    "image": "a.jpg",
    "boxes": {"2": "1,2,30,40", "300": [5, 6, "7.5", 8]},
    "polygons": {"4": [[[1, 1], [9, 1], [9, 9]], list(range(30_000))]},
    "mask": "rough/a.png",
    "keep": True,
}


def as_csv(row, **dialect):
    cells = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
    csv.writer(text := io.StringIO(), **dialect).writerows([row, cells])
    return text.getvalue()


@pytest.mark.parametrize(("keep", "delimiter"), [("TRUE", ","), ("1.0", "\t"), ("Yes", ";")])
def test_a_row_takes_boxes_polygons_and_a_mask(tmp_path, keep, delimiter):
    dataset = read(tmp_path, "m.csv", as_csv(OBJECTS | {"keep": keep}, delimiter=delimiter))
    assert dataset == read(tmp_path, "m.jsonl", json.dumps(OBJECTS))
    prompts = dataset.entries[0].item().prompts
    assert [(entry.label, entry.box.x1) for entry in prompts.boxes] == [(2, 30), (300, 8)]
    assert [len(ring.coordinates) for ring in prompts.polygons[0].rings] == [6, 30_000]
    assert (prompts.mask.url, prompts.keep) == (f"{tmp_path}/rough/a.png", True)


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ('"boxes": [[1, 2, 3, 4]]', "give JSON by label"),
        ('"boxes": {"cat": [1, 2, 3, 4]}', "give JSON by label"),
        ('"boxes": {"2": [1, 2, 3, 4], "2": [5, 6, 7, 8]}', "label 2 is there twice"),
        ('"boxes": {"2": [1, 2, 3]}', "boxes[2] is [1, 2, 3]"),
        ('"polygons": {"2": [[1, 1], [9, 1], [9, 9]]}', "a list of rings"),
        ('"mask": 3', "mask is 3; give a path"),
        ('"mask": "a.png", "keep": "perhaps"', "keep is 'perhaps'"),
    ],
)
def test_a_rows_bad_objects_are_named(tmp_path, cell, words):
    (entry,) = read(tmp_path, "m.jsonl", f'{{"image": "a.jpg", {cell}}}').entries
    assert entry.problem.startswith("line 1: ")
    assert words in entry.problem


def test_a_bad_row_fails_alone_with_its_line(tmp_path):
    text = 'id,image,box\na,a.jpg,1,2,3,4\nb,b.jpg,"1,2,3"\n'
    text += 'c,,"1,2,3,4"\nd,d.jpg,1 2 3 4\nd,e.jpg,1 2 3 4\n'
    problems = [entry.problem for entry in read(tmp_path, "m.csv", text).entries]
    expected = [
        "line 2 has more cells",
        "line 3: box is",
        "line 4: image is",
        "",
        "an earlier item has",
    ]
    assert [
        problem[: len(start) or 1] for problem, start in zip(problems, expected, strict=True)
    ] == expected
    (grouped,) = read(tmp_path, "m.csv", "image;x0;y0;x1;y1\na;1.300;0;2E+03;9").entries
    assert "thousands or a fraction" in grouped.problem
    lines = read(tmp_path, "m.jsonl", '[1]\n{"image": "a", "strokes": [{"label": 1}]}\n{"id": "a')
    assert [entry.problem[:6] for entry in lines.entries] == ["line 1", "line 2", "line 3"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("m.csv", CLEAN.encode("cp1252"), "not UTF-8 text, from line 2"),
        ("m.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("m.csv", "a.jpg,a.png\n", "no header row"),
        ("m.csv", "image,box,Image\n", "two columns named image"),
        ("m.csv", 'image,box\n"a,\nb,\n', "line 3 is not CSV"),
        ("m.csv", "image,box\n", "holds no image"),
        ("m.json", '{"id": 1}\n{"id": 2}', r"\.jsonl"),
        ("m.json", '{"images": [], "annotations": [{"image_id": 4}]}', "image_id is 4"),
        ("m.yaml", "names: cat", "names"),
        ("m.xlsx", "", "is not a folder, a manifest"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, text, words):
    with pytest.raises(InvalidParameterError, match=words):
        read(tmp_path, name, text)


def test_a_folder_pairs_images_with_their_scribbles(tmp_path):
    touch(tmp_path, "a/1.JPG", "a/1_Scribbles.png", "b/1.jpg", "b/1.png", "b/1.scribbles.png")
    touch(tmp_path, "b/1.png.scribbles.png", "c/image.jpg", "c/scribbles.png", "c/truth.png")
    touch(tmp_path, "lone.jpg", "a/._1.JPG", "notes.md", "out/.scribblecut/ours", "out/png/a.png")
    found = {
        entry.id: entry.problem[:19]
        or entry.item().prompts.scribbles.url.removeprefix(f"{tmp_path}/")
        for entry in read_input(str(tmp_path)).entries
    }
    assert found == {
        "a/1": "a/1_Scribbles.png",
        "b/1.jpg": "b/1.scribbles.png",
        "b/1.png": "b/1.png.scribbles.png",
        "c": "c/scribbles.png",
        "lone": "it has no scribbles",
    }


def test_links_are_followed_case_is_kept_and_stray_labels_are_reported(tmp_path):
    touch(tmp_path, "far/a.txt", "far/b.jpg.txt", "set/images/a.jpg", "set/out/.scribblecut/ours")
    touch(tmp_path, *(f"set/out/{stem}{tag}.png" for stem in "Xx" for tag in ("", ".scribbles")))
    (tmp_path / "far/a.txt").write_text("0 .5 .5 .5 .5")
    (tmp_path / "set/labels").symlink_to(tmp_path / "far")
    (tmp_path / "set/images/loop").symlink_to(tmp_path / "set")
    boxed, upper, lower, stray = read_input(str(tmp_path / "set")).entries
    assert len(boxed.item().detections.boxes) == 1
    assert [e.item().prompts.scribbles.url[-15] for e in (upper, lower)] == ["X", "x"]
    assert (stray.id, "match no image" in stray.problem) == ("labels/b.jpg.txt", True)


@pytest.mark.parametrize(
    ("place", "splits"),
    [
        ("set", "train: ../train/images\nval: [../valid/images]"),
        (".", "path: set\ntrain: train/images\nval: valid/images"),
        ("other", "train: {0}/set/train/images\nval: {0}/set/valid/images"),
    ],
)
def test_a_yolo_set_is_the_splits_that_its_file_names(tmp_path, place, splits):
    touch(tmp_path, "other/images/z.jpg", "set/plots/chart.png", "set/train/labels/a.txt")
    touch(tmp_path, "set/train/images/a.jpg", "set/valid/images/b.jpg")
    dataset = read(tmp_path / place, "data.yaml", f"names: [cat]\n{splits.format(tmp_path)}")
    assert [(e.id, e.problem) for e in dataset.entries] == [
        ("train/images/a", ""),
        ("valid/images/b", ""),
    ]


def test_a_categorys_value_does_not_depend_on_which_annotations_there_are(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 0, 5]}
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": ""}]
    coco = {"images": images, "annotations": [box], "categories": [{"id": 0}, {"id": 1}]}
    first, nameless = read(tmp_path, "set.json", json.dumps(coco)).entries
    assert (first.item().detections.label_offset, first.item().detections.boxes[0].x1) == (1, 2)
    assert "no id" in nameless.problem


def test_a_yolo_set_gives_boxes_in_shares_and_its_names(tmp_path):
    touch(tmp_path, *(f"images/train/{n}.jpg" for n in "abc"), "labels/train/a.txt")
    (tmp_path / "labels/train/a.txt").write_bytes(b"\xef\xbb\xbf1 0.5 0.25 0.5 0.5\r\n\r\n")
    (tmp_path / "labels/train/b.txt").write_text("0 200 100 50 50")
    dataset = read(tmp_path, "data.yaml", "path: ../elsewhere\nnames: [yes, no]")
    assert dataset.categories == [{"id": 0, "name": "yes"}, {"id": 1, "name": "no"}]
    boxed, in_pixels, empty = dataset.entries
    (box,) = boxed.item().detections.boxes
    assert (box.category, box.x0, box.y0, box.x1, box.y1) == (1, 0.25, 0, 0.75, 0.5)
    assert "line 1" in in_pixels.problem
    assert (empty.item().HasField("detections"), len(empty.item().detections.boxes)) == (True, 0)


@settings(derandomize=True, max_examples=200)
@given(
    st.sets(
        st.lists(st.sampled_from([*"./\\%aé:\n", "..", "2E", "x" * 150]), min_size=1).map("".join)
    )
)
def test_each_id_has_a_file_of_its_own_inside_the_folder(ids):
    paths = {PurePosixPath(file_stem(id_)) for id_ in ids}
    assert len(paths) == len(ids)
    for path in paths:
        assert not path.is_absolute()
        assert all(part[0] != "." and len(part.encode()) <= 200 for part in path.parts)


def test_only_what_lies_under_a_root_is_allowed(tmp_path):
    touch(tmp_path, "root/a", "root2/a")
    (tmp_path / "root/link").symlink_to(tmp_path / "root2")
    roots = Roots(f"{tmp_path}/root, s3://bucket/in")
    for url in (f"{tmp_path}/root/a", f"file://{tmp_path}/root/new/b", "s3://bucket/in/a.jpg"):
        assert roots.check(url) == url
        with pytest.raises(ForbiddenError):
            Roots("").check(url)
    outside = [
        f"{tmp_path}/{path}"
        for path in ("root2/a", "root/../root2/a", "root/link/a", "new/../root/a")
    ]
    for url in (
        *outside,
        "root/a",
        "s3://bucket/in2",
        "s3://bucket/in/../a",
        "s3://bucket/in/a::b",
    ):
        with pytest.raises(ForbiddenError, match="STORAGE_ROOTS"):
            roots.check(url)
