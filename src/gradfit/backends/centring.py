"""A block's rows measured from an origin, a few at a time, whatever kind of matrix holds them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gradfit.backends.arrays import (
    CACHED_CELLS,
    NARROW_COLUMNS,
    Array,
    Floats,
    as_float,
    asarray_like,
    dot,
    is_on_device,
    is_sparse,
    namespace,
    plus_row,
    stack_rows,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine

_LARGE_CELLS = 1 << 23
FAR_FROM_ZERO = 1e5
"""In multiples of its spread. Multiplying such a column before centring it loses five digits."""


class Shifted:
    """X − origin, as far as `@` can tell, without forming it."""

    __array_ufunc__ = None  # So that `vector @ Shifted` comes here.

    def __init__(self, X: Array, origin: Floats) -> None:
        self._X, self._origin = less_far_columns(X, origin)

    def __matmul__(self, right: Floats) -> Array:
        return dot(self._X, right) - self._origin @ right

    def __rmatmul__(self, left: Floats) -> Array:
        return dot(left, self._X) - namespace(left).sum(left, axis=-1, keepdims=True) * self._origin


def less_far_columns(X: Array, origin: Floats) -> tuple[Array, Floats]:
    """X with any sparse columns that are far from zero centred, and what is left of `origin`.

    Such a column is stored in full anyway, so the first rows show it.
    """
    if not is_sparse(X):
        return X, origin
    columns = X.indices[: X.indptr[:3][-1]]
    apart = np.abs(X.data[: len(columns)] - origin[columns])
    far = columns[(apart > 0) & (FAR_FROM_ZERO * apart < np.abs(origin[columns]))]
    if not len(far):
        return X, origin
    shift = np.zeros(len(origin))
    shift[far] = origin[far]
    return plus_row(X, -shift), origin - shift


def centred_blocks(block: Block, origin: Floats, n_products: int = 1) -> Iterator[Block]:
    """Blocks whose `X` is in float64 and less `origin`, to be multiplied by so many vectors."""
    if is_sparse(block.X):
        for part in block.split(_LARGE_CELLS // max(n_products, 8)):
            yield Block(Shifted(part.X, origin), part.y, part.weights)
        return
    cells = _LARGE_CELLS if is_on_device(block.X) else CACHED_CELLS
    there = asarray_like(origin, block.X)
    for part in block.split(max(cells // max(len(origin), 1), min(n_products, 1024), 8)):
        yield Block(less(part.X, there), part.y, part.weights)


def less(X: Array, origin: Array) -> Array:
    """A dense X − origin in float64, in whichever order is the faster."""
    if isinstance(X, np.ndarray) and len(origin) <= NARROW_COLUMNS:
        return np.subtract(X, origin, order="F", dtype=np.float64)
    return as_float(X) - origin


def predictions(block: Block, origin: Floats, level: float, coef: Floats, in_place: bool) -> Array:
    """level + (X − origin)·coef. If little cancels, it may be done `in_place`, with no copy."""
    X, there = block.X, asarray_like(coef, block.y)
    if not len(block):
        return asarray_like(np.empty(0), block.y)
    if is_sparse(X) or (in_place and X.dtype == namespace(X).float64):
        X, origin = less_far_columns(X, origin)
        found = X @ there
        found += level - float(origin @ coef)
        return found
    return stack_rows([part.X @ there + level for part in centred_blocks(block, origin)])


def weighted(values: Array, block: Block) -> Array:
    """Each row of `values`, a vector or a matrix, times its weight."""
    if block.weights is None:
        return values
    return values * (block.weights if values.ndim == 1 else block.weights[:, None])


def summed_centred(
    function: Callable[..., tuple[Array, ...]], origin: Floats, factors: list[Floats], block: Block
) -> tuple[Floats, ...]:
    """Add up `function(part, *factors)` over the centred parts, and bring the sums to the host."""
    there = [asarray_like(each, block.y) for each in factors]
    total: Any = None
    n_products = factors[-1].size // len(factors[-1]) if factors else len(origin)
    for part in centred_blocks(block, origin, n_products):
        total = combine(total, function(part, *there))
    return tuple(map(to_host, total))


def values(part: Block, centred: Array) -> Array:
    """A centred part's predictions: by one vector of level and coefficients, or by each column."""
    return part.X @ centred[1:, ...] + centred[0, ...]


def residuals(part: Block, centred: Array) -> Array:
    """Prediction less target. The level and the target, which may be large, cancel first."""
    return dot(part.X, centred[1:]) + (centred[0] - part.y)
