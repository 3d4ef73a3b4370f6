"""Draws on the sample in the playground, and saves the README's picture of that."""

import numpy as np
from scipy.interpolate import CubicSpline

from loadtest.pages import DOCS
from loadtest.stack import running_stack
from loadtest.tools.browser import Playground, chromium

# Model-labelled.
STROKES = {
    "Cup and saucer": [
        [(200, 70), (240, 42), (300, 32), (355, 48), (390, 90)],
        [(170, 190), (115, 230), (120, 290), (190, 350), (290, 370), (400, 340)],
        [(205, 195), (240, 240), (290, 255)],
        [(425, 130), (455, 190), (455, 260)],
    ],
    "Coffee": [[(235, 145), (285, 132), (340, 148)]],
    "Spoon": [[(350, 305), (368, 270), (385, 240)], [(413, 80), (406, 105), (398, 140)]],
}
BACKGROUND = [[(110, 30), (45, 120), (30, 260), (70, 370)], [(480, 40), (555, 150), (530, 360)]]


def _curve(points: list) -> list:
    return CubicSpline(range(len(points)), points)(np.linspace(0, len(points) - 1, 25)).tolist()


def main() -> None:
    with running_stack() as stack, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 760}, device_scale_factor=1.25)
        playground = Playground(page, stack.http_url)
        playground.shows("coffee.jpg")
        for number, (name, strokes) in enumerate(STROKES.items()):
            playground.press(*"n"[:number])
            page.locator("#labels input").last.fill(name)
            for points in strokes:
                playground.draw(*_curve(points))
        for points in BACKGROUND:
            playground.draw(*_curve(points), button="right")
        page.mouse.move(0, 0)
        page.screenshot(path=DOCS / "images/playground.jpg", quality=85)


if __name__ == "__main__":
    main()
