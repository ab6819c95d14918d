"""Vector instructions for kernels, where LLVM does not find them by itself.

They are written as LLVM's portable vectors, which it maps to whatever the CPU has. An index counts the items
of a contiguous array as if it were flat, and nothing checks it. Numba does not notice a change to this file
in the kernels that use it: after one, delete the `*.nbi` files in the package's `__pycache__` folders.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64

_BYTES = ir.VectorType(ir.IntType(8), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES // 2)
_WORD = ir.IntType(64)


class _Vector(numba.types.Type):
    """Values that stay in registers."""

    def __init__(self, kind: ir.VectorType) -> None:
        super().__init__(f"Vector{kind}")
        self.kind = kind


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.kind)


_FLOAT_VECTOR = _Vector(_FLOATS)
_SHORT_VECTOR = _Vector(_SHORTS)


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
def zero_shorts(typing_context: Any) -> Any:
    return _SHORT_VECTOR(), lambda *_: ir.Constant(_SHORTS, None)


@intrinsic
def add_pair_products(typing_context: Any, array: Any, index: Any, factors: Any, sums: Any) -> Any:
    """`sums[i] + a * array[index + 2i] + b * array[index + 2i + 1]` in 16 bits, for an int8 array.

    The four bytes of `factors` are a, b, a and b, each from 0 to 127.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = builder.load(_pointer(context, builder, signature, arguments, _BYTES), align=1)
        words = _repeated(builder, arguments[2], ir.VectorType(ir.IntType(32), LANES // 4))
        both = (builder.bitcast(words, _BYTES), integers)
        if "+avx2" not in context.codegen().magic_tuple()[2]:
            even, odd = (
                builder.mul(*(builder.sext(_lanes(builder, one, one, lanes), _SHORTS) for one in both))
                for lanes in (range(0, LANES, 2), range(1, LANES, 2))
            )
            return builder.add(arguments[3], builder.add(even, odd))
        # LLVM does not find this instruction in the portable form above.
        half = ir.VectorType(ir.IntType(8), LANES // 2)
        kind = ir.FunctionType(ir.VectorType(ir.IntType(16), LANES // 4), [half, half])
        multiply = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.ub.sw")
        low, high = (
            builder.call(multiply, [_lanes(builder, one, one, lanes) for one in both])
            for lanes in (range(LANES // 2), range(LANES // 2, LANES))
        )
        return builder.add(arguments[3], _lanes(builder, low, high, range(LANES // 2)))

    return _SHORT_VECTOR(array, numba.int64, numba.uint32, _SHORT_VECTOR), generate


@intrinsic
def store_shorts(typing_context: Any, array: Any, index: Any, shorts: Any) -> Any:
    """`array[index : index + LANES // 2] = shorts`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, _SHORTS), align=2)

    return numba.void(array, numba.int64, _SHORT_VECTOR), generate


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
def floats_from(typing_context: Any, array: Any, index: Any, low: Any) -> Any:
    """A bit for each of the `LANES` floats from `index` on, lowest first: whether it is at least `low`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.load(_pointer(context, builder, signature, arguments, _FLOATS), align=4)
        return builder.bitcast(
            builder.fcmp_ordered(">=", block, _repeated(builder, arguments[2], _FLOATS)), _WORD
        )

    return numba.uint64(array, numba.int64, numba.float32), generate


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


def _lanes(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    """These lanes of the two vectors, which are counted as one."""
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    )


def _repeated(builder: Any, value: Any, kind: ir.VectorType) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(ir.Constant(kind, ir.Undefined), value, lane(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(lane, kind.count), None))
