"""The playground, in a real browser."""

import base64
import io
import json

import httpx
import numpy as np
import pytest
from PIL import Image
from redis import Redis

import scribblecut
from loadtest.stack import running_stack
from loadtest.tools.browser import Playground, chromium
from scribblecut import Stroke, sample
from scribblecut.formats.images import read_image
from scribblecut.formats.mask_formats import FORMATS
from tests.gateway.web.hosts import host
from tests.support.service import eventually, two_halves

COFFEE, TABLE = [(240, 145), (330, 140)], [(40, 100), (30, 300)]
CUP = [(200, 70), (240, 42), (300, 32)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 760}, has_touch=True) as context:
        context.set_default_timeout(30_000)
        yield context.new_page()


@pytest.fixture
def playground(page, stack):
    asked = []
    page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
    opened = Playground(page, stack.http_url)
    opened.shows("coffee.jpg")
    yield opened
    assert not opened.errors
    assert all(url.startswith(stack.http_url) for url in asked)


def mask(playground):
    return np.array(Image.open(playground.download()))


def in_a_session(*prompts, image=sample.IMAGE, method="auto"):
    """A prompt is a box, or a label and its points."""
    session = scribblecut.Session(image, background=1, method=method)
    for prompt in prompts:
        drawn = {"box": prompt} if len(prompt) == 4 else {"strokes": [Stroke(*prompt, 5)]}
        result = session.add(**drawn)
    return result.labels


def seen(playground):
    playground.page.mouse.move(0, 0)
    middle = {"x": 150, "y": 120, "width": 780, "height": 560}  # clear of the hint and the status
    return playground.page.screenshot(clip=middle)


def test_strokes_undo_and_redo_give_the_labels_of_a_session(playground):
    blank = seen(playground)
    playground.draw(*COFFEE)
    playground.draw(*TABLE, button="right")
    two = seen(playground)
    playground.press("n")
    playground.draw(*CUP)
    assert len({blank, two, seen(playground)}) == 3
    assert "auto took" in playground.page.text_content("#status")
    expected = in_a_session((2, COFFEE), (1, TABLE), (3, CUP))
    np.testing.assert_array_equal(mask(playground), expected)
    playground.press("Control+z")
    assert seen(playground) == two
    playground.press("Control+Shift+z")
    np.testing.assert_array_equal(mask(playground), expected)
    playground.page.click("#clear")
    playground.settle()
    assert (seen(playground), playground.page.is_disabled("#download")) == (blank, True)


def test_a_box_the_eraser_and_another_method(playground):
    playground.draw(*TABLE)
    playground.press("r")
    playground.draw((199.6, 89.6), (374.6, 197.6))
    playground.press("e", *"]" * 15)
    playground.draw(*TABLE)
    box = (200, 90, 375, 198)
    np.testing.assert_array_equal(mask(playground), in_a_session(box))
    playground.page.select_option("#method", "mean-shift")
    playground.settle()
    np.testing.assert_array_equal(mask(playground), in_a_session(box, method="mean-shift"))


def test_each_label_has_a_box_of_its_own(playground):
    def box(label, x0, y0, x1, y1):
        playground.press(str(label))
        playground.draw((x0 - 0.4, y0 - 0.4), (x1 - 0.4, y1 - 0.4))
        return session.add(boxes={label: (x0, y0, x1, y1)}).labels

    def outlines():
        return playground.page.locator("#sheet svg g > *").count()

    session = scribblecut.Session(sample.IMAGE, background=1)
    playground.press("r", "n")
    box(2, 20, 20, 120, 120)
    one = outlines()
    box(3, 330, 220, 430, 330)
    labels = box(2, 200, 90, 375, 198)
    np.testing.assert_array_equal(mask(playground), labels)
    assert (np.unique(labels).tolist(), outlines()) == ([1, 2, 3], 2 * one)
    playground.press("e")
    playground.draw((200, 100), (200, 150))  # The box that this one replaced does not come back.
    alone = scribblecut.segment(sample.IMAGE, boxes={3: (330, 220, 430, 330)}).labels
    np.testing.assert_array_equal(mask(playground), alone)
    playground.press("Control+z")
    playground.page.select_option("#method", "mean-shift")
    playground.settle()
    assert (np.unique(mask(playground)).tolist(), outlines()) == ([1, 2], one)


def test_uncertain_areas_change_the_picture_and_not_the_labels(playground):
    playground.draw(*COFFEE)
    playground.draw(*CUP)
    labels, plain = mask(playground), seen(playground)
    playground.press("u")
    shaded = seen(playground)
    assert shaded != plain
    playground.draw(*TABLE)
    playground.press("Control+z")
    assert seen(playground) == shaded
    np.testing.assert_array_equal(mask(playground), labels)


