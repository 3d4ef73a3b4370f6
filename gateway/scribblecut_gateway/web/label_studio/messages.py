"""The parts of Label Studio's requests that are read. Other fields are ignored."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from scribblecut.core import limits

MOST_REGIONS = 1000
_Percent = Annotated[float, Field(ge=-1000, le=1000)]
_Config = Annotated[str, Field(max_length=2**20)]
_Byte = Annotated[int, Field(ge=0, le=255)]


class Touch(BaseModel):
    """One pass of the brush or the eraser, as a draft has it."""

    type: str = "add"
    points: list[_Percent] = Field(alias="relativePoints", max_length=2 * limits.MAX_STROKE_POINTS)
    width: float = Field(alias="relativeStrokeWidth", ge=0, le=100)

    def in_pixels(self, width: int, height: int) -> tuple[list[tuple[float, float]], float]:
        """Its points, counted from the middle of the first pixel, and its diameter."""
        pairs = zip(self.points[::2], self.points[1::2], strict=False)
        points = [(x * width / 100 - 0.5, y * height / 100 - 0.5) for x, y in pairs]
        return points, max(self.width * width / 100, 1)


class Value(BaseModel):
    """Positions are in percent of the image, and `rotation` is clockwise about x and y."""

    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    width: FiniteFloat = 0
    height: FiniteFloat = 0
    rotation: FiniteFloat = 0
    rle: Annotated[list[_Byte], Field(max_length=2**21)] | None = None
    touches: Annotated[list[Touch], Field(max_length=limits.MAX_STROKES)] = []
    brushlabels: list[str] = []
    keypointlabels: list[str] = []
    rectanglelabels: list[str] = []
    labels: list[str] = []

    @property
    def label(self) -> str | None:
        names = (*self.brushlabels, *self.keypointlabels, *self.rectanglelabels, *self.labels)
        return names[0] if names else None


class Region(BaseModel):
    id: str = ""
    type: str
    to_name: str = ""
    is_positive: bool = True
    value: Value = Value()

    @property
    def tool(self) -> str:
        return self.type.removesuffix("labels")


class Saved(BaseModel):
    """A draft or an annotation."""

    updated_at: str | None = None
    result: list[dict[str, Any]] | None = None


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    drafts: list[Saved] = []
    annotations: list[Saved | int] = []


class Context(BaseModel):
    result: Annotated[list[Region], Field(max_length=MOST_REGIONS)] = []


class Params(BaseModel):
    context: Context | None = None


class Prediction(BaseModel):
    tasks: list[Task] = Field(min_length=1)
    project: str | int | None = None
    label_config: _Config
    params: Params = Params()


class Setup(BaseModel):
    config: _Config = Field(alias="schema")
