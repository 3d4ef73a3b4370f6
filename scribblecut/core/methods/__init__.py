"""The methods and their parameters. Clients and the gateway import this, so it loads no solver."""

from collections.abc import Mapping
from difflib import get_close_matches

from scribblecut.core import limits
from scribblecut.core.methods.auto import AUTO
from scribblecut.core.methods.base import Method, Parameters
from scribblecut.core.methods.expansion import ALPHA_EXPANSION
from scribblecut.core.methods.learned import LEARNED
from scribblecut.core.methods.mean_shift import MEAN_SHIFT
from scribblecut.core.methods.potts import CHAMBOLLE, LELLMANN
from scribblecut.errors import InvalidParameterError, LimitExceededError, MethodUnavailableError

DEVICES = ("auto", "cpu", "gpu")
METHODS = {
    "auto": AUTO,
    "lellmann": LELLMANN,
    "chambolle": CHAMBOLLE,
    "alpha-expansion": ALPHA_EXPANSION,
    "mean-shift": MEAN_SHIFT,
    "learned": LEARNED,
}
BUILT_IN = [name for name, method in METHODS.items() if not method.setting]  # need no download


def check_method(method: str, device: str, given: Mapping[str, object]) -> Parameters:
    """Check the choice of method and device, and return its parameters with defaults filled in."""
    if not isinstance(method, str) or method not in METHODS:
        raise InvalidParameterError(f"method is {method!r}; choose from {', '.join(METHODS)}")
    if not isinstance(device, str) or device not in DEVICES:
        raise InvalidParameterError(f"device is {device!r}; choose from {', '.join(DEVICES)}")
    if device == "gpu" and not METHODS[method].runs_on_gpu:
        raise InvalidParameterError(f"{method} runs on the CPU only; use device 'auto' or 'cpu'")
    names = METHODS[method].names
    for name in given:
        if name not in names:
            hint = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, names, 1))
            others = [other for other, spec in METHODS.items() if name in spec.names]
            elsewhere = f". {name} is for the method {' or '.join(others)}" if others else ""
            raise InvalidParameterError(
                f"{method} has no parameter {name!r}{hint}; it has {', '.join(names)}{elsewhere}"
            )
    return METHODS[method].parameters(**given)


def check_installed(method: str) -> None:
    """Refuse a method whose packages this Python lacks."""
    if missing := METHODS[method].missing_packages():
        raise MethodUnavailableError(
            f"the method {method} needs {', '.join(missing)}; install {METHODS[method].install}"
        )


def _working_bytes(spec: Method, width: int, height: int, labels: int) -> int:
    padded = (width + 32) * (height + 8)  # Padding, over a pyramid, is most of a very thin image.
    pairs = labels * (labels - 1) // 2
    by_labels = labels * spec.bytes_per_pixel_and_label + pairs * spec.bytes_per_pixel_and_pair
    return padded * (spec.bytes_per_pixel + by_labels)


def check_memory(method: str, width: int, height: int, labels: int) -> None:
    """Refuse a job whose working memory, by the method's own estimate, is past the limit."""
    needs = {name: _working_bytes(spec, width, height, labels) for name, spec in METHODS.items()}
    if needs[method] > limits.MAX_WORKING_BYTES:
        fitting = [name for name, needed in needs.items() if needed <= limits.MAX_WORKING_BYTES]
        remedy = f"the method {' or '.join(fitting)}, or " if fitting else ""
        raise LimitExceededError(
            f"{method} needs about {needs[method] / 2**30:.1f} GiB for {width} x {height} pixels "
            f"and {labels} labels; the limit is {limits.MAX_WORKING_BYTES / 2**30:g} GiB. "
            f"Use {remedy}a smaller image or fewer labels"
        )
