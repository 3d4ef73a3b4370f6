"""How much detail exported masks keep."""

from dataclasses import dataclass
from numbers import Integral, Real

from scribblecut.core.limits import MAX_PIXELS, MAX_POLYGON_POINTS
from scribblecut.errors import InvalidParameterError

_MOST_SIMPLIFY = 1000


@dataclass(frozen=True)
class Detail:
    """`scribblecut.export` explains the fields. With 0, each keeps everything."""

    simplify: float = 0
    max_points: int = 0
    min_area: float = 0

    def __post_init__(self) -> None:
        for name, most in (("simplify", _MOST_SIMPLIFY), ("min_area", MAX_PIXELS)):
            if not (isinstance(value := getattr(self, name), Real) and 0 <= float(value) <= most):
                raise InvalidParameterError(f"{name} is {value!r}; give 0 to {most:,} pixels")
        points: object = self.max_points
        if not (
            isinstance(points, Integral) and (points == 0 or 3 <= int(points) <= MAX_POLYGON_POINTS)
        ):
            raise InvalidParameterError(
                f"max_points is {points!r}; give a whole number from 3 to {MAX_POLYGON_POINTS:,}"
            )
