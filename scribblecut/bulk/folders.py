"""A folder of images, with scribbles beside them or YOLO's boxes."""

import os
import posixpath
from collections.abc import Iterator

from scribblecut.bulk import storage
from scribblecut.bulk.detections import read_yolo_boxes
from scribblecut.bulk.items import Entry, check_item_id, ids_of_files
from scribblecut.bulk.output import FOLDERS, OWN
from scribblecut.errors import InvalidPromptError, ScribblecutError
from scribblecut.v1.batches_pb2 import BatchItem

_IMAGES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
_IMAGES |= {".bmp", ".gif", ".jp2", ".ppm", ".pgm"}
_TAGS = (".scribbles", "_scribbles", "-scribbles")
_NO_LABELS = ("classes.txt", "labels.txt")


def _walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Local files, through links but not round a loop of them. fsspec would skip linked folders."""
    above += (os.path.realpath(folder),)
    with os.scandir(folder) as found:
        for entry in found:
            if entry.name == OWN:
                yield f"{entry.path}/ours"
            elif not entry.is_dir():
                yield entry.path
            elif entry.name[0] != "." and os.path.realpath(entry.path) not in above:
                yield from _walk(entry.path, above)


def _listing(folder: str) -> list[str]:
    """Relative names, without hidden files and without what earlier runs wrote."""
    with storage.using(folder, "list") as files:
        root = folder if storage.is_local(folder) else files._strip_protocol(folder).rstrip("/")
        found = _walk(folder) if storage.is_local(folder) else files.find(folder)
        names = sorted(name[len(root) + 1 :] for name in found)
    outputs = {name.partition(f"{OWN}/")[0] for name in names if f"/{OWN}/" in f"/{name}"}
    ours = tuple(f"{output}{kind}/" for output in outputs for kind in FOLDERS)
    return [name for name in names if "/." not in f"/{name}" and not name.startswith(ours)]


def _scribbles_by_image(stems: dict[str, str]) -> dict[str, str]:
    """Each file of scribbles, by the name or stem of its image. Only the tag may be in any case."""
    found = {}
    for name, stem in stems.items():
        if stem.lower().endswith(_TAGS):
            found[stem[: -len(_TAGS[0])]] = name
        elif posixpath.basename(stem).lower() == "scribbles":
            found[posixpath.join(posixpath.dirname(stem), "image")] = name
    return found


def read_folder(folder: str) -> Iterator[Entry]:
    names = _listing(folder)
    stems = {
        n: posixpath.splitext(n)[0] for n in names if posixpath.splitext(n)[1].lower() in _IMAGES
    }
    scribbles, known = _scribbles_by_image(stems), {*stems.values()}
    cases = {
        posixpath.dirname(name)
        for image, name in scribbles.items()
        if image in known and not stems[name].lower().endswith(_TAGS)
    }
    images = [
        name
        for name, stem in stems.items()
        if not stem.lower().endswith(_TAGS)
        and (posixpath.dirname(name) not in cases or posixpath.basename(stem) == "image")
    ]
    texts = {name for name in names if name.endswith(".txt")}
    unused = {n for n in texts if "/labels/" in f"/{n}" and posixpath.basename(n) not in _NO_LABELS}
    is_yolo = bool(unused)
    for name, item_id in zip(images, ids_of_files(images), strict=True):
        stem, parent = stems[name], posixpath.dirname(name)
        item_id = (parent in cases and parent) or item_id
        in_labels = "/labels/".join(f"/{stem}.txt".rsplit("/images/", 1))[1:]
        boxes = next((text for text in (in_labels, f"{stem}.txt") if text in texts), None)
        unused.discard(boxes or "")
        try:
            item = BatchItem(id=check_item_id(item_id))
            item.image.url = f"{folder}/{name}"
            if marks := scribbles.get(name) or scribbles.get(stem):
                item.prompts.scribbles.url = f"{folder}/{marks}"
            elif boxes or (is_yolo and "/images/" in f"/{name}"):  # With no file it has no object.
                lines = storage.read_text(f"{folder}/{boxes}") if boxes else ""
                item.detections.CopyFrom(read_yolo_boxes(lines))
            else:
                raise InvalidPromptError(f"it has no scribbles; save them as {stem}.scribbles.png")
            yield Entry(item_id, name, item.SerializeToString())
        except ScribblecutError as error:
            yield Entry(item_id, name, problem=str(error))
    for name in sorted(unused):
        yield Entry(name, name, problem="these labels match no image under images/")
