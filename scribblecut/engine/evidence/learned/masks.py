"""Cues from SAM: each label's masks, asked for by points on its marks and on the others'."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.cell_marks import CellMarks, outside_box
from scribblecut.engine.evidence.auto.scene import Floats
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.evidence.learned.frame import Frame
from scribblecut.engine.evidence.learned.patches import lead, on_host
from scribblecut.engine.evidence.learned.runtime import Runtime
from scribblecut.engine.marks import Marks

Cells = NDArray[np.bool_]

FROM_MASKS = 10
_OUTSIDE, _INSIDE, _CORNERS = 0, 1, (2, 3)
_MARK_POINTS, _LIKELY_POINTS = 5, 2
_MOST_POINTS = 16  # on one label's marks, where it has that many strokes
_APART = 6  # cells, within which a further point adds nothing
_LIKELY = 0.8
_LOGIT_SCALE = 0.25


def spread_points(
    cells: Cells, count: int, taken: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """As x and y: those `taken`, and `count` more cells, each the farthest from all so far."""
    places = np.argwhere(cells)[:, ::-1]
    chosen = [] if taken is None else list(taken)
    gaps = np.full(len(places), np.inf)
    for point in chosen:
        gaps = np.minimum(gaps, ((places - point) ** 2).sum(1))
    for _ in range(count if len(places) else 0):
        if gaps.max() < _APART**2:
            break
        central = ((places - places.mean(0)) ** 2).sum(1).argmin() if not chosen else gaps.argmax()
        chosen.append(places[central])
        gaps = np.minimum(gaps, ((places - chosen[-1]) ** 2).sum(1))
    return np.array(chosen, np.intp).reshape(-1, 2)


def points_on_marks(marked: Cells) -> NDArray[np.intp]:
    """The middle of each stroke, so that none goes unsaid, and more points along them."""
    count, strokes = cv2.connectedComponents(marked.view(np.uint8))
    middles = [spread_points(strokes == n, 1) for n in range(1, min(count, _MOST_POINTS + 1))]
    taken = np.concatenate(middles) if middles else None
    return spread_points(marked, max(_MARK_POINTS - len(middles), 0), taken)


def uses_likely(marks: Marks, cell_marks: CellMarks) -> bool:
    """A box says enough by itself, and after a click or two too little is known of the rest."""
    return marks.box is None and not cell_marks.roles[:, 2].any()


def _prompts(
    marks: Marks, cell_marks: CellMarks, likely: Floats
) -> list[tuple[Floats, list[int]] | None]:
    """Each label's points, in cells, and their kinds. The background is what the others leave."""
    marked = cell_marks.marked & ~outside_box(marks, *cell_marks.marked.shape[1:])
    points = [points_on_marks(plane) for plane in marked]
    if uses_likely(marks, cell_marks):
        # Strokes are often short, and SAM would give only the part that they are on.
        for label, plane in enumerate(likely > _LIKELY):
            parts = cv2.connectedComponents((plane | marked[label]).view(np.uint8))[1]
            joined = np.isin(parts, parts[marked[label]])
            inner = cv2.erode(joined.view(np.uint8), np.ones((7, 7), np.uint8), borderValue=(0,))
            points[label] = spread_points(inner > 0, _LIKELY_POINTS, points[label])
    prompts: list[tuple[Floats, list[int]] | None] = []
    for label, own in enumerate(points):
        others = np.concatenate(points[:label] + points[label + 1 :])
        if len(own) and len(others) > _MOST_POINTS:
            gaps = ((others[:, None] - own) ** 2).sum(2).min(1)
            others = others[np.argsort(gaps, kind="stable")]
        others = others[:_MOST_POINTS]
        places, kinds = (
            np.vstack([own, others]) + 0.5,
            [_INSIDE] * len(own) + [_OUTSIDE] * len(others),
        )
        if label == marks.box_label and marks.box is not None:
            scale = np.divide(marked.shape[:0:-1], marks.pixels.shape[::-1])
            places, kinds = (
                np.vstack([np.reshape(marks.box, (2, 2)) * scale, places]),
                [*_CORNERS, *kinds],
            )
        prompts.append(None if label == marks.background or not kinds else (places, kinds))
    return prompts


def ask_for_masks(
    runtime: Runtime,
    embedding: Embedding,
    frame: Frame,
    marks: Marks,
    cell_marks: CellMarks,
    likely: Floats,
) -> tuple[Floats, Floats]:
    """Labels x 4 logits over the whole image, and labels x 4 guesses at their IoU."""
    xp, shape = runtime.xp, embedding.features[0].shape[2:]
    logits = np.full((marks.count, 4, *shape), -20, np.float32)
    scores = np.zeros((marks.count, 4), np.float32)
    for label, prompt in enumerate(_prompts(marks, cell_marks, likely)):
        if prompt is not None:
            given = frame.in_image(prompt[0], likely.shape[1:]), np.array(prompt[1], np.int64)
            answer = runtime.run("decoder", *embedding.features, *map(xp.asarray, given))
            logits[label], scores[label] = map(on_host, answer)
    if marks.background is not None:
        logits[marks.background], scores[marks.background] = -logits.max(0), scores.max(0)
    return logits, scores


def mask_cues(logits: Floats, scores: Floats, likely: Floats) -> Floats:
    """Labels x `FROM_MASKS` x cells, from logits on the cells."""
    masks = logits > 0
    both = (masks * likely[:, None]).sum((2, 3))
    overlaps = both / (masks.sum((2, 3)) + likely.sum((1, 2))[:, None] - both + 1)
    labels, squashed = np.arange(len(logits)), 2 * np.tanh(_LOGIT_SCALE * logits)
    fitting = (overlaps + scores).argmax(1)
    main, best = squashed[:, 0], squashed[labels, fitting]
    figures = (4 * scores[:, 0] - 3, 4 * overlaps[:, 0] - 3, 4 * scores[labels, fitting] - 3)
    planes = [
        *(main, best, squashed.max(1), squashed.min(1)),
        lead(np.tanh(0.4 * _LOGIT_SCALE * logits[:, 0])),
        *(0.5 * lead(plane) for plane in (main, best)),
        *(np.broadcast_to(figure[:, None, None], main.shape) for figure in figures),
    ]
    return np.stack(planes, 1, dtype=np.float32)
