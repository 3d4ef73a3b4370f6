"""What the check against a real Label Studio draws, and what gRPC answers to the same prompts."""

from pathlib import Path

import numpy as np
from scribblecut_gateway.web.label_studio.brush import mask_of
from scribblecut_gateway.web.label_studio.messages import Value

from scribblecut import Stroke, sample
from tests.gateway.web.sdk_codecs import brush_masks

RECORDING = Path(__file__).with_name("label_studio_calls.json")
IDS = {"Background": 1, "Cup": 2, "Coffee": 3}
SIZE = np.array([600, 400])


def predictions(calls):
    return [call["body"] for call in calls if call["path"] == "/predict"]


def check_masks(client, bodies, regions):
    """The regions are gRPC's answer to the prompts of all these calls, and the last's draft."""
    scribbles, clicks, box = np.zeros(SIZE[::-1], np.uint8), [], None
    for draft in bodies[-1]["tasks"][0]["drafts"]:
        for value in (r["value"] for r in draft["result"] if r["from_name"] == "strokes"):
            scribbles[mask_of(Value(**value), *SIZE)] = IDS[value["brushlabels"][0]]
    contexts = filter(None, (body["params"]["context"] for body in bodies))
    for prompt in {r["id"]: r for context in contexts for r in context["result"]}.values():
        value = prompt["value"]
        corner = np.array([value["x"], value["y"]]) * SIZE / 100
        if prompt["type"] == "keypointlabels":
            label = IDS[value["keypointlabels"][0]] if prompt["is_positive"] else 1
            clicks.append(Stroke(label, [corner]))
        else:
            box = [*corner, *(corner + np.array([value["width"], value["height"]]) * SIZE / 100)]
    assert set(np.unique(scribbles)) == {0, 1, 2}
    assert [click.label for click in clicks] == [3, 1]

    marks = {"scribbles": scribbles, "strokes": clicks, "background": 1}
    expected = {
        "Coffee": client.segment(sample.IMAGE, **marks, box=box, box_label=3).labels == 3,
        "Cup": client.segment(sample.IMAGE, **marks).labels == 2,
    }
    names = [region["value"]["brushlabels"][0] for region in regions]
    assert sorted(names) == ["Coffee", "Cup"]
    for name, mask in zip(names, brush_masks(regions), strict=True):
        assert expected[name].sum() > 5000
        np.testing.assert_array_equal(mask[..., 3] >= 128, expected[name], name)
    return scribbles
