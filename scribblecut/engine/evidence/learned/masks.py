"""SAM's opinion: a label's mask, asked for by its box and by points on the marks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.opinion import Mask, islands_on
from scribblecut.engine.evidence.auto.planes import Floats, resized
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.evidence.learned.patches import on_host
from scribblecut.engine.evidence.learned.runtime import Runtime

_OUTSIDE, _INSIDE, _CORNERS = 0, 1, (2, 3)
_MARK_POINTS, _LIKELY_POINTS = 5, 2
_MOST_POINTS = 16  # on one label's marks, where it has that many strokes
_LARGER = 0.4  # of a score. One click means the whole thing, where SAM would take a part.
_APART = 6  # cells, within which a further point adds nothing


def grid_shape(height: int, width: int) -> tuple[int, int]:
    """Of the cells on which points are chosen: about 10,000 over the whole image."""
    scale = 100 / (height * width) ** 0.5
    return min(max(round(height * scale), 8), 400), min(max(round(width * scale), 8), 400)


def spread_points(
    cells: Mask, count: int, taken: NDArray[np.intp] | None = None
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


def points_on_marks(marked: Mask) -> NDArray[np.intp]:
    """The middle of each stroke, so that none goes unsaid, and more points along them."""
    count, strokes = cv2.connectedComponents(marked.view(np.uint8))
    middles = [spread_points(strokes == n, 1) for n in range(1, min(count, _MOST_POINTS + 1))]
    taken = np.concatenate(middles) if middles else None
    return spread_points(marked, max(_MARK_POINTS - len(middles), 0), taken)


def _points(own: Mask, other: Mask, likely: Mask | None) -> tuple[NDArray[np.intp], ...]:
    inside, outside = points_on_marks(own), points_on_marks(other)
    if likely is not None:
        # Strokes are often short, and SAM would give only the part that they are on.
        joined = (islands_on(likely, own) if own.any() else likely).view(np.uint8)
        inner = cv2.erode(joined, np.ones((7, 7), np.uint8), borderValue=(0,))
        inside = spread_points(inner > 0, _LIKELY_POINTS, inside)
    return inside, outside


def ask_for_mask(
    runtime: Runtime,
    embedding: Embedding,
    marks: tuple[Mask, Mask],
    box: Floats | None,
    likely: Floats,
    *,
    leads: bool,
) -> Floats | None:
    """The logits over the whole image, or None if there is nothing to ask with.

    Args:
        marks: The label's own and the others', on the cells.
        box: Its two corners, in shares of the image.
        likely: On the cells, the log odds of the label by other evidence.
        leads: Whether that is worth enough to add points.
    """
    sure = likely > 1.5 if leads and box is None else None
    inside, outside = _points(*marks, sure)
    places = (np.vstack([inside, outside]) + 0.5) / marks[0].shape[::-1]
    kinds = [_INSIDE] * len(inside) + [_OUTSIDE] * len(outside)
    if box is not None:
        places, kinds = np.vstack([box, places]), [*_CORNERS, *kinds]
    elif not len(inside):
        return None
    given = places.astype(np.float32), np.array(kinds, np.int64)
    answer = runtime.run("decoder", *embedding.features, *map(runtime.xp.asarray, given))
    logits, scores = map(on_host, answer)
    if box is not None or (len(kinds) > 1 and not leads):
        return np.asarray(logits[0])  # Its first mask is for prompts that are clear.
    masks = np.array([resized(plane, *likely.shape) > 0 for plane in logits])
    scores += (masks & (likely > 0)).sum((1, 2)) / ((masks | (likely > 0)).sum((1, 2)) + 1)
    if len(kinds) == 1:
        scores += _LARGER * (areas := masks.sum((1, 2))) / max(areas.max(), 1)
        scores[0] = -np.inf
    return np.asarray(logits[scores.argmax()])
