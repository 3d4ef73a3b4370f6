"""The playground's page, and the gRPC calls that it makes, as protobuf's JSON."""

import asyncio
import json
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import json_format
from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from scribblecut import sample, wire
from scribblecut.core import limits
from scribblecut.core.methods import METHODS
from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.formats import files
from scribblecut.formats.arrays import is_deep
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.formats.palette import id_colour
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.rasters import read_raster, write_raster
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.state.jobs import in_background
from scribblecut_gateway.state.uploads import store_image
from scribblecut_gateway.web.exchange import Exchange, Router

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MOST_JSON_BYTES = 16 * 2**20  # protobuf parses JSON in Python
_CONFIDENCE_SIDE = 512
_QUICK_RUNS = 20_000


def _file_route(path: str, file: Path) -> Route:
    async def send(_: Request) -> Response:
        return FileResponse(file, headers=_HEADERS, media_type=_TYPES.get(file.suffix))

    return Route(path, send)


def _messages[M: Message](kind: type[M], body: bytes) -> list[M]:
    try:
        return [json_format.ParseDict(entry, kind()) for entry in json.loads(body)]
    except (ValueError, TypeError, RecursionError, json_format.ParseError) as error:
        raise InvalidParameterError(f"the body is no list of {kind.__name__}: {error}") from None


def _browsers_show(file: bytes) -> bool:
    """Whether they show it as we read it. They turn only a JPEG, and stretch no deep image."""
    picture = files.open_picture("image", file)
    return picture.format in ("JPEG", "MPO") or (
        files.orientation(picture) == 1 and not is_deep(picture)
    )


def _for_display(reply: pb.EditResponse) -> dict[str, Any]:
    """The confidence only shades the picture, so it goes as a thumbnail of bytes."""
    if reply.result.HasField("confidence"):
        confidence = read_raster(reply.result.confidence, "confidence", ScribblecutError)
        step = -(-max(confidence.shape) // _CONFIDENCE_SIDE)
        reply.result.confidence.Clear()
        write_raster(reply.result.confidence, (confidence[::step, ::step] * 255).astype(np.uint8))
    return json_format.MessageToDict(reply)


class Playground:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def routes(self) -> list[Route]:
        router = Router(self._calls)
        return [
            _file_route("/", _STATIC / "index.html"),
            _file_route("/static/sample.jpg", sample.IMAGE),
            *(_file_route(f"/static/{file.name}", file) for file in _STATIC.iterdir()),
            router.get("/playground/options", self._options),
            router.post("/playground/upload", self._upload, wire.MAX_MESSAGE_BYTES),
            router.post("/playground/edit", self._edit, _MOST_JSON_BYTES),
            router.post("/playground/export", self._export, _MOST_JSON_BYTES),
        ]

    async def _options(self, _: Exchange) -> Any:
        store = self._calls.store
        pools = store.status.devices.values() if store.status else ()
        offered = {name for pool in pools for w in pool.workers.values() for name in w.methods}
        methods = [
            {
                "name": name,
                "corrects": method.corrects,
                "encodes": method.encodes_ahead,
                "confidence": "confidence" in method.names,
            }
            for name, method in METHODS.items()
            if name in offered or not method.packages
        ]
        return {
            "methods": methods,
            "method": store.settings.default_method,
            "formats": {name: form.suffix for name, form in FORMATS.items()},
            "colours": [id_colour(label) for label in range(limits.MAX_LABELS + 1)],
        }

    async def _upload(self, exchange: Exchange) -> Any:
        handle = await store_image(exchange.ledger, pb.Image(encoded=exchange.body))
        if replaced := exchange.request.query_params.get("replaces"):
            in_background(exchange.ledger, "delete_image", id=replaced)
        shows = await asyncio.to_thread(_browsers_show, exchange.body)
        (width, height), name = handle.size, handle.name
        return {"handle": name, "width": width, "height": height, "browsersShow": shows}

    async def _edit(self, exchange: Exchange) -> Any:
        """A whole stream of `Edit` in one call. The reply is its first error, or else its last."""
        edits = await exchange.read_with(partial(_messages, pb.EditRequest))
        last = pb.EditResponse()

        async def stream() -> AsyncIterator[pb.EditRequest]:
            for edit in edits:
                yield edit

        async def keep(reply: pb.EditResponse) -> None:
            nonlocal last
            last = last if last.HasField("error") else reply

        await self._calls.edit(exchange.ledger, stream(), keep)
        if len(last.result.labels.run_lengths) <= _QUICK_RUNS:
            return _for_display(last)
        return await asyncio.to_thread(_for_display, last)

    async def _export(self, exchange: Exchange) -> Any:
        """The one file that a `SegmentRequest` asks for."""
        requests = await exchange.read_with(partial(_messages, pb.SegmentRequest))
        if [len(request.exports.formats) for request in requests] != [1]:
            raise InvalidParameterError("give one request, with one of exports.formats")
        response = await self._calls.segment(exchange.ledger, requests[0])
        return Response(response.files[0].data, media_type="application/octet-stream")
