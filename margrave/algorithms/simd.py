"""A vector of 128 bytes for numba code, so that hot loops vectorise by construction.

LLVM maps it onto whatever registers the processor has. A vector holds ``lanes(array)`` numbers of the array's type, and
takes ``+ - * /`` with another vector or a number. Indices count elements from the start of a C-ordered array, whatever
its shape, and are not checked: callers pad their arrays with ``padded``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

STRIP = 64
"""Two float32 vectors. Padded lengths are multiples of this."""
EXP2_RANGE = 60.0
"""``exp2`` clamps to this power either way, which keeps slow subnormal numbers out of later arithmetic."""


def padded(length: int) -> int:
    return -(-length // STRIP) * STRIP


class Vector(types.Type):
    BYTES = 128

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 8 * self.BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


def _constant(kind: Any, number: float) -> Any:
    return ir.Constant(kind, [number] * kind.count)


def broadcast(builder: Any, value: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _constant(ir.VectorType(ir.IntType(32), count), 0))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int) -> Any:
    cell = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(cell, ir.VectorType(context.get_value_type(array_type.dtype), count).as_pointer())


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Define ``function`` on vectors, as ``emit(builder, *vectors)``. Numbers among the arguments fill every lane."""

    def result(*arguments: Any) -> Vector | None:
        return next((argument for argument in arguments if isinstance(argument, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        operands = [
            value
            if kind == vector
            else broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b), 4: lambda a, b, c, d: result(a, b, c, d)}
    type_callable(function)(lambda context: typers[arity])
    lower_builtin(function, Vector, *[types.Any] * (arity - 1))(lower)


def larger(a: Any, b: Any) -> Any:
    """The larger in each lane."""


def smaller(a: Any, b: Any) -> Any:
    """The smaller in each lane."""


def if_above(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a > b``, and ``otherwise`` in the rest."""


def exp2(power: Any) -> Any:
    """Two to the power, to the precision of its type. The power must not exceed ``EXP2_RANGE``."""


def _if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _exp2(builder: Any, power: Any) -> Any:
    """A polynomial for the fraction, and the whole part added straight to the exponent's bits."""
    kind = power.type
    bits, mantissa, degree = (32, 23, 5) if isinstance(kind.element, ir.FloatType) else (64, 52, 10)
    floor, rounder = _constant(kind, -EXP2_RANGE), _constant(kind, 1.5 * 2.0**mantissa)
    power = _if_above(builder, power, floor, power, floor)
    rounded = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(rounded, rounder))

    # Fitting (2^f - 1) / f makes exp2(0) exactly 1.
    fit = np.polynomial.Chebyshev.interpolate(
        lambda f: np.expm1(np.log(2) * (f + 1e-30)) / (f + 1e-30), degree, [-0.5, 0.5]
    )
    terms = [_constant(kind, term.real) for term in (1.0, *fit.convert(kind=np.polynomial.Polynomial).coef.tolist())]

    def horner(terms: list[Any], x: Any) -> Any:
        inner = horner(terms[1:], x) if terms[1:] else None
        return builder.fadd(builder.fmul(inner, x, flags=FUSE), terms[0], flags=FUSE) if inner else terms[0]

    # Even and odd powers apart: two short chains keep the processor busier than one long one.
    square = builder.fmul(fraction, fraction)
    value = horner([horner(terms[::2], square), horner(terms[1::2], square)], fraction)

    whole = ir.VectorType(ir.IntType(bits), kind.count)
    exponent = builder.shl(builder.bitcast(rounded, whole), _constant(whole, mantissa))
    return builder.bitcast(builder.add(builder.bitcast(value, whole), exponent), kind)


FUSE = ["contract"]
_lanewise(operator.add, 2, lambda builder, a, b: builder.fadd(a, b, flags=FUSE))
_lanewise(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=FUSE))
_lanewise(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=FUSE))
_lanewise(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_lanewise(larger, 2, lambda builder, a, b: _if_above(builder, a, b, a, b))
_lanewise(smaller, 2, lambda builder, a, b: _if_above(builder, b, a, a, b))
_lanewise(if_above, 4, _if_above)
_lanewise(exp2, 1, _exp2)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of the array's elements make a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).count)


@intrinsic
def filled(typing: Any, array: Any, number: Any) -> Any:
    """A vector of the array's type, with the number in every lane."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, context.cast(builder, values[1], number, vector.dtype), vector.count)

    return vector(array, number), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector.count), align=4)

    return vector(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector.count), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def add_scaled(typing: Any, sums: Any, index: Any, weight: Any, vector: Any) -> Any:
    """Add ``weight * vector`` to float64 sums, in float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        where = _address(context, builder, sums, values[0], values[1], vector.count)
        wide = builder.fpext(values[3], ir.VectorType(ir.DoubleType(), vector.count))
        term = builder.fmul(wide, broadcast(builder, values[2], vector.count), flags=FUSE)
        builder.store(builder.fadd(builder.load(where, align=8), term, flags=FUSE), where, align=8)

    return types.void(sums, types.intp, types.float64, vector), emit


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            a, b = (
                builder.shuffle_vector(
                    value, value, ir.Constant(ir.VectorType(ir.IntType(32), half), [*range(at, at + half)])
                )
                for at in (0, half)
            )
            value = _if_above(builder, a, b, a, b)
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def first_equal(typing: Any, vector: Any, number: Any, labels: Any) -> Any:
    """For the first lane that equals the number: that lane of ``labels`` plus the lane's position, as an integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        equal = builder.fcmp_ordered("==", values[0], broadcast(builder, values[1], vector.count))
        mask = builder.bitcast(equal, ir.IntType(vector.count))
        lane = builder.and_(builder.cttz(mask, cgutils.false_bit), mask.type(vector.count - 1))
        whole = context.get_value_type(types.intp)
        return builder.add(builder.fptosi(builder.extract_element(values[2], lane), whole), builder.zext(lane, whole))

    return types.intp(vector, vector.dtype, vector), emit
