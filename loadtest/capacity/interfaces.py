"""Every feature through every interface, on a small and a large photograph."""

import base64
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
from PIL import Image, ImageOps

import scribblecut
from loadtest.stack import Stack, running_stack, started
from loadtest.timing import table, timed
from scribblecut import Stroke
from scribblecut.core.methods import BUILT_IN
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.v1.batches_pb2 import BatchItem, BatchSettings

_SIZES = ((640, 480), (4000, 3000))
_CONFIG = """<View><Image name="i" value="$i"/>
<BrushLabels name="b" toName="i"><Label value="A"/></BrushLabels></View>"""
_FOR_LARGE_IMAGES = ("auto", "mean-shift")  # The others solve every pixel, for minutes.
_QUICK_MS = 400  # A call that takes less is made three times more, and the median is taken.


def _milliseconds(call: Callable[[], object]) -> str:
    first = timed(call)[1]
    return f"{np.median([timed(call)[1] for _ in range(3)]) if first < _QUICK_MS else first:,.0f}"


def _calls(file: Path, stack: Stack, client: scribblecut.Client, web: httpx.Client) -> dict:
    data, size = file.read_bytes(), np.array(Image.open(file).size)
    lines = {2: [(0.4, 0.5), (0.6, 0.55)], 1: [(0.1, 0.1), (0.9, 0.15)]}
    strokes = [Stroke(label, line * size) for label, line in lines.items()]
    box, click = np.outer((0.3, 0.7), size).ravel().astype(int).tolist(), (size / 2).tolist()
    places = iter(np.random.default_rng(0).uniform(0.3, 0.7, (100, 2)) * size)
    result, handle = scribblecut.segment(data, strokes=strokes), client.upload(data)
    local, remote = scribblecut.Session(data), client.session(handle)
    for session in (local, remote):
        session.add(strokes=strokes)
    text = base64.b64encode(data).decode()
    point = {"type": "keypoint", "to_name": "i", "value": {"x": 50, "y": 50}}
    task = {"tasks": [{"id": 1, "data": {"i": f"data:image/jpeg;base64,{text}"}}]}
    predict = json.dumps(
        task | {"label_config": _CONFIG, "params": {"context": {"result": [point]}}}
    )
    invoke = json.dumps({"image": text, "pos_points": [click]})
    for url, body in ((stack.cvat_url, invoke), (f"{stack.http_url}/predict", predict)):
        web.post(url, content=body).raise_for_status()

    def batch() -> None:
        made = client.batches.create(BatchSettings(exports={"formats": ["png"]}))
        corners = dict(zip(("x0", "y0", "x1", "y1"), box, strict=True))
        item = BatchItem(id="1", image={"encoded": data}, prompts={"box": corners})
        client.batches.feed(made.id, [item], 0, seal=True)
        while not client.batches.collect(made.id, 0)[1]:
            pass

    def command() -> None:
        flags = ("--box", ",".join(map(str, box)), "-o", str(file.with_name("mask.png")))
        with started("segment", str(file), *flags) as process:
            process.wait()

    calls = {}
    for where, segment in (("library", scribblecut.segment), ("gRPC", client.segment)):
        for name in BUILT_IN if size[0] < 1000 else _FOR_LARGE_IMAGES:
            calls[f"strokes, `{name}`", where] = lambda s=segment, m=name: s(
                data, strokes=strokes, method=m
            )
        calls["a box", where] = lambda s=segment: s(data, box=box)
        calls["a click", where] = lambda s=segment: s(data, strokes=[Stroke(2, [click])])
        calls["strokes, with confidence", where] = lambda s=segment: s(
            data, strokes=strokes, confidence=True
        )
    for where, session in (("library", local), ("gRPC", remote)):
        calls["an edit", where] = lambda s=session: s.add(strokes=[Stroke(1, [next(places)])])
        calls["an undo", where] = session.undo
    for form in FORMATS:
        calls[f"export as `{form}`", "library"] = lambda f=form: scribblecut.export(
            result, f, image=data
        )
    return calls | {
        ("an upload", "gRPC"): lambda: client.delete_image(client.upload(data)),
        ("a box", "job"): lambda: client.wait(client.submit(data, box=box)),
        ("a box", "batch of one"): batch,
        ("a box", "command"): command,
        ("a click, image known", "gRPC"): lambda: client.segment(
            handle, strokes=[Stroke(2, [click])]
        ),
        ("a click, image known", "CVAT"): lambda: web.post(stack.cvat_url, content=invoke),
        ("a click, image known", "Label Studio"): lambda: web.post(
            f"{stack.http_url}/predict", content=predict
        ),
    }


def interfaces(data: Path) -> str:
    photo, rows = Image.open(sorted((data / "photos").glob("*.jpg"))[1]), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        running_stack(cvat_port=0) as stack,
        scribblecut.Client(stack.grpc_address) as client,
        httpx.Client(timeout=100) as web,
    ):
        for size in (_SIZES[0], *_SIZES):  # The first pass only loads the library's solvers.
            ImageOps.fit(photo, size).save(file := Path(folder, "photo.jpg"), quality=92)
            for (feature, where), call in _calls(file, stack, client, web).items():
                rows.setdefault(feature, {}).setdefault(where, {})[size] = _milliseconds(call)
    lines = [
        (
            feature,
            *(" / ".join(times.pop(where, {}).values()) for where in ("library", "gRPC")),
            "; ".join(f"{where} {' / '.join(both.values())}" for where, both in times.items()),
        )
        for feature, times in rows.items()
    ]
    return table(("ms, small / large", "library", "gRPC", "otherwise"), lines)
