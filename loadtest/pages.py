"""Puts measured tables into the docs, between `<!-- NAME -->` and `<!-- end -->`."""

import argparse
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from loadtest.timing import use_one_thread

DOCS = Path(__file__).parents[1] / "docs"


def fill(page: Path, name: str, text: str) -> None:
    block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    filled, found = block.subn(lambda m: f"{m[1]}\n{text}\n{m[2]}", page.read_text("utf-8"))
    if found != 1:
        raise SystemExit(f"{page} has {found} places for {name}")
    page.write_text(filled, "utf-8")


def regenerate(page: Path, sections: Mapping[str, Callable[[Path], str]]) -> None:
    """The command line of a page. Each section takes the folder of benchmark sets."""
    parser = argparse.ArgumentParser(description=f"Measure the tables of docs/{page.name} again.")
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = parser.parse_args()
    use_one_thread()
    for name in options.only:
        text = sections[name](options.data)
        print(f"{name}\n\n{text}", flush=True)
        fill(page, name, text)