def test_every_format_is_the_librarys_and_a_name_stays_text(playground):
    name = '<img src=x> "é"'
    playground.page.locator("#labels input").last.fill(name)
    playground.draw(*COFFEE)
    playground.page.locator("#labels .remove").last.click()
    playground.press("n", "Control+z")
    labels, options = in_a_session((2, COFFEE)), {"background": 1, "label_names": {2: name}}
    for form in FORMATS:
        expected = scribblecut.export(labels, form, image=sample.IMAGE, **options)
        assert playground.download(form).read_bytes() == expected, form
    assert json.loads(playground.download("coco").read_text())["categories"][0]["name"] == name


def test_a_finger_and_a_pen_draw_and_two_fingers_zoom(playground):
    devtools = playground.page.context.new_cdp_session(playground.page)

    def touch(*moments):
        for kind, points in zip(("Start", "Move", "End"), (*moments, []), strict=True):
            places = [dict(zip("xy", playground.on_page(p), strict=True)) for p in points]
            devtools.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": places}
            )
        playground.page.evaluate("new Promise(requestAnimationFrame)")
        playground.settle()

    touch(COFFEE[:1], COFFEE[1:])
    touch([(250, 200), (350, 200)], [(200, 200), (400, 200)])
    x, y = playground.on_page((100, 100))  # It now shows the pixel at (200, 150).
    pen = {"x": x, "y": y, "button": "left", "pointerType": "pen", "clickCount": 1}
    playground.press("1")
    for kind in ("mousePressed", "mouseReleased"):
        devtools.send("Input.dispatchMouseEvent", pen | {"type": kind})
    playground.settle()
    np.testing.assert_array_equal(mask(playground), in_a_session((2, COFFEE), (1, [(200, 150)])))


@pytest.mark.parametrize(("form", "turn"), [("TIFF", 6), ("JPEG", 6), ("WEBP", 3), ("PNG", 3)])
def test_a_dropped_file_is_drawn_on_as_displayed(playground, form, turn):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = turn
    Image.fromarray(two_halves()[0]).save(file, form, exif=exif)
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    playground.page.evaluate(drop, list(b"no image"))
    assert "not an image" in playground.page.text_content("#problem:visible")
    playground.page.evaluate(drop, list(file.getvalue()))
    playground.shows("dropped")
    shown = playground.page.locator("#sheet canvas").evaluate("canvas => canvas.toDataURL()")
    shown = Image.open(io.BytesIO(base64.b64decode(shown.partition(",")[2]))).convert("RGB")
    assert np.abs(np.int32(shown) - read_image(file.getvalue())).mean() < 10
    playground.draw((10, 40), (20, 40))
    expected = in_a_session((2, [(10, 40), (20, 40)]), image=file.getvalue())
    np.testing.assert_array_equal(mask(playground), expected)


def test_it_asks_for_a_key_and_outlives_its_session_and_image(page):
    key = "a-key-for-the-playground"
    with running_stack(api_keys=key, idle_seconds=1) as stack:
        playground = Playground(page, stack.http_url)
        page.fill("#key", key)
        page.keyboard.press("Enter")
        playground.shows("coffee.jpg")
        playground.draw(*COFFEE)
        eventually(lambda: not Redis.from_url(stack.redis_url).keys("*:image:*"))
        playground.draw(*CUP)
        np.testing.assert_array_equal(mask(playground), in_a_session((2, COFFEE), (2, CUP)))
        for path in ("playground/upload", "playground/edit", "predict", "setup", "cvat"):
            assert httpx.post(f"{stack.http_url}/{path}").status_code == 401
        assert httpx.get(f"{stack.http_url}/health", auth=("anyone", key)).status_code == 200


@pytest.mark.parametrize("name", ["127.0.0.1", "gateway.example"])
def test_a_page_from_another_origin_cannot_use_either_port(page, stack, name):
    with host(lambda _: (200, {"Content-Type": "text/html"}, b"<p>")) as foreign:
        page.goto(foreign.url)
        for url in (f"{stack.http_url}/playground/upload", f"{stack.cvat_url}/"):
            url = url.replace("127.0.0.1", name)
            with page.expect_response(url) as response:
                page.evaluate("u => fetch(u, {method: 'POST', mode: 'no-cors', body: 'x'})", url)
            assert response.value.status == 403
    # A public name may be anyone's, pointed at this machine. A link to the page itself works.
    status = page.goto(stack.http_url.replace("127.0.0.1", name)).status
    assert status == (200 if name == "127.0.0.1" else 403)
