"""The method `learned`, with its real models: `make test-learned`."""

import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from PIL import Image

import scribblecut
from scribblecut import Stroke, errors, sample
from scribblecut.engine.cache import CACHE
from scribblecut.engine.evidence.learned import embedding, runtime, sources

PHOTO = np.array(Image.open(sample.IMAGE))
MARKS = np.array(Image.open(sample.STROKES))
BOX = (72, 88, 308, 252)  # around the ellipse
ON_GROUND, ON_ELLIPSE = Stroke(1, [(60, 340), (300, 340)]), Stroke(2, [(130, 170), (250, 170)])


def shapes():
    """A striped ellipse (2) and a diamond (3) on noisy green (1), and the truth."""
    y, x = np.indices((400, 600))
    truth = np.ones(y.shape, np.uint8)
    truth[((x - 190) / 110) ** 2 + ((y - 170) / 75) ** 2 < 1] = 2
    truth[abs(x - 450) + abs(y - 250) < 95] = 3
    colours = np.array([(0, 0, 0), (70, 130, 60), (225, 120, 40), (60, 80, 200)])[truth]
    colours[(truth == 2) & (x // 22 % 2 == 0)] = (245, 230, 210)
    noise = np.random.default_rng(0).normal(0, 6, colours.shape)
    return np.uint8((colours + noise).clip(0, 255)), truth


SHAPES, TRUTH = shapes()


def segment(image, *prompts, **options):
    return scribblecut.segment(image, *prompts, method="learned", **options)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": BOX},
        {"strokes": [ON_ELLIPSE, ON_GROUND], "background": 1},
        {"strokes": [Stroke(2, [(190, 170)])]},  # on one stripe, so colour alone would not do
    ],
    ids=["box", "two strokes", "one click"],
)
def test_the_least_prompts_find_the_whole_object_and_no_other(prompts):
    result = segment(SHAPES, **prompts, confidence=True)
    assert overlap(result.labels == 2, TRUTH == 2) > 0.995
    assert (result.method, result.confidence.shape) == ("learned", TRUTH.shape)


@pytest.mark.parametrize("ids", [(1, 2, 3), (900, 40, 7)])
def test_each_label_gets_its_object_whatever_its_id(ids):
    paths = (ON_GROUND.points, ON_ELLIPSE.points, [(420, 250), (480, 250)])
    labels = segment(SHAPES, strokes=map(Stroke, ids, paths, strict=True)).labels
    for number, label in enumerate(ids, 1):
        assert overlap(labels == label, number == TRUTH) > 0.995


def test_on_a_photograph_marks_hold_ids_do_not_matter_and_a_cold_answer_repeats():
    labels = segment(PHOTO, MARKS).labels
    np.testing.assert_array_equal(labels[MARKS > 0], MARKS[MARKS > 0])
    CACHE.clear()
    ids = np.array([0, 900, 40, 7, 3])
    np.testing.assert_array_equal(segment(PHOTO, MARKS).labels, labels)
    assert (segment(PHOTO, ids[MARKS]).labels == ids[labels]).mean() > 0.99


def test_a_stroke_against_the_models_holds_and_leaves_the_far_end():
    session = scribblecut.Session(SHAPES, method="learned")
    assert (session.add(box=BOX).labels[TRUTH == 2] == 2).mean() > 0.995
    labels = session.add(strokes=[Stroke(1, [(98, 150), (98, 190)], 3)]).labels
    assert (labels[150:190, 97:100] == 1).all()
    assert overlap(labels[:, 190:] == 2, TRUTH[:, 190:] == 2) > 0.995


def test_background_alone_takes_every_pixel():
    result = segment(SHAPES, strokes=[ON_GROUND], background=1)
    assert (result.label_ids, np.unique(result.labels).tolist()) == ((1,), [1])


@pytest.mark.parametrize(
    "image", [PHOTO[:1, :1], PHOTO[:3], np.zeros((40, 30)), PHOTO[..., 0] * np.float32(1e6) - 5]
)
def test_odd_images_are_partitioned(image):
    height, width = image.shape[:2]
    strokes = [Stroke(5, [(0, 0)], 1), Stroke(9, [(width - 1, height - 1)], 1)]
    labels = segment(image, strokes=strokes).labels
    assert (labels.shape, labels[-1, -1]) == ((height, width), 9)
    assert set(np.unique(labels)) <= {5, 9}


