"""What a project's labelling configuration says: the image, the tag for masks, and its labels."""

from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from scribblecut.errors import InvalidImageError, InvalidParameterError, InvalidPromptError

BACKGROUND = 1
_FIRST_OBJECT = 2


def _is_background(name: str) -> bool:
    return name.strip().casefold() == "background"


@dataclass(frozen=True)
class Target:
    """An `Image` tag, and the `BrushLabels` tag that takes its masks.

    Attributes:
        variable: The `Image` tag's value, such as `$image`.
        stroke_tags: The other `BrushLabels` tags that are smart. All their regions are prompts.
        objects: The brush's labels, other than one called "background".
        has_background: Whether any of the image's tools has that label.
    """

    image: str
    variable: str
    brush: str
    stroke_tags: list[str]
    objects: list[str]
    has_background: bool

    def id_of(self, name: str | None) -> int:
        if name is not None and _is_background(name):
            return BACKGROUND
        if name in self.objects:
            return _FIRST_OBJECT + self.objects.index(name)
        if len(self.objects) == 1:
            return _FIRST_OBJECT
        raise InvalidPromptError(
            f"a prompt has the label {name!r}, which the BrushLabels tag {self.brush!r} lacks; "
            "give every smart tool the same labels"
        )

    def name_of(self, label: int) -> str:
        return self.objects[label - _FIRST_OBJECT]

    def address_in(self, data: dict[str, Any]) -> str:
        key = self.variable.removeprefix("$")
        found: Any = data
        for step in [key] if key in data else key.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        if not isinstance(found, str):
            raise InvalidImageError(f"the task has no image at {self.variable!r}; check its data")
        return found


def _tags(parent: ElementTree.Element, name: str) -> list[dict[str, str]]:
    """Label Studio ignores the case of tags and attributes."""
    return [_attributes(tag) for tag in parent.iter() if tag.tag.lower() == name]


def _attributes(tag: ElementTree.Element) -> dict[str, str]:
    return {name.lower(): value for name, value in tag.items()}


def _labels(tool: ElementTree.Element) -> list[str]:
    return [label.get("alias") or label.get("value", "") for label in _tags(tool, "label")]


def _smartness(tool: ElementTree.Element) -> list[bool]:
    return [_attributes(tool).get(name) == "true" for name in ("smartonly", "smart")]


def read_targets(config: str) -> dict[str, Target]:
    """Each image's tag for masks, by the image's name. A smart brush is the last choice."""
    try:
        root = ElementTree.fromstring(config)
    except ElementTree.ParseError as error:
        raise InvalidParameterError(f"the labelling configuration is not XML: {error}") from None
    targets = {}
    for image in _tags(root, "image"):
        tools = [tag for tag in root.iter() if _attributes(tag).get("toname") == image.get("name")]
        brushes = [tool for tool in tools if tool.tag.lower() == "brushlabels"]
        if brushes and "name" in image and "value" in image:
            brush = min(brushes, key=_smartness)
            targets[image["name"]] = Target(
                image=image["name"],
                variable=image["value"],
                brush=_attributes(brush).get("name", ""),
                stroke_tags=[
                    b.get("name", "") for b in brushes if b is not brush and any(_smartness(b))
                ],
                objects=[name for name in _labels(brush) if not _is_background(name)],
                has_background=any(_is_background(n) for tool in tools for n in _labels(tool)),
            )
    if not targets:
        raise InvalidParameterError(
            "the labelling configuration has no BrushLabels tag for an Image with a `value`; "
            "add one, since masks are brush regions"
        )
    return targets
