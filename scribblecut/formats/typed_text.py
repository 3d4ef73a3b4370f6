"""Lists of numbers as people type them, on a command line or in a cell."""

import re

from scribblecut.errors import InvalidPromptError


def parse_numbers(text: str) -> list[float]:
    """The numbers of a list as people type or paste it, or none if it holds anything else."""
    try:
        return [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        return []


def parse_box(text: str) -> list[float]:
    if len(corners := parse_numbers(text)) != 4:
        raise InvalidPromptError(f"box is {text!r}; give x0,y0,x1,y1, such as 40,30,200,180")
    return corners
