"""Has a release store one of everything, as fixtures that every later version must open.

    RELEASE/.venv/bin/python tests/released/record.py tests/released/format-N

It uses only documented names, so it runs with the release's own Python.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scene import GREEN, GROUND, IMAGE, KEY, RED, RED_BOX, SCRIBBLES, STROKES, YELLOW, png

import scribblecut
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchItem, BatchSettings

COMMAND = [sys.executable, "-P", "-m", "scribblecut"]
FORMATS = ("png", "coco", "coco-polygons", "yolo", "geojson", "cutout", "overlay")
SLOW = {"method": "lellmann", "smoothness": 20, "tolerance": 0, "max_iterations": 100_000}


def items(*names):
    prompts = pb.Prompts(scribbles=pb.Image(encoded=SCRIBBLES))
    return [BatchItem(id=name, image=pb.Image(encoded=IMAGE), prompts=prompts) for name in names]


async def fill(client, ids, labels):
    """Leave finished work, and then work of each kind that waits behind a slow call."""
    image = await client.upload(IMAGE)
    ids["handle"] = image.handle
    ids["finished"] = await client.submit(image, box=RED_BOX, idempotency_key="task-17")
    labels["finished"] = (await client.wait(ids["finished"])).labels
    ids["failed"] = await client.submit(IMAGE, np.zeros((100, 200), np.uint8))

    session, interrupted = await client.session(image), await client.session(IMAGE)
    ids["session"], ids["interrupted"] = session.id, interrupted.id
    for step, strokes in enumerate(([GROUND, RED], [YELLOW], [GREEN])):
        result = await session.add(strokes=[STROKES[label] for label in strokes])
        labels[f"step-{step}"] = result.labels
    await interrupted.add(box=RED_BOX, box_label=5)

    batch = await client.batches.create(BatchSettings(exports={"formats": ["png"]}), "unfinished")
    ids["batch"] = batch.id
    await client.batches.feed(batch.id, items("a", "b"), 0)
    while (await client.batches.collect(batch.id, 0))[0].ended < 2:
        pass

    # Its deadline has passed by the time that the fixture is opened, so it does not run again.
    noise = np.random.default_rng(0).integers(0, 256, (25, 50, 3), np.uint8)
    noise = png(noise.repeat(16, 0).repeat(16, 1))
    slow = asyncio.create_task(client.segment(noise, strokes=STROKES.values(), **SLOW))
    await asyncio.sleep(0.5)
    await client.batches.feed(batch.id, items("c", "d", "e"), 2)
    ids["waiting"] = await client.submit(IMAGE, SCRIBBLES)
    ids["waiting_by_handle"] = await client.submit(
        await client.upload(IMAGE), box=RED_BOX, method="alpha-expansion"
    )
    edit = asyncio.create_task(interrupted.add(strokes=[scribblecut.Stroke(5, [(35, 50)])]))
    await asyncio.sleep(0.5)
    assert not any(task.done() for task in (slow, edit))


async def record_service(folder, scratch):
    flags = ["--grpc-port=0", "--http-port=0", "--cpu-workers=1", f"--data-dir={scratch}"]
    environment = os.environ | {"SCRIBBLECUT_API_KEYS": KEY}
    ids, labels = {}, {}
    with subprocess.Popen(
        [*COMMAND, "serve", *flags], env=environment, stdout=subprocess.PIPE, text=True
    ) as serve:
        try:
            ready = next(line for line in serve.stdout if line.startswith("Scribblecut is ready"))
            address = ready.split()[4].rstrip(",")
            await fill(scribblecut.AsyncClient(address, api_key=KEY, timeout=20), ids, labels)
        finally:
            serve.kill()  # A gentle stop would finish the work that is meant to be left waiting.
    await asyncio.sleep(1)
    transient = shutil.ignore_patterns("lock", "redis.log", "redis.sock")
    shutil.copytree(scratch, folder / "data", ignore=transient)
    (folder / "ids.json").write_text(json.dumps(ids, indent=2) + "\n")
    np.savez_compressed(folder / "labels.npz", **labels)


def record_bulk(folder):
    stroke = {"label": RED, "points": [[35, 50]]}
    rows = [
        {"id": "scribbles", "image": "image.png", "scribbles": "scribbles.png"},
        {"id": "a/box", "image": "image.png", "box": RED_BOX, "box_label": 9, "background": 0},
        {"id": "click", "image": "image.png", "box": RED_BOX, "strokes": [stroke]},
    ]
    folder.mkdir()
    (folder / "image.png").write_bytes(IMAGE)
    (folder / "scribbles.png").write_bytes(SCRIBBLES)
    (folder / "list.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    formats = [f"--format={name}" for name in FORMATS]
    subprocess.run(
        [*COMMAND, "bulk", "list.jsonl", "-o", "masks", *formats], cwd=folder, check=True
    )


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir()
    with tempfile.TemporaryDirectory() as data_dir:
        asyncio.run(record_service(target, data_dir))
    record_bulk(target / "bulk")
