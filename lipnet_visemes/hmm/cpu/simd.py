"""A float32 vector type for Numba.

Numba vectorises simple loops by itself, but it will not keep a block of sums in registers, and it calls `exp` and
`log` one value at a time. These intrinsics hand LLVM whole vectors, which it maps onto whatever the processor has.
A vector's width is the length of a tuple, since that is part of the tuple's type: `zeros((0,) * 16)`.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

REGISTER = 16 if binding.get_host_cpu_features().get("avx512f") and not config.CPU_NAME else 8
"""Floats in one of the processor's vector registers."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_LOG2_E, _LN_2 = 1 / math.log(2), math.log(2)
_LN_2_HIGH = 0.693359375  # has so few bits that multiples of it are exact
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:8]
_SOURCES += np.__version__.replace(".", "_")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache on disk.

    Numba's cache would miss a change to a kernel in another file that this one calls, so the cached name carries a
    hash of them all. It carries NumPy's version too, since one version cannot load what another cached.
    """
    function.__qualname__ += f"_{_SOURCES}"
    return njit(function, cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, vector.width), None))


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Type and build an operation on vectors and numbers from `emit(builder, *vectors)`."""
    vector = next((kind for kind in kinds if isinstance(kind, Vector)), None)
    if vector is None:
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, vector) for value, kind in pairs))

    return vector(*kinds), build


def _operator(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    @overload(function)
    def choose(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) or isinstance(b, Vector) else None


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_operator(operator.truediv, "fdiv")


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, vectors)


def _integers(vector: Any, value: int) -> Any:
    return ir.Constant(ir.VectorType(_INT, vector.type.count), [value] * vector.type.count)


@intrinsic
def zeros(_: Any, lanes: Any) -> Any:
    vector = Vector(len(lanes))
    return vector(lanes), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def fill(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane of a vector as wide as `like`."""
    return _lanewise(lambda builder, x, _: x, value, like)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _lanewise(lambda builder, *vectors: _call(builder, "fmuladd", *vectors), a, b, c)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y), a, b)


@intrinsic
def _round(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, "rint", x), a)


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        biased = builder.add(builder.fptosi(x, _integers(x, 0).type), _integers(x, 127))
        return builder.bitcast(builder.shl(biased, _integers(x, 23)), x.type)

    return _lanewise(emit, exponent)


@intrinsic
def _exponent(_: Any, a: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _integers(x, 0).type), _integers(x, 23))
        return builder.sitofp(builder.sub(biased, _integers(x, 127)), x.type)

    return _lanewise(emit, a)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any, like: Any) -> Any:
    """The vector at a flat, unchecked index of a C-contiguous float32 array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, like)
        return builder.load(address, align=4)

    return (like(array, index, like), build) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, vector), build) if _is_flat(array) else None


@kernel
def aligned(size: int) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(size + 16, np.float32)
    skip = (64 - np.int64(memory.ctypes.data) % 64) % 64 // 4
    return memory[skip : skip + size]


@njit(inline="always")
def exp(x: Any) -> Any:
    """For x <= 0, to 3e-7 relative. It stops falling at exp(-60), well clear of the slow subnormal numbers."""
    x = maximum(x, -60.0)
    n = _round(x * _LOG2_E)
    r = fma(n, _LN_2_HIGH - _LN_2, fma(n, -_LN_2_HIGH, x))
    series = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    return fma(fma(fma(series, r, 0.5), r, 1.0), r, 1.0) * _power_of_two(n)


@njit(inline="always")
def log(x: Any) -> Any:
    """For positive, normal x: with x = m * 2^n and m near 1, log m = 2 atanh((m - 1) / (m + 1))."""
    n = _exponent(x * math.sqrt(2))
    m = x * _power_of_two(0.0 - n)
    z = (m - 1.0) / (m + 1.0)
    square = z * z
    return fma(n, _LN_2, z * fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2.0))
