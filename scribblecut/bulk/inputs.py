"""What the user names, as a list of items: a manifest, a detection set or a folder."""

import posixpath
from contextlib import suppress
from dataclasses import replace

from scribblecut.bulk import detections, manifests, storage
from scribblecut.bulk.folders import read_folder
from scribblecut.bulk.items import Dataset, Entry
from scribblecut.core.shapes import as_label_id
from scribblecut.errors import InvalidParameterError, StorageError


def _yolo_entries(parent: str, path: str, splits: list[str]) -> list[Entry]:
    """The images of a `data.yaml`'s splits or, where those are not folders, all that are there."""
    base = next(filter(storage.is_folder, (storage.absolute(path or ".", parent), parent)), parent)
    # Roboflow writes ../train/images for a folder that is beside the file.
    places = (
        [storage.absolute(s, base) for s in (split, split.removeprefix("../"))] for split in splits
    )
    folders = [next(filter(storage.is_folder, both), "").rstrip("/") for both in places]
    if not folders or not all(folders):
        return list(read_folder(base.rstrip("/")))
    tops = [f"{folder}/".rsplit("/images/", 1)[0].rstrip("/") + "/" for folder in folders]
    inside = all(top.startswith(f"{base}/") for top in tops)
    root = base if inside else posixpath.commonprefix(tops).rpartition("/")[0]
    wanted = tuple(f"{folder}/" for folder in folders)
    wanted += tuple("/labels/".join(folder.rsplit("/images/", 1)) for folder in wanted)
    return [entry for entry in read_folder(root) if f"{root}/{entry.file_name}".startswith(wanted)]


def _read(source: str, images: str | None) -> Dataset:
    parent, suffix = source.rpartition("/")[0] or "/", posixpath.splitext(source)[1].lower()
    if storage.is_folder(source):
        dataset = Dataset(list(read_folder(source.rstrip("/"))))
        with suppress(StorageError, InvalidParameterError):
            dataset.categories = detections.read_yolo_settings(
                storage.read_text(f"{source}/data.yaml")
            )[0]
        return dataset
    match suffix:
        case ".jsonl" | ".ndjson":
            return Dataset(
                list(manifests.read_json_lines(storage.read_text(source), images or parent))
            )
        case ".csv" | ".tsv" | ".txt":
            return Dataset(list(manifests.read_csv(storage.read_text(source), images or parent)))
        case ".json":
            return detections.read_coco(storage.read_text(source), images or parent)
        case ".yaml" | ".yml":
            categories, path, splits = detections.read_yolo_settings(storage.read_text(source))
            return Dataset(_yolo_entries(parent, images or path, splits), categories)
    raise InvalidParameterError(
        f"{source!r} is not a folder, a manifest (.jsonl, .csv), a COCO .json or a YOLO .yaml"
    )


def read_input(source: str, images: str | None = None, background: int | None = None) -> Dataset:
    """`images` is where relative paths start, and `background` is for items that name none."""
    dataset, seen = _read(storage.absolute(source), images and storage.absolute(images)), set()
    if not dataset.entries:
        raise InvalidParameterError(f"{source!r} holds no image")
    for number, entry in enumerate(dataset.entries):
        if entry.id in seen:
            dataset.entries[number] = replace(entry, problem="an earlier item has the same id")
        elif background is not None:
            item = entry.item()
            if item.HasField("prompts") and not item.prompts.HasField("background"):
                item.prompts.background = as_label_id("--background", background)
                dataset.entries[number] = replace(entry, data=item.SerializeToString())
        seen.add(entry.id)
    return dataset
