"""Headless Chromium, and a hand that uses the playground in it."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

Point = tuple[float, float]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The system's. It can look up no name but localhost, and those under `.example`."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        raise SystemExit("chromium is not on PATH; `make chromium` installs it")
    names = "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--disable-quic", f"--host-resolver-rules={names}"]
        with playwright.chromium.launch(executable_path=path, args=arguments) as browser:
            yield browser


def drag(page: Page, points: Sequence[Point], button: str = "left", steps: int = 1) -> None:
    page.mouse.move(*points[0])
    page.mouse.down(button=button)
    for point in points[1:]:
        page.mouse.move(*point, steps=steps)
    page.mouse.up(button=button)


class Playground:
    """Points are in the pixels of an image that is fitted to the window."""

    def __init__(self, page: Page, url: str) -> None:
        self.page, self.errors = page, []
        page.on("pageerror", self.errors.append)
        page.goto(url)

    def shows(self, name: str) -> None:
        """Wait for this file to be open."""
        title = self.page.locator("#file-name", has_text=name).text_content()
        self.size = [int(side) for side in title.rpartition(" · ")[2].split(" \u00d7 ")]
        self.settle()

    def settle(self) -> None:
        self.page.wait_for_selector("main[aria-busy=false]")

    def on_page(self, point: Point) -> Point:
        """The middle of a pixel."""
        box, (width, height) = self.page.locator("#stage").bounding_box(), self.size
        margin = 2 * min(48, box["width"] / 30)
        scale = min((box["width"] - margin) / width, (box["height"] - margin) / height)
        return (
            box["x"] + box["width"] / 2 + scale * (point[0] + 0.5 - width / 2),
            box["y"] + box["height"] / 2 + scale * (point[1] + 0.5 - height / 2),
        )

    def draw(self, *points: Point, button: str = "left", steps: int = 1) -> None:
        drag(self.page, [self.on_page(point) for point in points], button, steps)
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def download(self, form: str = "png") -> Path:
        self.page.select_option("#format", form)
        with self.page.expect_download() as download:
            self.page.click("#download")
        return download.value.path()
