"""The files that a call asks for with its labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut import wire
from scribblecut.core.board import Board
from scribblecut.formats.labelled import Instance, Labelled
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.v1 import segmentation_pb2 as pb


def _chosen(board: Board, exports: pb.Exports) -> tuple[NDArray[Any], list[Instance] | None]:
    """The labels, and the objects if only some are wanted. Then only their boxes are read."""
    if not exports.only_labels:
        return board.labels.read(dtype=np.min_scalar_type(max(board.label_ids))), None
    boxes = {id_: board.objects[id_].box for id_ in exports.only_labels if id_ in board.objects}
    objects = [Instance(id_, board.labels.read(box) == id_, box[:2]) for id_, box in sorted(boxes.items())]
    background = np.array(board.background or 0, np.min_scalar_type(max(board.label_ids)))
    labels = np.broadcast_to(background, (board.labels.height, board.labels.width))
    if not all(FORMATS[name].lists_objects for name in exports.formats):
        labels = labels.copy()
        for instance in objects:
            labels[instance.window][instance.mask] = instance.category
    return labels, objects


def files_of(board: Board, image: NDArray[Any], exports: pb.Exports) -> list[pb.File]:
    if not exports.formats:
        return []
    labels, objects = _chosen(board, exports)
    names = {entry.label: entry.name for entry in exports.label_names}
    background = board.background if objects is None else board.background or 0
    labelled = Labelled(
        labels, background, image, objects, wire.read_detail(exports), exports.image_name, names
    )
    return [pb.File(format=name, data=FORMATS[name].write(labelled)) for name in exports.formats]
