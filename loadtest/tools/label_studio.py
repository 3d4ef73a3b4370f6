"""A real Label Studio on loopback, with its telemetry and version check off, and its editor."""

import contextlib
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Page

from loadtest.tools.browser import Point, drag
from scribblecut.serve.processes import die_with_parent

PROGRAM = Path(__file__).parents[2] / "build/label-studio/bin/label-studio"
_USER = "scribblecut@example.com"
_QUIET = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
    # It takes a backend on loopback, and the webhook that it makes for one, only with these.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass(frozen=True)
class LabelStudio:
    url: str
    password: str
    legacy_token: str

    def call(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Authorization": f"Token {self.legacy_token}"}
        response = httpx.request(method, self.url + path, headers=headers, timeout=60, **options)
        assert response.is_success, response.text
        return response.json()

    def log_in(self, page: Page) -> str:
        """Returns a new personal access token."""
        page.goto(f"{self.url}/user/login/")
        page.fill("#email", _USER)
        page.fill("#password", self.password)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return self.call("POST", "/api/token/")["token"]


@contextlib.contextmanager
def label_studio() -> Iterator[LabelStudio]:
    port = free_port()
    server = LabelStudio(f"http://127.0.0.1:{port}", secrets.token_hex(12), secrets.token_hex(20))
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(PROGRAM, "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"),
            *(f"--data-dir={folder}", f"--username={_USER}", f"--password={server.password}"),
            *(f"--user-token={server.legacy_token}", "--enable-legacy-api-token"),
        ]
        own = dict.fromkeys(("HOME", "LABEL_STUDIO_BASE_DATA_DIR"), folder)
        with subprocess.Popen(
            command,
            env=os.environ | _QUIET | own,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            preexec_fn=die_with_parent(),
        ) as process:
            try:
                while process.poll() is None and not _answers(server.url):
                    time.sleep(0.5)
                yield server
            finally:
                process.kill()


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


class Editor:
    """A task with the sample. A label is named by its hot key, and points are in its pixels."""

    _TOOL = """() => {
        const image = Htx.annotationStore.selected.objects[0];
        const tool = image.getToolsManager().findSelectedTool();
        return tool?.dynamic && tool.toolName;
    }"""

    def __init__(self, page: Page, url: str) -> None:
        self._page = page
        page.goto(url)
        page.get_by_text("Auto-Annotation").click()
        page.wait_for_timeout(1000)

    def saving(self) -> Any:
        """Waits, at its end, for the draft to be saved."""
        return self._page.expect_response(lambda response: "/drafts" in response.url)

    def stroke(self, label: int, *points: Point) -> None:
        self._pick("BrushTool", label)
        drag(self._page, [self._at(point) for point in points], steps=3)

    def click(self, label: int, point: Point, negative: bool = False) -> None:
        self._pick("KeyPointTool", label)
        with self._suggesting():
            if negative:
                self._page.keyboard.down("Alt")
            self._page.mouse.click(*self._at(point))
            self._page.keyboard.up("Alt")

    def box(self, label: int, *corners: Point) -> None:
        self._pick("RectangleTool", label)
        with self._suggesting():
            drag(self._page, [self._at(corner) for corner in corners], steps=5)

    def accept_and_submit(self) -> None:
        self._page.wait_for_timeout(1000)
        self._page.get_by_test_id("bottombar-accept-suggestions-button").click()
        self._page.wait_for_timeout(1000)
        with self._page.expect_response(lambda response: "/annotations" in response.url):
            self._page.get_by_text("Submit", exact=True).click()

    def _suggesting(self) -> Any:
        return self._page.expect_response(lambda response: "interactive-annot" in response.url)

    def _pick(self, tool: str, label: int) -> None:
        """The smart button goes through the tools in turn, and each change drops the label."""
        self._page.wait_for_timeout(300)
        self._page.keyboard.press("u")
        for _ in range(10):
            if self._page.evaluate(self._TOOL) != tool:
                self._page.click("button.lsf-tool_smart:not([aria-label]) > .lsf-tool__icon")
        self._page.keyboard.press(str(label))

    def _at(self, point: Point) -> Point:
        box = self._page.locator(".konvajs-content").first.bounding_box()
        scale = box["width"] / 600
        return box["x"] + (point[0] + 0.5) * scale, box["y"] + (point[1] + 0.5) * scale
