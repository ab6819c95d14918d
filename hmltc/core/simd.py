"""Vector instructions for kernels, where LLVM does not find them by itself.

They are written as LLVM's portable vectors, which it maps to whatever the CPU has. An index counts the items
of a contiguous array as if it were flat, and nothing checks it. Numba does not notice a change to this file
in the kernels that use it: after one, delete the `*.nbi` files in the package's `__pycache__` folders.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

LANES = 64

_BYTES = ir.VectorType(ir.IntType(8), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(64)


class _FloatVector(numba.types.Type):
    """`LANES` float32 values, which stay in registers."""


@register_model(_FloatVector)
class _FloatVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_FLOAT_VECTOR = _FloatVector("FloatVector")


@intrinsic
def zero_floats(typing_context: Any) -> Any:
    return _FLOAT_VECTOR(), lambda *_: ir.Constant(_FLOATS, None)


@intrinsic
def add_scaled(typing_context: Any, array: Any, index: Any, factor: Any, sums: Any) -> Any:
    """`sums + factor * array[index : index + LANES]`, for an int8 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = builder.load(_pointer(context, builder, signature, arguments, _BYTES), align=1)
        factors = _repeated(builder, arguments[2], _FLOATS)
        products = builder.fmul(builder.sitofp(integers, _FLOATS), factors, flags=["contract"])
        return builder.fadd(arguments[3], products, flags=["contract"])

    return _FLOAT_VECTOR(array, numba.int64, numba.float32, _FLOAT_VECTOR), generate


@intrinsic
def store_floats(typing_context: Any, array: Any, index: Any, floats: Any) -> Any:
    """`array[index : index + LANES] = floats`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, _FLOATS), align=4)

    return numba.void(array, numba.int64, _FLOAT_VECTOR), generate


@intrinsic
def bytes_between(typing_context: Any, array: Any, index: Any, low: Any, high: Any) -> Any:
    """A bit for each of the `LANES` bytes from `index` on, lowest first: whether `low <= byte <= high`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.load(_pointer(context, builder, signature, arguments, _BYTES), align=1)
        above_low = builder.sub(block, _repeated(builder, arguments[2], _BYTES))
        span = _repeated(builder, builder.sub(arguments[3], arguments[2]), _BYTES)
        return builder.bitcast(builder.icmp_unsigned("<=", above_low, span), _WORD)

    return numba.uint64(array, numba.int64, numba.uint8, numba.uint8), generate


@intrinsic
def eight_bytes(typing_context: Any, array: Any, index: Any) -> Any:
    """The bytes from `index` on as one number. The first is the lowest, as on every CPU that Numba supports."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, _WORD), align=1)

    return numba.uint64(array, numba.int64), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return numba.int64(numba.uint64), generate


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: ir.Type) -> Any:
    """To the item that the first two arguments name, an array and an index."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


def _repeated(builder: Any, value: Any, kind: ir.VectorType) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(ir.Constant(kind, ir.Undefined), value, lane(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(lane, LANES), None))
