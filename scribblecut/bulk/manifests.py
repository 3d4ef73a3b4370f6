"""Manifests: JSON Lines, and CSV as spreadsheets save it."""

import csv
import io
import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from scribblecut import wire
from scribblecut.bulk.items import Entry, check_item_id, check_text
from scribblecut.bulk.storage import absolute
from scribblecut.core.shapes import Stroke, as_label_id
from scribblecut.errors import InvalidParameterError, InvalidPromptError, ScribblecutError
from scribblecut.formats.requests import load_prompts
from scribblecut.formats.typed_text import parse_box
from scribblecut.v1.batches_pb2 import BatchItem

_CORNERS = ("x0", "y0", "x1", "y1")
_LABELS = ("box_label", "background", "unmarked")
_JSON = ("strokes", "boxes", "polygons")
_FIELDS = ("id", "image", "scribbles", "mask", "keep", "box", *_JSON, *_CORNERS, *_LABELS)
_ONE_LINE = set(_FIELDS) - set(_JSON)
_YES_OR_NO = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def _field_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def _number(name: str, value: Any) -> Any:
    """A cell's number. Whole ones may have been saved as 2.0, and fractions as 2,5."""
    if isinstance(value, str):
        if not re.fullmatch(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d{1,2})?", value):
            raise InvalidPromptError(f"{name} is {value!r}; give a plain number")
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", value):
            raise InvalidPromptError(
                f"{name} is {value!r}, which may be thousands or a fraction; save it plainly"
            )
        value = float(value.replace(",", "."))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _url(name: str, value: Any, folder: str) -> str:
    if not isinstance(value, str):
        shown = "missing" if value is None else repr(value)
        raise InvalidParameterError(f"{name} is {shown}; give a path or a URL")
    return absolute(check_text(name, value).replace("\\", "/"), folder)


def _box(name: str, given: Any) -> Any:
    if isinstance(given, str):
        return parse_box(given)
    return [_number(name, corner) for corner in given] if isinstance(given, list) else given


def _strokes(given: Any) -> list[Stroke]:
    try:
        return [
            Stroke(**stroke) for stroke in (json.loads(given) if isinstance(given, str) else given)
        ]
    except (TypeError, ValueError):
        raise InvalidPromptError(
            'strokes must be a list such as [{"label": 2, "points": [[120, 80]], "diameter": 9}]'
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's reader would keep the last of two boxes with one label, and lose an object."""
    names = Counter(name for name, _ in pairs)
    if twice := [name for name, count in names.items() if count > 1 and name.isdecimal()]:
        raise InvalidPromptError(f"label {twice[0]} is there twice; give each object its own id")
    return dict(pairs)


def _parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _by_label(name: str, row: Mapping[str, Any]) -> list[tuple[int, Any]]:
    given = row.get(name, {})
    try:
        found = _parse_json(given) if isinstance(given, str) else given
        return [(int(label), value) for label, value in found.items()]
    except (ValueError, AttributeError, RecursionError):
        example = "[40, 30, 200, 180]" if name == "boxes" else "[[[40, 30], [200, 30], [90, 180]]]"
        raise InvalidPromptError(
            f'{name} is {reprlib.repr(given)}; give JSON by label, as in {{"2": {example}}}'
        ) from None


def _yes_or_no(name: str, value: Any) -> bool:
    """A column of 0 and 1 that has gaps may have been saved as 0.0 and 1.0."""
    if (word := re.sub(r"[.,]0+$", "", str(value).strip().lower())) not in _YES_OR_NO:
        raise InvalidPromptError(f"{name} is {value!r}; give true or false")
    return _YES_OR_NO[word]


def _item(item_id: str, row: Mapping[str, Any], folder: str) -> BatchItem:
    item = BatchItem(id=check_item_id(item_id))
    item.image.url = _url("image", row.get("image"), folder)
    box = _box("box", row.get("box"))
    if box is None and row.keys() & _CORNERS:
        box = [_number(name, row.get(name, "")) for name in _CORNERS]
    labels = {name: _number(name, row[name]) for name in _LABELS if name in row}
    prompts = load_prompts(
        box=box,
        boxes={label: _box(f"boxes[{label}]", given) for label, given in _by_label("boxes", row)},
        polygons=dict(_by_label("polygons", row)),
        strokes=_strokes(row.get("strokes", ())),
        **labels,
    )
    wire.write_prompts(item.prompts, prompts)
    if "mask" in row:
        item.prompts.mask.url = _url("mask", row["mask"], folder)
    item.prompts.keep = _yes_or_no("keep", row.get("keep", False))
    if "scribbles" in row:
        item.prompts.scribbles.url = _url("scribbles", row["scribbles"], folder)
        item.prompts.unmarked = as_label_id("unmarked", labels.get("unmarked", 0))
    return item


def _entry(line: int, row: Mapping[str, Any], folder: str) -> Entry:
    row = {_field_name(name): value for name, value in row.items() if value not in (None, "")}
    file_name = str(row.get("image", "")).replace("\\", "/")
    item_id = str(row.get("id", file_name or f"line {line}"))
    try:
        return Entry(item_id, file_name, _item(item_id, row, folder).SerializeToString())
    except ScribblecutError as error:
        return Entry(item_id, file_name, problem=f"line {line}: {error}")


def read_json_lines(text: str, folder: str) -> Iterator[Entry]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                row = dict(_parse_json(line).items())
            except InvalidPromptError as error:
                yield Entry(f"line {number}", "", problem=f"line {number}: {error}")
            except (ValueError, AttributeError, RecursionError):
                yield Entry(f"line {number}", "", problem=f"line {number} is not one JSON object")
            else:
                yield _entry(number, row, folder)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The first line that has a column `image` and another of ours, and its delimiter."""
    for number, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if "image" in (names := set(map(_field_name, cells))) and len(names & {*_FIELDS}) > 1:
                return number, delimiter
    raise InvalidParameterError(
        "the manifest has no header row; it needs a column `image`, and one of prompts"
    )


def read_csv(text: str, folder: str) -> Iterator[Entry]:
    csv.field_size_limit(2**31 - 1)  # One cell may hold all of an image's polygons.
    lines = io.StringIO(text, newline="").readlines()
    above, delimiter = _find_header(lines)
    rows = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    try:
        names = [_field_name(cell) for cell in next(rows)]
        if twice := [name for name in _FIELDS if names.count(name) > 1]:
            raise InvalidParameterError(f"the manifest has two columns named {twice[0]}")
        for cells in ([cell.strip() for cell in row] for row in rows):
            line = above + rows.line_num
            if any(
                "\n" in cell for name, cell in zip(names, cells, strict=False) if name in _ONE_LINE
            ):
                raise csv.Error("a quote above it is not closed")
            if any(cells[len(names) :]):
                problem = (
                    f"line {line} has more cells than the header; quote any that has {delimiter!r}"
                )
                yield Entry(f"line {line}", "", problem=problem)
            elif any(cells) and list(map(_field_name, cells)) != names:
                row = dict(zip(names, cells, strict=False))
                # Between semicolons a point may group thousands, as a comma may elsewhere.
                for name in row.keys() & {*_CORNERS, *_LABELS} if delimiter == ";" else ():
                    row[name] = row[name].replace(".", ",")
                yield _entry(line, row, folder)
    except csv.Error as error:
        raise InvalidParameterError(f"line {above + rows.line_num} is not CSV: {error}") from None
