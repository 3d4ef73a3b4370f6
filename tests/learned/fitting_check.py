"""The default method's fit and its graph, which need PyTorch: `make test-learned`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from scribblecut import sample
from scribblecut.engine.evidence.auto.network import run_network
from scribblecut.engine.evidence.auto.planes import SIDES
from training import export, scenes
from training.examples import new_example
from training.fit import Plan, fit
from training.made_up import shapes


@pytest.fixture(scope="module")
def sets():
    """Made-up shapes stand in for every set."""
    photograph = scenes.Scene(np.array(Image.open(sample.IMAGE)), np.zeros((400, 600), np.uint8))
    made = [shapes(np.random.default_rng(seed), lambda: photograph) for seed in range(4)]
    return dict.fromkeys(scenes.SHARES, made)


def inputs(sets, side):
    colours, prompts, _ = new_example(sets, side, np.random.default_rng(side)).planes()
    return colours, prompts / np.float32(255)


def by_definition(colours, prompts):
    with torch.no_grad():
        given = (torch.from_numpy(planes[None]) for planes in (colours, prompts))
        return export.load_weights(export.WEIGHTS)(*given)[0][0, 0].numpy()


@pytest.mark.parametrize("side", SIDES)
def test_the_shipped_graph_is_the_defined_network_with_the_kept_weights(sets, side):
    given = inputs(sets, side)
    np.testing.assert_allclose(run_network(*given), by_definition(*given), atol=0.02)


def test_a_written_graph_runs_and_names_no_path(sets, tmp_path):
    export.write_graph(export.load_weights(export.WEIGHTS), path := tmp_path / "graph.onnx")
    graph, (colours, prompts) = cv2.dnn.readNetFromONNX(path), inputs(sets, 96)
    graph.setInput(colours[None], "colours")
    graph.setInput(prompts[None], "prompts")
    np.testing.assert_allclose(graph.forward()[0, 0], by_definition(colours, prompts), atol=0.02)
    assert b".py" not in path.read_bytes()
    assert path.stat().st_size < 10**7


def test_a_fit_that_is_stopped_and_resumed_ends_with_the_same_weights(sets, tmp_path, monkeypatch):
    plan = Plan(steps=18, cooling_steps=4, save_every=9, batch=2, bits=32)

    def fitted(plan, name):
        start = export.load_weights(export.WEIGHTS)
        weights = fit(sets, plan, tmp_path / name, start).parameters()
        return torch.cat([weight.flatten() for weight in weights])

    def stop_at_step_12(self, step, pace=Plan.pace):
        if step == 12:
            raise InterruptedError
        return pace(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(Plan, "pace", stop_at_step_12)
        with pytest.raises(InterruptedError):
            fitted(plan, "stopped")
    assert torch.load(tmp_path / "stopped")[0] == 9
    whole = fitted(plan, "whole")
    assert torch.equal(fitted(plan, "stopped"), whole)
    assert not torch.equal(fitted(replace(plan, seed=1), "other"), whole)


def test_no_image_of_a_split_set_is_both_fitted_and_scored(tmp_path):
    for name in "abcde":
        (tmp_path / "nuclei" / name).mkdir(parents=True)
        (tmp_path / "nuclei" / name / "image.png").touch()
    halves = (scenes.folders_of(tmp_path, "nuclei", scored=scored) for scored in (False, True))
    assert ["".join(folder.name for folder in half) for half in halves] == ["ace", "bd"]
