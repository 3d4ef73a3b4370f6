"""Puts measured tables into the docs, between `<!-- NAME -->` and `<!-- end -->`."""

import argparse
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from loadtest.timing import use_one_thread

DOCS = Path(__file__).parents[1] / "docs"

_OPTIONS = {
    "every": {"type": int, "metavar": "N", "help": "take every Nth case, and leave the page alone"},
    "method": {"choices": ("auto", "learned"), "help": "score this one, and leave the page alone"},
}


def fill(page: Path, name: str, text: str) -> None:
    block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    filled, found = block.subn(lambda m: f"{m[1]}\n{text}\n{m[2]}", page.read_text("utf-8"))
    if found != 1:
        raise SystemExit(f"{page} has {found} places for {name}")
    page.write_text(filled, "utf-8")


def regenerate(page: Path, sections: Mapping[str, Callable[..., str]]) -> None:
    """The command line of a page.

    Each section takes the folder of benchmark sets, and perhaps `every` and `method`. With either
    option, only the sections that take it run by default, and their tables are only printed.
    """
    takes = {name: inspect.signature(run).parameters.keys() for name, run in sections.items()}
    parser = argparse.ArgumentParser(description=f"Measure the tables of docs/{page.name} again.")
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--only", nargs="+", choices=sections)
    for option, settings in _OPTIONS.items():
        if any(option in own for own in takes.values()):
            parser.add_argument(f"--{option}", **settings)
    options = parser.parse_args()
    given = {name: value for name in _OPTIONS if (value := getattr(options, name, None))}
    use_one_thread()
    for name in options.only or [name for name in sections if given.keys() <= takes[name]]:
        text = sections[name](
            options.data, **{key: given[key] for key in given.keys() & takes[name]}
        )
        print(f"{name}\n\n{text}", flush=True)
        if not given:
            fill(page, name, text)
