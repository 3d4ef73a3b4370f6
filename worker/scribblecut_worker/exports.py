"""The files that a call asks for with its labels."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut import wire
from scribblecut.core.board import Board
from scribblecut.formats.labelled import Instance, Labelled
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.v1 import segmentation_pb2 as pb


def _chosen(board: Board, exports: pb.Exports) -> Labelled:
    """Only the chosen objects' boxes are read, and no map is made unless a format needs one."""
    objects = [
        Instance(label, board.labels.read(found.box) == label, found.box[:2])
        for label in sorted(set(exports.only_labels))
        if (found := board.objects.get(label)) and found.area
    ]
    if (ground := board.background) is None:
        ground = next(id_ for id_ in count() if id_ not in board.objects)
    value = np.array(ground, np.min_scalar_type(max(ground, *board.label_ids)))
    labels = np.broadcast_to(value, (board.labels.height, board.labels.width))
    if not all(FORMATS[name].lists_objects for name in exports.formats):
        labels = labels.copy()
        for instance in objects:
            labels[instance.window][instance.mask] = instance.category
    return Labelled(labels, ground, objects=objects)


def _all(board: Board) -> Labelled:
    labels = board.labels.read(dtype=np.min_scalar_type(max(board.label_ids)))
    return Labelled(labels, board.background)


def files_of(board: Board, image: NDArray[Any], exports: pb.Exports) -> list[pb.File]:
    if not exports.formats:
        return []
    labelled = replace(
        _chosen(board, exports) if exports.only_labels else _all(board),
        image=image,
        detail=wire.read_detail(exports),
        name=exports.image_name,
        label_names={entry.label: entry.name for entry in exports.label_names},
    )
    return [pb.File(format=name, data=FORMATS[name].write(labelled)) for name in exports.formats]
