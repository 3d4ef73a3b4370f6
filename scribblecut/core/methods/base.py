"""What every method declares: its parameters, where it runs and the memory that it needs."""

from dataclasses import dataclass, field, fields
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


@dataclass(frozen=True)
class Method:
    """What a caller, and the gateway's router, need to know of a method."""

    parameters: type[Parameters]
    runs_on_gpu: bool
    bytes_per_pixel: int
    bytes_per_pixel_and_label: int
    bytes_per_pixel_and_pair: int = 0  # of labels
    corrects: bool = False  # whether an edit starts from the last labels
    extra: str = ""  # that must be installed

    @property
    def names(self) -> list[str]:
        """Those of its parameters."""
        return [spec.name for spec in fields(self.parameters)]
