"""Numba types that hold `VECTOR_WIDTH` pixels, so that a scalar kernel compiles to vector code.

LLVM splits the vectors to fit the processor: one AVX-512 register, two of AVX2, four of NEON.
Nothing is left to the auto-vectoriser, which cannot keep a loop over labels inside its loop over
pixels. Arithmetic is float32 whatever the literals, and is fused but never reordered.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from scribblecut.engine.kernels.language import VECTOR_WIDTH

_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, VECTOR_WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_WIDTH)
_BITS = ir.VectorType(ir.IntType(1), VECTOR_WIDTH)
_FUSABLE = ("contract", "nsz")

# Chebyshev interpolants of 2**x on [-1/2, 1/2], and of log2(1 + x) for 1 + x within a root of 2.
_EXP2 = (1, 0.69312105, 0.24022349, 0.055921976, 0.0096663685)
_LOG2 = (-1.695888e-06, 1.44271, -0.7210209, 0.4795878, -0.3693692, 0.3199141, -0.1965483)
_ROOT_HALF = 0x3F3504F3  # the bits of the square root of 1/2


class Reals(types.Type):  # type: ignore[misc]
    """A float32 for each pixel."""


class Mask(types.Type):  # type: ignore[misc]
    """A truth value for each pixel."""


class Columns(types.Type):  # type: ignore[misc]
    """An index for each pixel: the first one's at run time, plus offsets known when compiling."""

    def __init__(self, offsets: Iterable[int]) -> None:
        self.offsets = tuple(offsets)
        super().__init__(f"Columns{self.offsets}")


_REALS, _MASK, _NEIGHBOURS = Reals("Reals"), Mask("Mask"), Columns(range(VECTOR_WIDTH))
register_model(Reals)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(Mask)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))
register_model(Columns)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(64)))


def _ints(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_INT, len(values)), values)


def _splat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, VECTOR_WIDTH), ir.Undefined)
    first = builder.insert_element(undefined, scalar, _INT(0))
    return builder.shuffle_vector(first, undefined, _ints([0] * VECTOR_WIDTH))


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _as_ints(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, Columns):
        return builder.add(_splat(builder, builder.trunc(value, _INT)), _ints(kind.offsets))
    return _splat(builder, context.cast(builder, value, kind, types.int32))


def _as_floats(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, Reals | Mask):
        return value
    if isinstance(kind, Columns):
        return builder.sitofp(_as_ints(context, builder, kind, value), _FLOATS)
    return _splat(builder, context.cast(builder, value, kind, types.float32))


def _lowering(emit: Callable[..., Any], widen: Callable[..., Any] = _as_floats) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(widen(context, builder, kind, value) for kind, value in pairs))

    return lower


def _define(function: Any, left: Any, right: Any, returns: Any, lower: Any) -> None:
    """Teach Numba a binary operator. A result type of None is that of the vector operand."""

    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, left) and isinstance(b, right):
            return returns or (a if isinstance(a, Columns) else b)
        return None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, left, right)(lower)


def _define_arithmetic(name: str, instruction: str) -> None:
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSABLE))
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        for left, right in ((Reals, Reals), (Reals, types.Number), (types.Number, Reals)):
            _define(function, left, right, _REALS, lower)


def _define_comparison(function: Any, symbol: str) -> None:
    floats = _lowering(lambda builder, a, b: builder.fcmp_ordered(symbol, a, b))
    ints = _lowering(lambda builder, a, b: builder.icmp_signed(symbol, a, b), _as_ints)
    _define(function, Reals, Reals, _MASK, floats)
    _define(function, Reals, types.Number, _MASK, floats)
    _define(function, Columns, types.Integer, _MASK, ints)


