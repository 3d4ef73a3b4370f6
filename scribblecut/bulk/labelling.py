"""One item, from its bytes to its files. Workers run this."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from scribblecut import wire
from scribblecut.bulk.output import REVIEW
from scribblecut.core import limits
from scribblecut.core.board import Board
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.core.shapes import as_box, as_label_id, check_total, clip_box
from scribblecut.engine.solve import Solver
from scribblecut.errors import InvalidImageError, InvalidPromptError
from scribblecut.formats.labelled import Instance, Labelled
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.formats.overlay import thumbnail_file
from scribblecut.formats.requests import check_request, check_settings
from scribblecut.local import segment
from scribblecut.local.edit import apply_edit
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchItem, BatchOutcome, BatchSettings, Detections

type _Solve = Callable[[Request], tuple[Board, Result]]


def _objects(
    request: Request, solver: Solver, detections: Detections, solve: _Solve
) -> tuple[Labelled, list[float | None]]:
    """A mask for each box. In the map of labels, a smaller object lies over a larger."""
    width, height = solver.size
    if detections.width and (detections.width, detections.height) != (width, height):
        raise InvalidPromptError(
            f"the boxes are for {detections.width} x {detections.height} pixels, but the image is "
            f"{width} x {height} as displayed, after any EXIF rotation"
        )
    check_total("boxes", len(detections.boxes), limits.MAX_OBJECTS)
    objects, certainties = [], []
    for found in detections.boxes:
        as_label_id("a box's category", found.category + detections.label_offset)
        corners = np.array([found.x0, found.y0, found.x1, found.y1])
        if detections.normalised:  # They were rounded to a few digits.
            corners = (corners * (width, height, width, height)).round(2)
        box = clip_box(as_box(corners.tolist()), width, height)
        board, result = solve(replace(request, prompts=Prompts(box=box)))
        mask = board.labels.read(box) == Prompts.box_label
        certainties.append(result.certainty if mask.any() else 0)
        id_ = found.id if found.HasField("id") else None
        # A paper's method may find nothing. The box says that there is an object, so it stays.
        objects.append(Instance(found.category, mask if mask.any() else ~mask, box[:2], id_))
    highest = max((o.category + detections.label_offset for o in objects), default=0)
    labels = np.zeros((height, width), np.min_scalar_type(highest))
    for instance in sorted(objects, key=lambda o: -np.count_nonzero(o.mask)):
        labels[instance.window][instance.mask] = instance.category + detections.label_offset
    return Labelled(labels, 0, objects=objects), certainties


def label_item(
    item: BatchItem, settings: BatchSettings, device: str, watch: Callable[[Result], object] = id
) -> BatchOutcome:
    """The item has its files' bytes in it, and has yet to be checked. `watch` sees each solve."""
    start = perf_counter()
    boxed = item.HasField("detections")
    if boxed and item.HasField("prompts"):
        raise InvalidPromptError("the item has both prompts and detections; give one")
    message = pb.SegmentRequest(
        image=item.image,
        prompts=item.prompts,
        method=settings.method,
        parameters=settings.parameters,
    )
    request = replace(wire.decode_request(message), device=device)
    if isinstance(request.image, ImageHandle):
        raise InvalidImageError("image is a handle; in a batch give a file, a raster or a url")
    (check_settings if boxed else check_request)(request)
    solver = segment.new_solver(request)

    def solve(checked: Request) -> tuple[Board, Result]:
        nonlocal start
        board, result = apply_edit(solver, checked, None, [checked.prompts], start)
        watch(result)
        start = perf_counter()
        return board, result

    if boxed:
        labelled, certainties = _objects(request, solver, item.detections, solve)
    else:
        result = solve(request)[1]
        labelled, certainties = Labelled(result.labels, result.background), [result.certainty]
    labelled = replace(labelled, image=solver.image, detail=wire.read_detail(settings.exports))
    files = [
        pb.File(format=name, data=FORMATS[name].write(labelled))
        for name in settings.exports.formats
    ]
    files.append(pb.File(format=REVIEW, data=thumbnail_file(labelled)))
    wire.check_bytes(sum(len(file.data) for file in files))
    return BatchOutcome(
        files=files, certainty=min((c for c in certainties if c is not None), default=None)
    )
