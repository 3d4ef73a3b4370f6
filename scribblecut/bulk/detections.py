"""Detection sets, whose boxes become masks: COCO's file, and YOLO's lines and names."""

import json
from collections import defaultdict
from typing import Any

import yaml

from scribblecut.bulk import storage
from scribblecut.bulk.items import Dataset, Entry, check_item_id, ids_of_files
from scribblecut.errors import InvalidParameterError, InvalidPromptError, ScribblecutError
from scribblecut.v1.batches_pb2 import BatchItem, Detections


def _file_name(image: Any) -> str:
    return str(image["file_name"]).replace("\\", "/")


def _coco_entry(
    image: Any, item_id: str, annotations: list[Any], folder: str, offset: int
) -> Entry:
    name, image_id = _file_name(image), image["id"]
    try:
        item = BatchItem(id=check_item_id(item_id), detections=Detections(label_offset=offset))
        item.image.url = storage.absolute(name, folder)
        item.detections.width, item.detections.height = (
            int(image.get(s) or 0) for s in ("width", "height")
        )
        for annotation in annotations:
            x, y, width, height = map(float, annotation["bbox"])
            if not (width >= 0 and height >= 0):
                raise InvalidPromptError(
                    f"annotation {annotation.get('id')} has a bbox of negative size"
                )
            # Real sets have a few boxes of no width, which are a pixel wide here.
            corners = {"x0": x, "y0": y, "x1": x + (width or 1), "y1": y + (height or 1)}
            item.detections.boxes.add(
                **corners, category=annotation["category_id"], id=annotation.get("id")
            )
    except (KeyError, TypeError, ValueError):
        problem = "each annotation needs a bbox of four numbers, and whole numbers as its ids"
        return Entry(item_id, name, problem=problem)
    except ScribblecutError as error:
        return Entry(item_id, name, problem=str(error))
    return Entry(item_id, name, item.SerializeToString(), image_id=image_id)


def read_coco(text: str, folder: str) -> Dataset:
    try:
        coco, boxes = json.loads(text), defaultdict(list)
        for annotation in coco["annotations"]:
            # A crowd is no one object, and a box would not give its mask.
            if not annotation.get("iscrowd"):
                boxes[annotation["image_id"]].append(annotation)
        if strays := boxes.keys() - {image["id"] for image in coco["images"]}:
            raise InvalidParameterError(
                f"an annotation's image_id is {strays.pop()!r}, and no image has that id"
            )
        categories = [dict(c, id=int(c["id"])) for c in coco.get("categories", ())]
        numbers = [c["id"] for c in categories] + [
            a.get("category_id") for a in coco["annotations"]
        ]
        ids = ids_of_files(list(map(_file_name, coco["images"])))
        offset, images = int(0 in numbers), zip(coco["images"], ids, strict=True)
        return Dataset(
            [_coco_entry(i, id_, boxes[i["id"]], folder, offset) for i, id_ in images], categories
        )
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InvalidParameterError(
            f"the file is not a COCO set with images and annotations ({cause}); "
            "name a manifest of one object a line .jsonl"
        ) from None


def read_yolo_boxes(text: str) -> Detections:
    """Lines of a class, a centre and a size. A sixth number, a detector's score, is ignored."""
    detections = Detections(normalised=True, label_offset=1)
    for number, words in enumerate(map(str.split, text.splitlines()), 1):
        try:
            if words:
                category, x, y, width, height = map(float, words[:5])
                if len(words) > 6 or not category.is_integer() or max(x, y, width, height) > 1.5:
                    raise ValueError
                corners = {
                    "x0": x - width / 2,
                    "y0": y - height / 2,
                    "x1": x + width / 2,
                    "y1": y + height / 2,
                }
                detections.boxes.add(**corners, category=int(category))
        except ValueError:
            raise InvalidPromptError(
                f"line {number} of its labels is not a class and four numbers from 0 to 1"
            ) from None
    return detections


def read_yolo_settings(text: str) -> tuple[list[dict[str, Any]], str, list[str]]:
    """The categories of a `data.yaml`, its `path`, and the places of its splits."""
    try:
        settings = yaml.load(text, yaml.BaseLoader)  # All is text: a class may be named "no".
        names = settings["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(list.copy(names))
        given = [settings.get(split) or [] for split in ("train", "val", "test")]
        splits = [str(s) for one in given for s in ([one] if isinstance(one, str) else one)]
        categories = [{"id": int(id_), "name": str(name)} for id_, name in pairs]
        return categories, str(settings.get("path", "")), splits
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        raise InvalidParameterError(
            "the file is not a YOLO data.yaml with a list of `names`"
        ) from None
