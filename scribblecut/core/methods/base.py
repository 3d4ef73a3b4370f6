"""What every method declares: its parameters, where it runs and what it needs."""

from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from numbers import Real
from typing import Any

from scribblecut.errors import InvalidParameterError


def parameter(default: float, low: float, high: float, meaning: str) -> Any:
    """A field of `Parameters`. Its type is its default's: float, int or bool."""
    return field(default=default, metadata={"low": low, "high": high, "meaning": meaning})


@dataclass(frozen=True)
class Parameters:
    """A method's parameters. Each field's metadata holds its range and meaning."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, low, high = getattr(self, spec.name), spec.metadata["low"], spec.metadata["high"]
            kind: Any = type(spec.default)
            number = isinstance(value, Real) and low <= value <= high
            if not number or (kind is not float and value != int(value)):
                wanted = {float: "a number", int: "a whole number", bool: "true or false"}[kind]
                wanted += "" if kind is bool else f" from {low:g} to {high:g}"
                raise InvalidParameterError(f"{spec.name} is {value!r}; give {wanted}")
            object.__setattr__(self, spec.name, kind(value))


@dataclass(frozen=True, kw_only=True)
class Method:
    """All that the rest of the code knows of a method.

    Attributes:
        solver: Its module in `scribblecut.engine`, which loads on first use. That has
            `segment(backend, image, marks, parameters, clock)` or, if it `corrects`, a `Canvas`.
        bytes_per_pixel: Its working memory, with more for each label and each pair of labels.
        corrects: Whether it takes objects one by one, and an edit starts from the last labels.
        packages: What it imports that may be absent. Its jobs go to the workers that have them.
        install: What to install to get those.
        setting: For a method that downloads models: the setting without which no worker does.
        stand_in: For a method that is slow to encode an image, and so starts as soon as it has
            one: the method that may answer meanwhile.
    """

    parameters: type[Parameters]
    solver: str
    runs_on_gpu: bool
    bytes_per_pixel: int
    bytes_per_pixel_and_label: int = 0
    bytes_per_pixel_and_pair: int = 0
    corrects: bool = False
    packages: tuple[str, ...] = ()
    install: str = ""
    setting: str = ""
    stand_in: str = ""

    @property
    def names(self) -> list[str]:
        """The names of its parameters."""
        return [spec.name for spec in fields(self.parameters)]

    @property
    def devices(self) -> tuple[str, ...]:
        """The devices that it runs on, best first."""
        return ("gpu", "cpu") if self.runs_on_gpu else ("cpu",)

    @property
    def encodes_ahead(self) -> bool:
        return bool(self.stand_in)

    def missing_packages(self) -> list[str]:
        """The `packages` that this Python lacks. Nothing is imported to find out."""
        return [name for name in self.packages if find_spec(name) is None]