@pytest.mark.parametrize(
    "image", [np.uint16(SHAPES) * 4 + 1000, SHAPES * np.float32(1e6) - 5], ids=["16-bit", "float"]
)
def test_a_deep_image_gives_the_same_object(image):
    labels = segment(image, strokes=[Stroke(2, [(190, 170)])]).labels
    assert overlap(labels == 2, TRUTH == 2) > 0.995


def test_a_session_encodes_once_and_auto_stands_in_until_then(monkeypatch):
    calls, run = [], runtime.OnnxRuntime.run
    monkeypatch.setattr(runtime.OnnxRuntime, "run", lambda *a: calls.append(a[1]) or run(*a))
    CACHE.clear()
    session = scribblecut.Session(PHOTO, method="learned", auto_while_encoding=True)
    first = session.add(MARKS)
    assert first.method == "auto"
    np.testing.assert_array_equal(first.labels, scribblecut.segment(PHOTO, MARKS).labels)
    while (result := session.add(MARKS)).method == "auto":
        time.sleep(0.1)
    patch = [Stroke(1, [(150, 250), (160, 270)])]
    edited = session.add(strokes=patch).labels
    assert calls.count("encoder") == 1
    np.testing.assert_array_equal(result.labels, segment(PHOTO, MARKS).labels)
    assert edited[250, 150] == 1
    np.testing.assert_array_equal(edited[:, 420:], result.labels[:, 420:])


def test_the_gpus_runtime_agrees():
    """On the CPU, with NumPy in CuPy's place."""
    runtimes = runtime.TorchRuntime(np, "cpu"), runtime.load_runtime("cpu")
    corners = np.float32(np.reshape(BOX, (2, 2)) / (600, 400)), np.int64([2, 3])
    embedded = [embedding.embed(each, SHAPES) for each in runtimes]
    for each, own in zip(runtimes, embedded, strict=True):
        logits = each.run("decoder", *own.features, *corners)[0][0]
        assert overlap(cv2.resize(logits, (600, 400)) > 0, TRUTH == 2) > 0.97
    assert np.corrcoef(*(own.likeness.ravel() for own in embedded))[0, 1] > 0.97


def test_arrays_cross_to_pytorch_and_back_with_no_copy():
    crossing, given = runtime.TorchRuntime(np, "cpu"), np.arange(6, dtype=np.float32)
    crossing._networks["same"] = lambda tensor: (tensor,)
    (returned,) = crossing.run("same", given)
    assert returned.ctypes.data == given.ctypes.data


def test_a_folder_of_models_is_used_and_a_wrong_one_named(tmp_path, monkeypatch):
    hub = {name: sources.locate(name) for name in sources.REVISIONS}
    monkeypatch.setenv(sources.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(errors.MethodUnavailableError, match="lacks config"):
        sources.locate(sources.SAM)
    for name, folder in hub.items():
        (tmp_path / name.partition("/")[2]).symlink_to(folder)
        assert sources.locate(name).parent == tmp_path
        assert sources.identity(name) != sources.REVISIONS[name]


def test_a_first_use_loads_no_pytorch_here_and_leaves_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(sources.locate(sources.SAM).parents[2]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    script = """if True:
        import os, sys, scribblecut, scribblecut_gateway.server, scribblecut_worker.warm_up
        def refuse_telemetry(event, details):
            if event == "import" and details[0] == "onnxruntime":
                assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
                print("telemetry is off")
        sys.addaudithook(refuse_telemetry)
        from scribblecut import sample
        for method in ("auto", "learned"):
            scribblecut.segment(sample.IMAGE, sample.STROKES, method=method, device="cpu")
            print(sorted({"torch", "transformers", "onnxruntime"} & set(sys.modules)))"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said == "[]\ntelemetry is off\n['onnxruntime']\n"
    assert not list(tmp_path.rglob(".onnxruntime"))