def _shift(instruction: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (
            value if isinstance(kind, Columns) else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, values, strict=True)
        )
        return getattr(builder, instruction)(a, b)

    return lower


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(_name, _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_comparison(getattr(operator, _name), _symbol)
_define(operator.and_, Mask, Mask, _MASK, _lowering(lambda builder, a, b: builder.and_(a, b)))
_define(operator.or_, Mask, Mask, _MASK, _lowering(lambda builder, a, b: builder.or_(a, b)))
_define(operator.add, Columns, types.Integer, None, _shift("add"))
_define(operator.add, types.Integer, Columns, None, _shift("add"))
_define(operator.sub, Columns, types.Integer, None, _shift("sub"))


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the whole vectors that hold an index's elements."""
    array, columns = signature.args[:2]
    data = context.make_array(array)(context, builder, values[0]).data
    size = VECTOR_WIDTH * (columns.offsets[-1] // VECTOR_WIDTH + 1)
    span = ir.VectorType(context.get_data_type(array.dtype), size)
    return builder.bitcast(builder.gep(data, [values[1]]), span.as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    span = builder.load(_locate(context, builder, signature, values), align=1)
    picked = builder.shuffle_vector(span, span, _ints(signature.args[1].offsets))
    return picked if picked.type == _FLOATS else builder.uitofp(picked, _FLOATS)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _locate(context, builder, signature, values)
    vector = _as_floats(context, builder, signature.args[2], values[2])
    if pointer.type.pointee != _FLOATS:
        vector = builder.fptoui(vector, pointer.type.pointee)
    builder.store(vector, pointer, align=1)
    return context.get_dummy_value()


def _loads(array: Any, index: Any) -> Any:
    return _REALS if isinstance(index, Columns) and (array.ndim, array.layout) == (1, "C") else None


def _stores(array: Any, index: Any, value: Any) -> Any:
    return types.none if index == _NEIGHBOURS and _loads(array, index) else None


type_callable(operator.getitem)(lambda context: _loads)
type_callable(operator.setitem)(lambda context: _stores)
lower_builtin(operator.getitem, types.Array, Columns)(_load)
lower_builtin(operator.setitem, types.Array, Columns, types.Any)(_store)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * VECTOR_WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: tuple[float, ...]) -> Any:
    total = _floats(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = builder.fadd(
            builder.fmul(total, x, flags=_FUSABLE), _floats(coefficient), flags=_FUSABLE
        )
    return total


def _pick(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _exp2(builder: Any, power: Any) -> Any:
    # The floor keeps sums and products clear of subnormal numbers, which are slow.
    power = _pick(builder, ">", power, _floats(-100))
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the low bits.
    shifted = builder.fadd(power, _floats(1.5 * 2**23))
    fraction = builder.fsub(power, builder.fsub(shifted, _floats(1.5 * 2**23)))
    exponent = builder.shl(builder.bitcast(shifted, _INTS), _ints([23] * VECTOR_WIDTH))
    mantissa = builder.bitcast(_polynomial(builder, fraction, _EXP2), _INTS)
    return builder.bitcast(builder.add(mantissa, exponent), _FLOATS)


def _log2(builder: Any, value: Any) -> Any:
    bits = builder.bitcast(value, _INTS)
    whole = builder.ashr(
        builder.sub(bits, _ints([_ROOT_HALF] * VECTOR_WIDTH)), _ints([23] * VECTOR_WIDTH)
    )
    mantissa = builder.bitcast(
        builder.sub(bits, builder.shl(whole, _ints([23] * VECTOR_WIDTH))), _FLOATS
    )
    fraction = _polynomial(builder, builder.fsub(mantissa, _floats(1)), _LOG2)
    return builder.fadd(builder.sitofp(whole, _FLOATS), fraction)


def _sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{VECTOR_WIDTH}f32", _FLOATS, value)


def _any(builder: Any, mask: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.or.v{VECTOR_WIDTH}i1", ir.IntType(1), mask)


def _unary(emit: Callable[..., Any], returns: Any = _REALS) -> Any:
    return intrinsic(lambda typing, a: (returns(a), _lowering(emit)))


def _extremum(symbol: str) -> Any:
    def of_integers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed(symbol, *values), *values)

    def choose(typing: Any, a: Any, b: Any) -> Any:
        if isinstance(a, types.Integer) and isinstance(b, types.Integer):
            return types.intp(types.intp, types.intp), of_integers
        return _REALS(a, b), _lowering(lambda builder, *values: _pick(builder, symbol, *values))

    return intrinsic(choose)


def _where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _REALS(mask, a, b), _lowering(lambda builder, *values: builder.select(*values))


def _strided(typing: Any, x: Any, step: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.mul(values[0], values[0].type(step.literal_value))

    return Columns(offset * step.literal_value for offset in x.offsets)(x, step), lower


def _index(typing: Any, value: Any) -> Any:
    return types.uintp(types.intp), lambda context, builder, signature, values: values[0]


def _parent(typing: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ashr(values[0], values[0].type(1))

    return Columns(offset // 2 for offset in x.offsets)(x), lower


@intrinsic  # type: ignore[untyped-decorator]
def columns_from(typing: Any, first: Any) -> Any:
    """The columns of a vector's pixels, given the first."""
    return _NEIGHBOURS(types.intp), lambda context, builder, signature, values: values[0]


WORDS = {
    "any_in_vector": _unary(_any, types.boolean),
    "byte": _unary(lambda builder, value: value),  # the store converts
    "exp2": _unary(_exp2),
    "index": intrinsic(_index),
    "log2": _unary(_log2),
    "max": _extremum(">"),
    "min": _extremum("<"),
    "parent": intrinsic(_parent),
    "real": _unary(lambda builder, value: value),
    "sqrt": _unary(_sqrt),
    "strided": intrinsic(prefer_literal=True)(_strided),
    "where": intrinsic(_where),
}
