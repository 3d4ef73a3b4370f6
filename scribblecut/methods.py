"""The methods and their parameters. Clients and the gateway import this, so it loads no solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any

from scribblecut import limits
from scribblecut.errors import InvalidParameterError, LimitExceededError

DEVICES = ("auto", "cpu", "gpu")


def _parameter(default: float, low: float, high: float, meaning: str) -> Any:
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
                wanted = "a number" if kind is float else "a whole number"
                raise InvalidParameterError(
                    f"{spec.name} is {value!r}; give {wanted} from {low:g} to {high:g}"
                )
            object.__setattr__(self, spec.name, kind(value))


@dataclass(frozen=True)
class PottsParameters(Parameters):
    """The energy of Nieuwenhuis et al.: lambda, gamma, sigma and alpha, in this order."""

    smoothness: float = _parameter(
        200.0, 0, 100_000, "Cost of a boundary per unit of length. Larger gives shorter boundaries."
    )
    edge_sensitivity: float = _parameter(
        14.0, 0, 1000, "How much cheaper a boundary is on an image edge. 0 ignores edges."
    )
    colour_bandwidth: float = _parameter(
        1.8, 0.1, 100, "Width of the colour kernel, in CIELab units. Larger blurs colours together."
    )
    spatial_bandwidth: float = _parameter(
        3.2,
        0.1,
        1000,
        "Width of the spatial kernel, as a multiple of the distance to the label's marks. "
        "Larger lets far strokes count more.",
    )


@dataclass(frozen=True)
class PrimalDualParameters(PottsParameters):
    """The energy, and when its relaxation counts as solved."""

    tolerance: float = _parameter(
        0.02, 0, 1, "Relative primal-dual gap at which to stop. Smaller is slower and more exact."
    )
    max_iterations: int = _parameter(
        1000, 1, 100_000, "Most iterations at each pyramid level, whatever the gap."
    )


@dataclass(frozen=True)
class Method:
    """What a caller, and the gateway's router, need to know of a method."""

    parameters: type[Parameters]
    runs_on_gpu: bool
    bytes_per_pixel: int
    bytes_per_pixel_and_label: int


METHODS = {
    "auto": Method(PrimalDualParameters, True, 40, 27),
    "lellmann": Method(PrimalDualParameters, True, 40, 27),
}


def check_method(method: str, device: str, given: Mapping[str, object]) -> Parameters:
    """Check the choice of method and device, and return its parameters with defaults filled in."""
    if not isinstance(method, str) or method not in METHODS:
        raise InvalidParameterError(f"method is {method!r}; choose from {', '.join(METHODS)}")
    if not isinstance(device, str) or device not in DEVICES:
        raise InvalidParameterError(f"device is {device!r}; choose from {', '.join(DEVICES)}")
    if device == "gpu" and not METHODS[method].runs_on_gpu:
        raise InvalidParameterError(f"{method} runs on the CPU only; use device 'auto' or 'cpu'")
    names = [spec.name for spec in fields(METHODS[method].parameters)]
    for name in given:
        if name not in names:
            hint = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, names, 1))
            raise InvalidParameterError(
                f"{method} has no parameter {name!r}{hint}; it has {', '.join(names)}"
            )
    return METHODS[method].parameters(**given)


def check_memory(method: str, width: int, height: int, labels: int) -> None:
    """Refuse a job whose working memory, by the method's own estimate, is past the limit."""
    spec = METHODS[method]
    padded = (width + 32) * (height + 8)  # Padding, over a pyramid, is most of a very thin image.
    needed = padded * (spec.bytes_per_pixel + labels * spec.bytes_per_pixel_and_label)
    if needed > limits.MAX_WORKING_BYTES:
        raise LimitExceededError(
            f"{method} needs about {needed / 2**30:.1f} GiB for {width} x {height} pixels and "
            f"{labels} labels; the limit is {limits.MAX_WORKING_BYTES / 2**30:g} GiB. "
            "Use a smaller image or fewer labels"
        )
