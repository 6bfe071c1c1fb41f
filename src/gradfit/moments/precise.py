"""Residuals and their gradient to about 72 bits, from ordinary matrix products.

Every column is split into a whole number of 20 bits, on a grid of its own, and a remainder.
Products and sums of the whole numbers are exact in float64, so only the remainders, a millionth
of the size, are rounded. The idea is Ozaki's error-free splitting of matrix products.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import (
    Array,
    Floats,
    as_float,
    asarray_like,
    is_sparse,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import combine
from gradfit.moments.rows import Rows

# A product of a column's and a residual's bits, summed over 2¹² rows, must fit in 53 bits.
_COLUMN_BITS, _COEFFICIENT_BITS, _RESIDUAL_BITS = 20, 31, 19
_MOST_ROWS = 1 << 12
_CACHED_CELLS = 100_000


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


def precise_pull(rows: Rows, origin: Floats, line: Floats) -> tuple[float, Floats]:
    """As `Rows.pull`, with twenty more bits."""
    # The target is one more column, with the line's level as its origin and −1 as its coefficient.
    origin, coef = np.concatenate([line[:1], origin]), np.concatenate([[-1.0], line[1:]])
    reach = np.maximum(rows.moments.high - origin, origin - rows.moments.low)
    grid = _grid(reach, _COLUMN_BITS)
    coef = coef * grid * (reach > 0)
    coarse = _on_grid(coef, _grid(np.abs(coef).sum(), _COEFFICIENT_BITS))
    constants = [grid, *_split(origin / grid), coef, coarse, coef - coarse]
    squares, pulls = rows.mean(partial(_block_pull, np.array(constants)))
    pulls[1:] *= grid[1:]
    return squares, pulls


def _block_pull(constants: Floats, block: Block) -> tuple[float, _Pair]:
    xp = namespace(block.y)
    there = asarray_like(constants, block.y)
    grid, origin_whole, origin_rest, coef, coarse, fine = (there[k, :] for k in range(6))
    total: Any = None
    for part in block.split(min(_MOST_ROWS, max(16, _CACHED_CELLS // constants.shape[1]))):
        X = as_float(part.X.toarray() if is_sparse(part.X) else part.X)
        whole, rest = _split(xp.concat([part.y[:, None], X], axis=1) / grid)
        whole -= origin_whole
        rest -= origin_rest
        residual, error = _two_sum(whole @ coarse, whole @ fine + rest @ coef)
        pull = weighted(residual, part)
        exact = _on_grid(pull, float(_grid(float(xp.max(xp.abs(pull))), _RESIDUAL_BITS)))
        inexact = (pull - exact) + weighted(error, part)
        whole[:, 0], rest[:, 0] = 1.0, 0.0  # The target's place now stands for the intercept.
        pulls = _Pair(to_host(exact @ whole), to_host(inexact @ whole + pull @ rest))
        total = combine(total, (float(pull @ residual), pulls))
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
