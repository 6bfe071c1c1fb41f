"""SIMD for Numba kernels: eight neighbouring entries of a matrix's row as one vector.

Numba itself vectorises only long loops, and the row of a table by level is short.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_model

from gradfit.backends.arrays import Floats

VECTOR_SIZE = 8
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), VECTOR_SIZE)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="gradfit.Vector")


_vector = _Vector()


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of a row and a column of a C-ordered matrix, which are the first three arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = builder.mul(arguments[1], builder.extract_value(matrix.shape, 1))
    entry = builder.gep(matrix.data, [builder.add(start, arguments[2])])
    return builder.bitcast(entry, _VECTOR.as_pointer())


@_intrinsic
def zeros(typing: Any) -> Any:
    return _vector(), lambda *_: ir.Constant(_VECTOR, [0.0] * VECTOR_SIZE)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _vector(matrix, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(matrix, types.intp, types.intp, _vector), generate


@_intrinsic
def add(typing: Any, left: Any, factor: Any, right: Any) -> Any:
    """left + factor·right."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = ir.Constant(_VECTOR, ir.Undefined)
        for at in range(VECTOR_SIZE):
            factors = builder.insert_element(factors, arguments[1], ir.IntType(32)(at))
        return builder.fadd(arguments[0], builder.fmul(factors, arguments[2]))

    return _vector(_vector, types.float64, _vector), generate


def padded_zeros(n_levels: int, n_columns: int) -> Floats:
    """Each row is padded to whole vectors, and starts on a cache line."""
    width = -(-n_columns // VECTOR_SIZE) * VECTOR_SIZE
    memory = np.zeros(n_levels * width + VECTOR_SIZE)
    start = -memory.ctypes.data // 8 % VECTOR_SIZE
    return memory[start : start + n_levels * width].reshape(n_levels, width)


if config.DISABLE_JIT:  # The kernels then run as Python.
    zeros = partial(np.zeros, VECTOR_SIZE)

    def load(matrix: Any, row: int, column: int) -> Any:
        return matrix[row, column : column + VECTOR_SIZE]

    def store(matrix: Any, row: int, column: int, values: Any) -> None:
        matrix[row, column : column + VECTOR_SIZE] = values

    def add(left: Any, factor: float, right: Any) -> Any:
        return left + factor * right
