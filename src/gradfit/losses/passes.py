"""The parts of a pass that every loss needs: residuals, sums over rows, and their curvature."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from gradfit.backends.arrays import (
    EPSILON,
    Array,
    Floats,
    asarray_like,
    dot,
    entries_per_row,
    is_host_float64,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.centring import FAR_FROM_ZERO, Shifted, centred_blocks, weighted
from gradfit.backends.parts import combine
from gradfit.moments.moments import FullMoments, full_moments
from gradfit.moments.rows import Rows
from gradfit.objectives.factor import Factor
from gradfit.objectives.standardization import Standardization

_CACHED_CELLS, _PIECE_CELLS = 1 << 18, 1 << 21
# Multiplying columns this many deviations from zero before they are centred loses two digits.
_NEAR_ORIGIN = 100
# Moments lose as many digits as the variance inflation has, and a Hessian needs about eight.
_MOST_INFLATION = 1e8


@dataclass(frozen=True)
class Columns:
    """How a pass reads the columns. It holds no rows, so that it can be sent to a worker."""

    origin: Floats
    shift: Floats
    """The origin of rows that are kept. It is zero where that lets sparse rows stay sparse."""
    reach: Floats
    """The largest number that each column brings into a product."""
    in_place: bool
    """Whether rows are multiplied first and centred afterwards, which spares a copy."""
    whitener: Floats | None
    """Moments square the condition, so nearly redundant columns are whitened row by row."""
    compiled: bool
    y_size: float
    """A size of the target that no outlier can inflate."""

    @classmethod
    def of(
        cls, rows: Rows, standardization: Standardization, factor: Factor | None, y: Floats
    ) -> "Columns":
        """`y` is a sample of the target."""
        origin, moments = standardization.origin[1:], rows.moments
        inflation = factor.inflation.max() if factor else 1.0
        near = (np.abs(origin) <= _NEAR_ORIGIN * standardization.scale[1:]).all()
        in_place = rows.sparse or bool(near and inflation < 1e4)
        reach = np.maximum(moments.high[1:] - origin, origin - moments.low[1:])
        whitener = None
        if factor and inflation > _MOST_INFLATION:
            whitener = standardization.centred(factor.whitener)[1:]
        reach += in_place * np.abs(origin) * (np.abs(origin) <= FAR_FROM_ZERO * reach)
        sizes = np.abs(y[y != 0])
        size = float(np.partition(sizes, at := (len(sizes) - 1) // 4)[at]) if len(sizes) else 1.0
        size = min(size, float(max(moments.high[0], -moments.low[0])) or 1.0)
        shift = origin * ((np.abs(origin) > standardization.scale[1:]) | (not rows.sparse))
        return cls(origin, shift, reach, in_place, whitener, rows.compiled, size)

    def pieces(self, block: Block) -> Iterator[tuple[Block, Array]]:
        """Rows that stay in cache, each time with their X − origin."""
        if not len(block):
            return
        if self.in_place and is_host_float64(block.X):
            for rows in block.split(max(_CACHED_CELLS // entries_per_row(block.X), 64)):
                yield rows, Shifted(rows.X, self.origin)
            return
        start = 0
        for part in centred_blocks(block, self.origin):
            yield block.between(start, start + part.y.shape[0]), part.X
            start += part.y.shape[0]

    def rounding(self, centred: Floats) -> float:
        """A residual below this may be rounding error."""
        size = abs(centred[0]) + self.reach @ np.abs(centred[1:])
        return 32 * EPSILON * float(size + 1e-3 * self.y_size)

    def moments(self, block: Block) -> FullMoments | None:
        """For a block whose weights are curvatures."""
        if self.whitener is not None and len(block):
            there = asarray_like(self.whitener, block.y)
            turned = [X @ there for _, X in self.pieces(block)]
            block = Block(namespace(block.y).concat(turned), block.y, block.weights)
        return full_moments(block, compiled=self.compiled)


def in_pieces(function: Callable[[Block], Any], block: Block) -> Any:
    """The sum of `function` over pieces of the block that are taller than they are wide."""
    if not len(block):
        return None
    height = max(_PIECE_CELLS // entries_per_row(block.X), 8 * block.X.shape[1])
    return reduce(combine, map(function, block.split(height)))


def residuals(rows: Block, X: Array, centred: Floats) -> Array:
    """Target less prediction. The target and the level, which may be large, cancel first."""
    return (rows.y - float(centred[0])) - X @ asarray_like(centred[1:], rows.y)


def total(values: Array, rows: Block) -> float:
    values = asarray_like(values, rows.y)
    if rows.weights is not None:
        return float(values @ rows.weights)
    return float(values.sum() if isinstance(values, np.ndarray) else namespace(values).sum(values))


def row_sums(multipliers: Array, rows: Block, X: Array) -> Floats:
    """Σ weight·multiplier·[1, x − origin]."""
    multipliers = weighted(asarray_like(multipliers, rows.y), rows)
    sums = to_host(dot(multipliers, X))
    return np.concatenate([[float(namespace(multipliers).sum(multipliers))], sums])
