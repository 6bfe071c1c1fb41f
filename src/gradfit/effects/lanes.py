"""Eight neighbouring entries of a matrix's row as one vector, inside a Numba kernel.

Numba vectorises only long loops. A level's row is short, and is reached through an index.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_model

LANES = 8
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="gradfit.Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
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
    return _lanes(), lambda *_: ir.Constant(_VECTOR, [0.0] * LANES)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(matrix, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(matrix, types.intp, types.intp, _lanes), generate


@_intrinsic
def add(typing: Any, left: Any, factor: Any, right: Any) -> Any:
    """left + factor·right."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[1], ir.IntType(32)(lane))
        return builder.fadd(arguments[0], builder.fmul(factors, arguments[2]))

    return _lanes(_lanes, types.float64, _lanes), generate


if config.DISABLE_JIT:  # The kernels then run as Python.
    zeros = partial(np.zeros, LANES)

    def load(matrix: Any, row: int, column: int) -> Any:
        return matrix[row, column : column + LANES]

    def store(matrix: Any, row: int, column: int, values: Any) -> None:
        matrix[row, column : column + LANES] = values

    def add(left: Any, factor: float, right: Any) -> Any:
        return left + factor * right
