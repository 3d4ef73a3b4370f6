"""The mask formats. Each writer loads on first use, so that a gateway may check their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from scribblecut.errors import InvalidParameterError

if TYPE_CHECKING:
    from scribblecut.formats.labelled import Labelled


@dataclass(frozen=True)
class Format:
    """`writer` is a module of this package, and its function from `Labelled` to a file's bytes."""

    suffix: str
    writer: str
    shows_image: bool = False
    lists_objects: bool = False

    def write(self, labelled: "Labelled") -> bytes:
        if labelled.detail.min_area:
            labelled = import_module(f"{__package__}.specks").without_specks(labelled, self)
        module, function = self.writer.split(".")
        return bytes(getattr(import_module(f"{__package__}.{module}"), function)(labelled))


FORMATS = {
    "png": Format(".png", "masks.png_file"),
    "coco": Format(".json", "annotations.coco_rle_file", lists_objects=True),
    "coco-polygons": Format(".json", "annotations.coco_polygons_file", lists_objects=True),
    "yolo": Format(".txt", "annotations.yolo_file", lists_objects=True),
    "geojson": Format(".geojson", "annotations.geojson_file", lists_objects=True),
    "cutout": Format(".png", "overlay.cutout_file", shows_image=True),
    "overlay": Format(".jpg", "overlay.overlay_file", shows_image=True),
}


def check_formats(names: Sequence[str]) -> None:
    for name in names:
        if not isinstance(name, str) or name not in FORMATS:
            raise InvalidParameterError(f"format is {name!r}; choose from {', '.join(FORMATS)}")
    if len(set(names)) < len(names):
        raise InvalidParameterError("exports.formats names a format twice")
