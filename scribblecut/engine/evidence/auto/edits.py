"""Where an edit may change the last labels: around its marks, and nowhere far from them."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.cell_marks import pooled_marks
from scribblecut.engine.evidence.auto.label_costs import read_cues
from scribblecut.engine.evidence.auto.network import MULTIPLE
from scribblecut.engine.evidence.auto.scene import Floats, Scene, Window, resized, resized_labels
from scribblecut.engine.evidence.auto.tiles import Bytes
from scribblecut.engine.marks import Marks

_ROOM = 20  # cells
_FREE_REACH = 10  # cells from an edit's marks, after which a change costs more
_PER_CELL = 0.05  # nats
_SURE = 10  # nats, against changing a cell that the network has not read
_MARGIN = np.ones((5, 5), np.uint8)  # cells, for a boundary to settle in


@dataclass(frozen=True, eq=False)
class Edit:
    """The last labels at full size, and 1 on the cells where they may change."""

    last: Bytes
    free: Bytes


def shares_of(labels: Bytes, count: int, scene: Scene) -> Floats:
    """Each label's share of each cell."""
    working, grid = resized_labels(labels, scene.edges.shape), scene.grid
    planes = (np.asarray(working == label, np.float32) for label in range(count))
    return np.array([resized(plane, grid.height, grid.width) for plane in planes])


def _around(touched: Bytes) -> Window:
    """A window of the size that the network takes, with room around the touched cells."""
    left, top, width, height = cv2.boundingRect(touched)
    spans = []
    for start, length, limit in zip((top, left), (height, width), touched.shape, strict=True):
        side = min(-(-(length + 2 * _ROOM) // MULTIPLE) * MULTIPLE, limit)
        first = min(max(start - (side - length) // 2, 0), limit - side)
        spans.append(slice(first, first + side))
    return spans[0], spans[1]


def _changes_reaching(touched: Bytes, shares: Floats, costs: Floats) -> Bytes:
    changes = (costs.argmin(0) != shares.argmax(0)).view(np.uint8) | touched
    count, parts = cv2.connectedComponents(cv2.dilate(changes, None))  # type: ignore[call-overload]
    reached, parts = np.zeros(count, np.uint8), np.asarray(parts, np.int32)
    reached[parts[touched != 0]] = 1
    return np.asarray(cv2.dilate(reached[parts] & changes, _MARGIN), np.uint8)


def plan_edit(
    scene: Scene,
    marks: Marks,
    last: Bytes,
    shares: Floats,
    cues: Floats,
    enforce: Callable[[Floats], Floats],
) -> tuple[Floats, Edit]:
    """The costs, and the changes that reach a mark which the last labels contradict.

    The network reads only the cells around those marks, unless the changes run out of them.
    """
    news: NDArray[np.bool_] = (marks.pixels != 0) & (marks.pixels != last + 1)
    touched = (pooled_marks(Marks(news.view(np.uint8), 1), *shares.shape[1:]) != 0).view(np.uint8)
    staying = shares.max(0) - shares
    away = cv2.distanceTransform(1 - touched, cv2.DIST_L2, 3) - _FREE_REACH
    costs, reluctance = _SURE * staying, staying * (_PER_CELL * away.clip(0, 200))
    for rows, columns in (_around(touched), np.s_[:, :]):
        costs[:, rows, columns] = (
            read_cues(scene, cues[..., rows, columns]) + reluctance[:, rows, columns]
        )
        costs = enforce(costs)
        free = _changes_reaching(touched, shares, costs)
        if np.count_nonzero(free[rows, columns]) == np.count_nonzero(free):
            break
    return costs, Edit(last, free)
