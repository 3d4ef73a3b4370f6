"""SAM 2.1 tiny alone. It takes no strokes, so each label is asked for by points.

Each stroke gives a point, with more spread along a label's strokes, and the other labels' are its
negative points. The largest logit wins. A correction also gives it its last masks.
"""

from functools import cache

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from loadtest.scores import Labels
from scribblecut.engine.evidence.learned import sources
from scribblecut.engine.evidence.learned.embedding import network_input
from scribblecut.engine.evidence.learned.masks import grid_shape, points_on_marks
from scribblecut.engine.evidence.learned.runtime import SAM_SHAPE, load_runtime

_SIDE = 1024


class Sam:
    """On our runtime, at our size."""

    def __init__(self, image: np.ndarray) -> None:
        self._features, self._marks = self._encode(image), np.zeros(image.shape[:2], "u1")

    def add(self, scribbles: np.ndarray | None = None, box: tuple | None = None) -> Labels:
        size = self._marks.shape[::-1]
        if box:
            (logits,) = self._decode([(np.reshape(box, (2, 2)) / size, [2, 3])])
            return 1 + (cv2.resize(logits, size) > 0)
        np.copyto(self._marks, scribbles, where=scribbles > 0)
        ids = np.flatnonzero(np.bincount(self._marks.ravel())[1:]) + 1
        shape = grid_shape(*self._marks.shape)
        marked, (y, x) = np.zeros((len(ids), *shape), bool), np.nonzero(self._marks)
        cells = y * shape[0] // size[1], x * shape[1] // size[0]
        marked[np.searchsorted(ids, self._marks[y, x]), *cells] = True
        points = [(points_on_marks(plane) + 0.5) / shape[::-1] for plane in marked]
        everyone, owners = np.vstack(points), np.repeat(ids, list(map(len, points)))
        logits = self._decode([(everyone, owners == label) for label in ids])
        return ids[np.argmax([cv2.resize(plane, size) for plane in logits], 0)]

    def _encode(self, image: np.ndarray) -> list:
        return load_runtime("cpu").run("encoder", network_input(image, *SAM_SHAPE))

    def _decode(self, prompts: list) -> list[np.ndarray]:
        run = load_runtime("cpu").run
        return [
            run("decoder", *self._features, np.float32(p), np.int64(k))[0][0] for p, k in prompts
        ]


@cache
def _published() -> Sam2Model:
    torch.set_num_threads(1)
    return Sam2Model.from_pretrained(sources.locate(sources.SAM)).eval().requires_grad_(False)


class PublishedSam(Sam):
    """As `transformers` runs it: 1024 x 1024, in float32."""

    _last: list | None = None

    def _encode(self, image: np.ndarray) -> list:
        return _published().get_image_embeddings(
            torch.from_numpy(network_input(image, _SIDE, _SIDE))
        )

    def _decode(self, prompts: list) -> list[np.ndarray]:
        masks = []
        for (points, kinds), last in zip(prompts, self._last or [None] * len(prompts), strict=True):
            places = torch.tensor(np.float32(points) * _SIDE - 0.5)[None, None]
            given = {
                "input_points": places,
                "input_labels": torch.tensor(np.int64(kinds))[None, None],
            }
            if list(kinds) == [2, 3]:
                given = {"input_boxes": places.view(1, 1, 4)}
            reply = _published()(
                image_embeddings=self._features, input_masks=last, multimask_output=False, **given
            )
            masks.append(reply.pred_masks[0])
        self._last = masks
        return [mask[0, 0].numpy() for mask in masks]
