"""Residuals and their gradient to about 72 bits, from ordinary matrix products.

Every column is split into a whole number of 20 bits, on a grid of its own, and a remainder.
Products and sums of the whole numbers are exact in float64, so only the remainders, a millionth
of the size, are rounded. The idea is Ozaki's error-free splitting of matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import (
    CACHED_CELLS,
    Array,
    Floats,
    as_float,
    asarray_like,
    dense,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import combine

# A product of a column's and a residual's bits, summed over 2¹² rows, must fit in 53 bits.
_COLUMN_BITS, _COEFFICIENT_BITS, _RESIDUAL_BITS = 20, 31, 19
_MOST_ROWS = 1 << 12


@dataclass(frozen=True)
class _Pair:
    """A sum held as two floats, so that adding loses nothing of the larger."""

    high: Floats
    low: Floats

    def __add__(self, other: "_Pair") -> "_Pair":
        total, error = _two_sum(self.high, other.high)
        return _Pair(total, self.low + other.low + error)

    def __truediv__(self, divisor: float) -> Floats:
        return (self.high + self.low) / divisor


def precise_sums(
    low: Floats, high: Floats, origin: Floats, centred: Floats
) -> Callable[[Block], tuple[float, _Pair]]:
    """A function that does the job of `gradient_sums`, for rows of [y, X] within this range."""
    # The target is one more column, with the level as its origin and −1 as its coefficient.
    origin, coef = np.concatenate([centred[:1], origin]), np.concatenate([[-1.0], centred[1:]])
    reach = np.maximum(high - origin, origin - low)
    grid = _grid(reach, _COLUMN_BITS)
    coef = coef * grid * (reach > 0)
    coarse = _on_grid(coef, _grid(np.abs(coef).sum(), _COEFFICIENT_BITS))
    constants = [grid, *_split(origin / grid), coef, coarse, coef - coarse]
    return partial(_block_sums, np.array(constants))


def _block_sums(constants: Floats, block: Block) -> tuple[float, _Pair]:
    xp = namespace(block.y)
    there = asarray_like(constants, block.y)
    grid, origin_whole, origin_rest, coef, coarse, fine = (there[k, :] for k in range(6))
    total: Any = None
    units = np.concatenate([[1.0], constants[0, 1:]])
    for part in block.split(min(_MOST_ROWS, max(16, CACHED_CELLS // constants.shape[1]))):
        X = as_float(dense(part.X))
        whole, rest = _split(xp.concat([part.y[:, None], X], axis=1) / grid)
        whole -= origin_whole
        rest -= origin_rest
        residual, error = _two_sum(whole @ coarse, whole @ fine + rest @ coef)
        scores = weighted(residual, part)
        exact = _on_grid(scores, float(_grid(float(xp.max(xp.abs(scores))), _RESIDUAL_BITS)))
        inexact = (scores - exact) + weighted(error, part)
        whole[:, 0], rest[:, 0] = 1.0, 0.0  # The target's place now stands for the intercept.
        high, low = to_host(exact @ whole), to_host(inexact @ whole + scores @ rest)
        total = combine(total, (float(scores @ residual), _Pair(high * units, low * units)))
    return total  # type: ignore[no-any-return]


def _grid(size: Any, bits: int) -> Any:
    """The power of two in which `size` is a number of at most so many bits."""
    return np.ldexp(1.0, np.frexp(size)[1] - bits)


def _on_grid(values: Array, grid: float) -> Array:
    return namespace(values).round(values / grid) * grid


def _split(values: Array) -> tuple[Array, Array]:
    whole = namespace(values).round(values)
    return whole, values - whole


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)
