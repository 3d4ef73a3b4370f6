"""The method `learned`, with its real models: `make test-learned`."""

import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import scribblecut
from scribblecut import Stroke, errors, sample
from scribblecut.engine.cache import CACHE
from scribblecut.engine.evidence.learned import embedding, runtime, sources

PHOTO = np.array(Image.open(sample.IMAGE))
MARKS = np.array(Image.open(sample.STROKES))
Y, X = np.indices(MARKS.shape)
COFFEE = ((X - 287) / 84) ** 2 + ((Y - 143) / 52) ** 2 < 1  # model-labelled, and rough


def segment(image=PHOTO, *prompts, **options):
    return scribblecut.segment(image, *prompts, method="learned", **options)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": (200, 88, 375, 198)},
        {
            "strokes": [
                Stroke(2, [(240, 150), (287, 100), (335, 150)]),
                Stroke(1, [(240, 50), (330, 50)]),
            ],
            "background": 1,
        },
    ],
)
def test_a_box_or_two_strokes_find_the_coffee(prompts):
    result = segment(**prompts, confidence=True)
    assert overlap(result.labels == 2, COFFEE) > 0.8
    assert (result.method, result.confidence.shape) == ("learned", MARKS.shape)


def test_marks_hold_ids_do_not_matter_and_a_cold_answer_repeats():
    labels = segment(PHOTO, MARKS).labels
    np.testing.assert_array_equal(labels[MARKS > 0], MARKS[MARKS > 0])
    assert overlap(labels == 3, COFFEE) > 0.8
    CACHE.clear()
    ids = np.array([0, 900, 40, 7, 3])
    np.testing.assert_array_equal(segment(PHOTO, MARKS).labels, labels)
    assert (segment(PHOTO, ids[MARKS]).labels == ids[labels]).mean() > 0.99


def test_a_click_against_the_models_is_obeyed():
    labels = segment(box=(200, 88, 375, 198), strokes=[Stroke(1, [(287, 143)])]).labels
    assert labels[143, 287] == 1
    assert not (segment(strokes=[Stroke(1, [(9, 9)])], background=1).labels != 1).any()


@pytest.mark.parametrize(
    "image", [PHOTO[:1, :1], PHOTO[:3], np.zeros((40, 30)), PHOTO[..., 0] * np.float32(1e6) - 5]
)
def test_odd_images_are_partitioned(image):
    height, width = image.shape[:2]
    strokes = [Stroke(5, [(0, 0)], 1), Stroke(9, [(width - 1, height - 1)], 1)]
    labels = segment(image, strokes=strokes).labels
    assert (labels.shape, labels[-1, -1]) == ((height, width), 9)
    assert set(np.unique(labels)) <= {5, 9}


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


def test_the_gpus_runtime_agrees_and_shares_its_memory():
    """On the CPU, with NumPy in CuPy's place."""
    exact, quick = runtime.TorchRuntime(np, "cpu"), runtime.load_runtime("cpu")
    corners, masks = (np.float32([[200 / 600, 0.22], [375 / 600, 0.5]]), np.int64([2, 3])), []
    embedded = [embedding.embed(each, PHOTO) for each in (exact, quick)]
    for each, own in zip((exact, quick), embedded, strict=True):
        masks.append(each.run("decoder", *own.features, *corners)[0][0] > 0)
    assert overlap(*masks) > 0.97
    assert np.corrcoef(*(own.likeness.ravel() for own in embedded))[0, 1] > 0.97
    assert not any(array.flags.owndata for array in embedded[0].features)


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
        import sys, scribblecut, scribblecut_gateway.server, scribblecut_worker.warm_up
        from scribblecut import sample
        for method in ("auto", "learned"):
            scribblecut.segment(sample.IMAGE, sample.STROKES, method=method, device="cpu")
            print(sorted({"torch", "transformers", "onnxruntime"} & set(sys.modules)))"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said == "[]\n['onnxruntime']\n"
    assert not list(tmp_path.rglob(".onnxruntime"))
