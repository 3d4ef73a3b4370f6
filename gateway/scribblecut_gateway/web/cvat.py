"""A CVAT interactor, with the routes of Nuclio's dashboard by which CVAT finds and calls it."""

import asyncio
import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat
from starlette.responses import Response
from starlette.routing import Route

from scribblecut import errors, wire
from scribblecut.core.boxes import Box
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.core.request import Request
from scribblecut.core.run_lengths import encode_run_lengths
from scribblecut.core.shapes import as_box
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_raster
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.web.clicks import MOST_BOXES, click_strokes, holds
from scribblecut_gateway.web.exchange import Exchange, Router
from scribblecut_gateway.web.frames import Frames

FUNCTION = "scribblecut"
_BACKGROUND, _OBJECT = 1, 2

_Points = list[tuple[FiniteFloat, FiniteFloat]]
Mask = NDArray[np.bool_]


class Invocation(BaseModel):
    image: str
    pos_points: _Points | None = None
    neg_points: _Points | None = None
    obj_bbox: Annotated[_Points, Field(max_length=2 * MOST_BOXES)] | None = None

    def boxes(self) -> list[Box]:
        """The boxes, from pairs of opposite corners. One with no area was drawn by mistake."""
        if len(corners := self.obj_bbox or []) % 2:
            raise errors.InvalidPromptError("obj_bbox has an odd number of corners; give pairs")
        pairs = np.sort(np.reshape(corners, (-1, 2, 2)), axis=1)
        return [as_box(pair.ravel().tolist()) for pair in pairs if (pair[0] < pair[1]).all()]

    def requests(self, image: ImageHandle) -> list[Request]:
        """A request for each box. Of several, each takes only the positive clicks within it."""
        boxes, requests = self.boxes(), []
        for box in (*boxes,) or (None,):
            inside = self.pos_points or []
            if box and len(boxes) > 1:
                inside = [point for point in inside if holds(box, point)]
            clicks = [(_OBJECT, point) for point in inside]
            clicks += [(_BACKGROUND, point) for point in self.neg_points or []]
            strokes = tuple(click_strokes(clicks, image.size))
            if strokes or box:
                prompts = Prompts(None, strokes, box, box_label=_OBJECT, background=_BACKGROUND)
                requests.append(Request(image, prompts))
        return requests

    def file(self) -> bytes:
        try:
            return base64.b64decode(self.image.rpartition(",")[2])
        except ValueError:
            raise errors.InvalidImageError("image is not base64; encode the file's bytes") from None


def mask_points(mask: Mask) -> list[int]:
    """Runs within the bounding box, the first of them unset, and then its inclusive corners."""
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    top, bottom, left, right = map(int, (rows[0], rows[-1], columns[0], columns[-1]))
    values, lengths = encode_run_lengths(mask[top : bottom + 1, left : right + 1])
    return [*[0] * int(values[0]), *lengths.tolist(), left, top, right, bottom]


def _mask_in(response: pb.SegmentResponse) -> Mask:
    return np.asarray(read_raster(response.labels, "labels", errors.ScribblecutError) == _OBJECT)


def _shapes(_: tuple[int, int], responses: list[pb.SegmentResponse]) -> dict[str, Any]:
    # CVAT hides a shape whose confidence is below a slider's, so none is given.
    masks = filter(np.any, map(_mask_in, responses))
    return {"shapes": [{"type": "mask", "points": mask_points(m), "attributes": []} for m in masks]}


def _dense(size: tuple[int, int], responses: list[pb.SegmentResponse]) -> Response:
    """The reply for older CVATs. It is built by NumPy: `json` takes a quarter second for 1080p."""
    mask = np.zeros(size[::-1], np.bool_)
    for response in responses:
        mask |= _mask_in(response)
    text = np.full((len(mask), 2 * mask.shape[1] + 2), ord(","), np.uint8)
    text[:, 0], text[:, 1:-1:2], text[:, -2] = ord("["), mask + np.uint8(ord("0")), ord("]")
    return Response(b'{"mask":[%b]}' % text.tobytes()[:-1], media_type="application/json")


class Interactor:
    def __init__(self, calls: Calls, frames: Frames) -> None:
        self._calls, self._frames = calls, frames
        self._reply = _dense if calls.store.settings.cvat_reply == "mask" else _shapes

    def routes(self, port: int) -> list[Route]:
        """The routes of CVAT's own port, where nobody has a key."""
        descriptor, router = _descriptor(port), Router(self._calls, caller="cvat")

        async def list_functions(_: Exchange) -> Any:
            return {FUNCTION: descriptor}

        async def describe(exchange: Exchange) -> Any:
            _check_name(exchange.request.path_params["name"])
            return descriptor

        async def invoke_by_name(exchange: Exchange) -> Any:
            _check_name(exchange.request.headers.get("x-nuclio-function-name", FUNCTION))
            return await self.invoke(exchange)

        return [
            router.get("/api/functions", list_functions),
            router.get("/api/functions/{name}", describe),
            router.post("/api/function_invocations", invoke_by_name),
            router.post("/", self.invoke),
        ]

    async def invoke(self, exchange: Exchange) -> Any:
        call, ledger = await exchange.parsed(Invocation), exchange.ledger

        async def solve(image: ImageHandle) -> Any:
            messages = (wire.encode_request(r, default_method=True) for r in call.requests(image))
            responses = [await self._calls.segment(ledger, message) for message in messages]
            return await asyncio.to_thread(self._reply, image.size, responses)

        return await self._frames.using(
            ledger, call.image, lambda: asyncio.to_thread(call.file), solve
        )


def _check_name(name: str) -> None:
    if name != FUNCTION:
        raise errors.NotFoundError(f"the only function here is {FUNCTION}")


def _descriptor(port: int) -> dict[str, Any]:
    annotations = {
        "name": "Scribblecut",
        "type": "interactor",
        "version": "2",
        "spec": "[]",
        "framework": "scribblecut",
        "min_pos_points": "0",
        "min_neg_points": "0",
        "startswith_box_optional": "true",
        "help_message": "Click the object or draw a box around it. Right-click what is not of it.",
    }
    return {
        "metadata": {"name": FUNCTION, "annotations": annotations},
        "spec": {"description": "Segments an object from clicks or a box"},
        "status": {"state": "ready", "httpPort": port},
    }
