"""Annotates in a real Label Studio: `make test-label-studio`. It records the calls for replay."""

import json
import re

import httpx
import pytest

import scribblecut
from loadtest.pages import DOCS
from loadtest.stack import running_stack
from loadtest.tools.browser import chromium
from loadtest.tools.label_studio import Editor, label_studio
from scribblecut import sample
from tests.gateway.web.hosts import host
from tests.gateway.web.label_studio_story import RECORDING, check_masks, predictions
from tests.gateway.web.sdk_codecs import brush_masks

KEY = "a-key-for-label-studio"
CONFIG = re.search("<View>.*</View>", (DOCS / "label-studio.md").read_text(), re.DOTALL)[0]


def _forwarding_to(url):
    def forward(request):
        headers = {"Authorization": request.headers["Authorization"]}
        reply = httpx.request(
            request.command, url + request.path, content=request.body, headers=headers
        )
        return reply.status_code, {"Content-Type": "application/json"}, reply.content

    return forward


def _new_task(studio, backend_url):
    project = studio.call("POST", "/api/projects/", json={"title": "cups", "label_config": CONFIG})
    file = {"file": ("coffee.jpg", sample.IMAGE.read_bytes())}
    studio.call("POST", f"/api/projects/{project['id']}/import", files=file)
    key = {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone", "basic_auth_pass": KEY}
    backend = {"project": project["id"], "url": backend_url, "title": "s", "is_interactive": True}
    backend = studio.call("POST", "/api/ml/", json=backend | key)
    assert backend["readable_state"] == "Connected"
    (task,) = studio.call("GET", f"/api/tasks/?project={project['id']}")["tasks"]
    return project["id"], task["id"], backend["id"]


def _annotate(editor):
    with editor.saving():
        editor.stroke(5, (200, 70), (240, 42), (300, 32), (355, 48))
        editor.stroke(7, (110, 30), (45, 120), (30, 260))
    editor.click(2, (285, 145))
    editor.click(2, (150, 250), negative=True)
    editor.box(4, (200, 90), (375, 198))
    editor.accept_and_submit()


@pytest.mark.timeout(900)
def test_what_is_drawn_accepted_and_exported_is_the_grpc_answer():
    with label_studio() as studio, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        personal_token = studio.log_in(page)
        settings = {"api_keys": KEY, "label_studio_url": studio.url}
        with (
            running_stack(**settings, label_studio_token=personal_token) as stack,
            host(_forwarding_to(stack.http_url)) as recorder,
            scribblecut.Client(stack.grpc_address, api_key=KEY) as client,
        ):
            project, task, _ = _new_task(studio, recorder.url)
            _annotate(Editor(page, f"{studio.url}/projects/{project}/data?task={task}"))
            (exported,) = studio.call("GET", f"/api/projects/{project}/export?exportType=JSON")
            regions = exported["annotations"][0]["result"]
            calls = [
                {"path": seen.path, "body": json.loads(seen.body)}
                for seen in recorder.seen
                if seen.path in ("/setup", "/predict")
            ]
            masks = [region for region in regions if region["from_name"] == "mask"]
            scribbles = check_masks(client, predictions(calls), masks)

        # The strokes, as we draw them from the draft, are those that the editor draws.
        strokes = brush_masks([region for region in regions if region["from_name"] == "strokes"])
        theirs, ours = (strokes[..., 3] >= 128).any(0), scribbles > 0
        assert (theirs & ours).sum() > 0.85 * (theirs | ours).sum()

        with running_stack(**settings, label_studio_token=studio.legacy_token) as stack:
            _, task, backend = _new_task(studio, stack.http_url)
            call = {"task": task, "context": predictions(calls)[-1]["params"]["context"]}
            reply = studio.call("POST", f"/api/ml/{backend}/interactive-annotating", json=call)
            assert [r["value"]["brushlabels"] for r in reply["data"]["result"]] == [["Coffee"]]

    setup = next(call for call in calls if call["path"] == "/setup")
    setup["body"]["access_token"] = "removed"
    kept = [setup, *(call for call in calls if call["path"] == "/predict")]
    RECORDING.write_text("[\n" + ",\n".join(map(json.dumps, kept)) + "\n]\n")
