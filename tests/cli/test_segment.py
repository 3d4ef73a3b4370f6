import json
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.cli import main
from scribblecut.cli.parameters import with_method_options
from scribblecut.core import methods
from scribblecut.core.methods.base import Method, Parameters
from tests.support.pictures import encode, square_on_ground

IMAGE, SQUARE = square_on_ground()


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `scribblecut segment` beside image.png, and return what it exits with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
    (tmp_path / "image.png").write_bytes(encode(IMAGE))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["scribblecut", "segment", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


def test_options_reach_the_solver(command, capsys):
    prompts = ["--click", "3:5,5", "--stroke", "300: 28,24; 36.5,24", "--diameter", "3"]
    solver = ["--method", "lellmann", "--max-iterations", "2"]
    assert command("image.png", "-o", "[red]out.png", *prompts, *solver) == 0
    strokes = [Stroke(3, [(5, 5)], 3), Stroke(300, [(28, 24), (36.5, 24)], 3)]
    expected = scribblecut.segment(IMAGE, strokes=strokes, method="lellmann", max_iterations=2)
    np.testing.assert_array_equal(pixels("[red]out.png"), expected.labels)
    line = capsys.readouterr().out
    assert line.startswith("[red]out.png: 64 x 48, labels 3, 300;")
    assert f"after {expected.iterations} iterations" in line


@pytest.mark.parametrize("box", ["16,8,48,40", "(16, 8, 48, 40)", "[16.5 8 47.2 40]"])
def test_a_box_as_people_type_it(command, box):
    assert command("image.png", "-o", "out.png", "--box", box, "--overlay", "seen.jpg") == 0
    expected = scribblecut.segment(IMAGE, box=(16, 8, 48, 40))
    np.testing.assert_array_equal(pixels("out.png"), expected.labels)
    assert pixels("seen.jpg").shape == IMAGE.shape


def test_boxes_a_mask_and_polygons_reach_the_solver(command, tmp_path):
    rough = np.roll(SQUARE, 2, 1) * np.uint8(7)
    (tmp_path / "rough.png").write_bytes(encode(rough))
    prompts = ["--mask=rough.png", "--box=300:0,0,12,12", "--box=50,0,64,12", "--box-label=4"]
    assert command("image.png", "-o", "out.png", *prompts, "--polygon=5:0,38,12,38,6,48") == 0
    boxes, polygons = {300: (0, 0, 12, 12), 4: (50, 0, 64, 12)}, {5: [[0, 38, 12, 38, 6, 48]]}
    expected = scribblecut.segment(IMAGE, mask=rough, boxes=boxes, polygons=polygons)
    np.testing.assert_array_equal(pixels("out.png"), expected.labels)
    assert {4, 7, 300} <= set(expected.label_ids)


def test_kept_polygons_are_exported_with_few_points_and_no_specks(command, tmp_path):
    rings = ["--polygon=2:5,5,40,9,30,40", "--polygon=2:50,5,52,5,52,7,50,7", "--keep"]
    detail = ["--format=coco-polygons", "--max-points=3", "--min-area=5"]
    assert command("image.png", "-o", "out.json", *rings, *detail) == 0
    (found,) = json.loads((tmp_path / "out.json").read_text())["annotations"]
    assert [len(ring) for ring in found["segmentation"]] == [6]
    np.testing.assert_allclose(found["bbox"], [5, 5, 35, 35], atol=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("image.png -o out.png", "no prompt"),
        ("lost.png -o out.png --click 1:2,3", "'lost.png': No such file"),
        ("image.png -o ./image.png --click 1:2,3", "would overwrite"),
        ("image.png -o out.png --overlay out.png --click 1:2,3", "would overwrite"),
        ("image.png -o out.jpg --click 1:2,3", "ends in .png"),
        ("image.png -o image.png/out.png --click 1:2,3", "cannot write"),
        ("image.png -o out.png --click 1:2,3 --server http://localhost", "host:port"),
        ("image.png -o out.png --box 1,2,3", "x0,y0,x1,y1"),
        ("image.png -o out.png --box cat:1,2,3,4", "a label's id before the colon"),
        ("image.png -o out.png --box 1,2,3,4 --box 5,6,7,8", "two boxes have label 2"),
        ("image.png -o out.png --box 1,2,3,4 --keep", "keep is for a mask or polygons"),
        ("image.png -o out.png --box 1,2,3,4 --max-points 2", "max_points is 2"),
        ("image.png -o out.png --polygon 2:1,1,9,9", "three or more points"),
        ("image.png -o out.png --polygon 1,1,9,1,9,9", "a colon"),
        ("image.png -o out.png --mask lost.png", "'lost.png': No such file"),
        ("image.png -o out.png --mask out.png", "would overwrite"),
        ("image.png -o out.png --click 2,3", "a colon"),
        ("image.png -o out.png --click 1:2,3 --boundary-weight -1", "boundary_weight is -1"),
        ("image.png -o out.png --click 1:2,3 --method magic", "choose from"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(command, tmp_path, arguments, cause):
    message = command(*arguments.split())
    assert message.startswith("error: ")
    assert cause in message
    assert "\n" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["image.png"]


def test_a_server_writes_the_same_file(command, stack, tmp_path):
    inputs = (sample.IMAGE, sample.STROKES)
    assert command(*inputs, "-o", "here.png") == 0
    assert command(*inputs, "-o", "there.png", "--server", stack.grpc_address) == 0
    assert (tmp_path / "here.png").read_bytes() == (tmp_path / "there.png").read_bytes()


def test_a_new_method_brings_its_options(monkeypatch):
    @dataclass(frozen=True)
    class Novel(Parameters):
        side_count: int = field(default=4, metadata={"low": 4, "high": 8, "meaning": "Sides."})

    novel = Method(parameters=Novel, solver="novel", runs_on_gpu=False, bytes_per_pixel=1)
    monkeypatch.setitem(methods.METHODS, "novel", novel)
    given = {}
    app = typer.Typer()
    app.command()(with_method_options(lambda **parameters: given.update(parameters)))
    assert CliRunner().invoke(app, ["--side-count", "8"]).exit_code == 0
    assert (given["side_count"], given["smoothness"]) == (8, None)


def test_the_process_takes_a_piped_image(tmp_path):
    output, overlay = tmp_path / "out.png", tmp_path / "overlay.png"
    arguments = ["segment", "/dev/stdin", sample.STROKES, "-o", output, "--overlay", overlay]
    subprocess.run(
        [sys.executable, "-m", "scribblecut", *arguments],
        input=sample.IMAGE.read_bytes(),
        check=True,
    )
    assert np.unique(pixels(output)).tolist() == [1, 2, 3, 4]
    assert pixels(overlay).shape == (400, 600, 3)


def test_confidence_and_soft_labels_go_to_their_files(tmp_path):
    files = {name: tmp_path / name for name in ("labels.png", "sure.png", "shares.npy")}
    command = [sys.executable, "-m", "scribblecut", "segment", sample.IMAGE, sample.STROKES]
    command += ["--method", "chambolle", "--no-space-varying", "-o", files["labels.png"]]
    command += ["--confidence", files["sure.png"], "--soft-labels", files["shares.npy"]]
    subprocess.run(command, check=True)
    options = {"space_varying": False, "confidence": True, "soft_labels": True}
    expected = scribblecut.segment(sample.IMAGE, sample.STROKES, method="chambolle", **options)
    np.testing.assert_array_equal(np.load(files["shares.npy"]), expected.soft_labels)
    np.testing.assert_allclose(Image.open(files["sure.png"]), 255 * expected.confidence, atol=0.51)
