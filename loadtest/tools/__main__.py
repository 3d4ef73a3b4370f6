"""Times a stroke in the playground and a click through CVAT's route, beside the same by gRPC."""

import base64
import io
import json
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from PIL import Image, ImageOps

import scribblecut
from loadtest.pages import DOCS, regenerate
from loadtest.stack import running_stack
from loadtest.timing import processor, table, timed
from loadtest.tools.browser import Playground, chromium
from scribblecut import Stroke, sample

_WATCH = """() => {
    window.waits = [];
    let lifted;
    addEventListener("pointerup", (event) => (lifted = event.timeStamp), true);
    new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - lifted)))
        .observe(document.getElementById("status"), { childList: true });
}"""


def _row(name: str, milliseconds: list[float]) -> tuple[str, ...]:
    return name, *(f"{value:.0f}" for value in np.percentile(milliseconds, (50, 95)))


def _table(rows: list[tuple[str, ...]]) -> str:
    return table((f"ms, on two cores of an {processor()}", "median", "95th percentile"), rows)


def playground(_: Path) -> str:
    rng = np.random.default_rng(0)
    starts = rng.uniform((60, 60), (540, 340), (60, 1, 2))
    lines = (starts + rng.normal(0, 4, (60, 20, 2)).cumsum(1)).tolist()
    strokes = [Stroke(2 - n % 2, line, 5) for n, line in enumerate(lines)]
    with running_stack() as stack, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        hand = Playground(page, stack.http_url)
        hand.shows("coffee.jpg")
        page.evaluate(_WATCH)
        for stroke in strokes:
            hand.draw(*stroke.points, button="left" if stroke.label == 2 else "right")
            page.wait_for_timeout(100)
        waits = page.evaluate("waits")
        with (
            scribblecut.Client(stack.grpc_address) as client,
            client.session(sample.IMAGE, background=1) as session,
        ):
            direct = [timed(session.add, strokes=[stroke])[1] for stroke in strokes]
    return _table([_row("pen up to the new overlay's frame", waits), _row("gRPC", direct)])


def cvat(data: Path) -> str:
    rng, times = np.random.default_rng(0), {}
    with (
        running_stack(cvat_port=0) as stack,
        httpx.Client(base_url=stack.cvat_url) as tool,
        scribblecut.Client(stack.grpc_address) as client,
    ):
        for photo in sorted((data / "photos").glob("*.jpg")):
            frame = ImageOps.fit(Image.open(photo), (1920, 1080))
            points = rng.uniform((300, 200), (1620, 880), (10, 2)).tolist()
            for form in ("JPEG", "PNG"):
                frame.save(file := io.BytesIO(), form, quality=95)
                text, handle = (
                    base64.b64encode(file.getvalue()).decode(),
                    client.upload(file.getvalue()),
                )
                for count in range(1, len(points) + 1):
                    clicks = {"pos_points": points[:count:2], "neg_points": points[1:count:2]}
                    body = json.dumps({"image": text, **clicks}).encode()
                    reply, ms = timed(tool.post, "/", content=body)
                    reply.raise_for_status()
                    which = "a further" if count > 1 else "the first"
                    times.setdefault(f"{which} click, {form}", []).append(ms)
                for count in range(1, len(points) + 1):
                    strokes = [Stroke(2 - n % 2, [p]) for n, p in enumerate(points[:count])]
                    ms = timed(partial(client.segment, handle, background=1), strokes=strokes)[1]
                    times.setdefault("a further click by gRPC and a handle", []).extend(
                        [ms][: count - 1]
                    )
    return _table([_row(*entry) for entry in sorted(times.items())])


if __name__ == "__main__":
    regenerate(DOCS / "benchmarks.md", {"playground": playground, "cvat": cvat})
