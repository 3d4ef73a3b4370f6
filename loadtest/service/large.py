"""A photograph of 100 megapixels, through the service with its default limits."""

from pathlib import Path

import cv2

import scribblecut
from loadtest.service.family import in_role, mebibytes
from loadtest.stack import running_stack
from loadtest.timing import table, timed
from scribblecut import Stroke


def large(data: Path) -> str:
    photo = cv2.resize(cv2.imread(str(min(data.glob("photos/*.jpg")))), (12_250, 8_164))
    file = cv2.imencode(".jpg", photo)[1].tobytes()
    strokes = [Stroke(1, [(500, 500), (11_500, 500)]), Stroke(2, [(4_000, 7_000), (8_000, 7_000)])]
    with running_stack() as stack, scribblecut.Client(stack.grpc_address) as client:
        image, upload_ms = timed(client.upload, file)
        call_ms = timed(client.segment, image, strokes=strokes)[1]
        peak = mebibytes(in_role(stack.process.pid, "worker's child")[0], "VmHWM")
    row = (
        f"{len(file) / 2**20:.0f}",
        f"{upload_ms / 1000:.1f}",
        f"{call_ms / 1000:.1f}",
        f"{peak:.0f}",
    )
    return table(("JPEG, MiB", "upload, s", "segment, s", "the worker's peak, MiB"), [row])
