"""The files that speak of a whole run: its settings, its report, COCO's sets and the review."""

import csv
import io
import itertools
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from itertools import batched
from typing import Any
from urllib.parse import quote

import yaml
from jinja2 import Environment

from scribblecut import __version__, wire
from scribblecut.bulk import storage
from scribblecut.bulk.items import Dataset, Entry
from scribblecut.bulk.output import FOLDERS, GATHERED, OWN, REVIEW, Output
from scribblecut.bulk.roots import Roots
from scribblecut.bulk.run import Ending
from scribblecut.core.methods import check_method
from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.v1.batches_pb2 import BatchSettings

Ended = list[tuple[Entry, Ending]]

_SUMMARIES = ("report.csv", "review.html", "yolo.yaml", *(f"{name}.json" for name in GATHERED))
_PAGE = 200  # pictures
_READ_AT_ONCE = 200


def _our_names(output: Output) -> list[str]:
    return [output.locate(name) for name in (*FOLDERS, "run.json", *_SUMMARIES)]


def check_folder(output: Output, source: str, dataset: Dataset) -> None:
    """Refuse an output that would overwrite an input, or files that no run wrote."""
    ours = Roots(_our_names(output))
    items = (entry.item() for entry in dataset.entries)
    urls = {
        source,
        *(i.url.rpartition("/")[0] for item in items for i in storage.files_of(item)),
    }
    if inside := next((url for url in urls if url and ours.allow(url)), None):
        raise InvalidParameterError(
            f"the output would overwrite the input {inside!r}; give another folder"
        )
    with storage.using(output.url, "write") as store:
        if not store.exists(output.locate(f"{OWN}/ours")):
            for name in filter(store.exists, _our_names(output)):
                raise InvalidParameterError(
                    f"{name!r} is there already, and from no earlier run; give another folder"
                )


def begin(output: Output, settings: BatchSettings) -> None:
    """Make the folder ours, and record what will run."""
    output.write(f"{OWN}/ours", b"")
    # They would describe files that this run is about to change.
    for name in ("report.csv", *(f"{kind}.json" for kind in GATHERED if kind in output.formats)):
        output.remove(name)
    method, device, given = wire.read_choices(settings)
    run = {
        "scribblecut": __version__,
        "method": method,
        "device": device,
        "parameters": asdict(check_method(method, device, given)),
        "formats": output.formats,
        "simplify": settings.exports.simplify_pixels,
        **{
            name: value for name, value in vars(wire.read_detail(settings.exports)).items() if value
        },
    }
    output.write("run.json", json.dumps(run, indent=2).encode() + b"\n")


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def _write_report(output: Output, ended: Ended) -> None:
    text = io.StringIO()
    rows = csv.writer(text, quoting=csv.QUOTE_ALL)
    rows.writerow(("id", "image", "status", "certainty", "error"))
    for entry, ending in ended:
        certainty = "" if ending.certainty is None else f"{ending.certainty:.3f}"
        rows.writerow(
            map(_inert, (entry.id, entry.file_name, ending.status, certainty, ending.error))
        )
    # With the mark, Excel reads it as UTF-8.
    output.write("report.csv", text.getvalue().encode("utf-8-sig", "backslashreplace"))


def _parts(output: Output, kind: str, entries: list[Entry]) -> Iterator[Any]:
    for some in batched(entries, _READ_AT_ONCE):
        urls = [output.locate(output.relative(kind, entry.id)) for entry in some]
        with storage.using(output.url, "read") as store:
            parts = store.cat_ranges(urls, [None] * len(urls), [None] * len(urls), on_error="raise")
        yield from map(json.loads, parts)


def _write_coco(output: Output, kind: str, dataset: Dataset, good: list[Entry]) -> None:
    """Join the items' COCO files, one at a time to save memory. Ids from the input are kept."""
    images, categories, comma = [], {c["id"]: c for c in dataset.categories}, b""
    taken = (
        box.id
        for entry in good
        if entry.image_id is not None
        for box in entry.item().detections.boxes
    )
    new_ids = itertools.count(max(taken, default=0) + 1)
    with output.writing(f"{kind}.json") as file:
        file.write(b'{"info":{"description":"Masks by Scribblecut"},"annotations":[')
        for number, (entry, part) in enumerate(
            zip(good, _parts(output, kind, good), strict=True), 1
        ):
            image_id = number if entry.image_id is None else entry.image_id
            named = {"id": image_id, "file_name": entry.file_name, "item_id": entry.id}
            images.append(json.dumps(part["images"][0] | named))
            own = entry.image_id is not None and all(
                b.HasField("id") for b in entry.item().detections.boxes
            )
            for annotation in part["annotations"]:
                annotation |= {"image_id": image_id} | ({} if own else {"id": next(new_ids)})
                file.write(comma + json.dumps(annotation, separators=(",", ":")).encode())
                comma = b",\n"
            categories = {c["id"]: c for c in part["categories"]} | categories
        listed = json.dumps(sorted(categories.values(), key=lambda category: category["id"]))
        file.write(f'],"images":[{",".join(images)}],"categories":{listed}}}\n'.encode())


def _rank(ending: Ending) -> float:
    return -1 if ending.error else 2 if ending.certainty is None else ending.certainty


def _write_review(output: Output, ended: Ended) -> None:
    source = files(__package__).joinpath("review.html.jinja").read_text("utf-8")
    template = Environment(autoescape=True, trim_blocks=True).from_string(source)
    shown = sorted(ended, key=lambda pair: _rank(pair[1]))
    pages = ["review.html", *(f"review-{n}.html" for n in range(2, -(-len(shown) // _PAGE) + 1))]
    for number, page in enumerate(pages):
        cards = [
            (entry, ending, "" if ending.error else quote(output.relative(REVIEW, entry.id)))
            for entry, ending in shown[number * _PAGE : (number + 1) * _PAGE]
        ]
        html = template.render(cards=cards, pages=pages, number=number, total=len(shown))
        output.write(page, html.encode(errors="backslashreplace"))


def finish(output: Output, dataset: Dataset, ended: Ended) -> None:
    good = [entry for entry, ending in ended if ending.status != "failed"]
    # An item that has failed keeps no mask of earlier inputs. A repeated id's are the first's.
    for item_id in {entry.id for entry, _ in ended} - {entry.id for entry in good}:
        with suppress(ScribblecutError, ValueError):
            output.forget(item_id)
    for kind in GATHERED:
        if kind in output.formats:
            _write_coco(output, kind, dataset, good)
    if "yolo" in output.formats and dataset.categories:
        names = {category["id"]: category.get("name", "") for category in dataset.categories}
        # Trainers want every class from 0 on.
        names = {id_: names.get(id_, f"unused {id_}") for id_ in range(min(max(names), 65_535) + 1)}
        output.write("yolo.yaml", yaml.safe_dump({"names": names}, allow_unicode=True).encode())
    _write_review(output, ended)
    _write_report(output, ended)
    if storage.is_local(output.url):  # Whatever a killed process was writing.
        shutil.rmtree(output.locate(f"{OWN}/partial"), ignore_errors=True)
