"""Further passes over the encoded rows, through the same source and reduction as the first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import (
    Array,
    Floats,
    asarray_like,
    is_sparse,
    namespace,
    take_rows,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.centring import Shifted, centred_blocks, weighted
from gradfit.backends.compiling import compilable, csr_arrays, or_empty
from gradfit.backends.parts import Parts, combine
from gradfit.backends.sums import sums_of
from gradfit.moments.moments import Moments, moments_of


@dataclass(frozen=True)
class Rows:
    """The rows of a fit. A `line` is a prediction at `origin`, followed by the coefficients."""

    blocks: Parts[Block]
    moments: Moments
    n_cells: int
    """How many numbers a pass reads."""
    sparse: bool
    compiled: bool
    whole: Block | None = None
    """All rows in one block, if they are in memory as that."""

    def mean(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up the weighted sums that `function` gives for each block, per unit of weight."""
        sums = self.blocks.reduce(partial(_unless_empty, function))
        return tuple(each / self.moments.weight for each in sums)

    def pull(self, origin: Floats, line: Floats, *, target: bool = True) -> tuple[float, Floats]:
        """The means of r² and of r·[1, x − origin], for r = line(x) − y, or just line(x)."""
        reach = (self.moments.high - self.moments.low)[1:]
        # A curvature only steers a step, so near the origin it can spare the centred copy.
        in_place = not target and bool((np.abs(origin) <= 100 * reach).all())
        return self.mean(partial(_pull, origin, line, target, self.compiled, in_place))

    def full_moments(self, columns: Array | None = None) -> Moments:
        """With the products of all pairs: of these columns, or of all."""
        blocks = self.blocks if columns is None else self.blocks.map(partial(_narrowed, columns))
        moments = blocks.reduce(partial(moments_of, compiled=self.compiled), "Reading")
        assert moments is not None
        return moments

    def projections(self, origin: Floats, lines: Floats) -> tuple[Floats, Floats]:
        """For u, the values of several lines: the means of u·(x − origin)ᵀ and of u·uᵀ."""
        return self.mean(partial(_by_slab, _project, origin, [lines]))

    def score_products(self, origin: Floats, line: Floats, lines: Floats, *, mild: bool) -> Floats:
        """The mean of w·r²·u·uᵀ, which is the middle of the sandwich covariance.

        The weights in front count as a share of their total. If the conditioning is `mild`, sparse
        rows are multiplied before they are turned to u, which would make them dense.
        """
        if self.sparse and mild:
            shift = self.moments.shift
            function = partial(_sparse_scores, self.moments.weight, shift, origin, line)
            moved = np.vstack([lines[0] + (shift[1:] - origin) @ lines[1:], lines[1:]])
            meat: Floats = moved.T @ self.mean(function)[0] @ moved
            return meat
        scores = partial(_scores, self.moments.weight)
        products: Floats = self.mean(partial(_by_slab, scores, origin, [line, lines]))[0]
        return products


def _narrowed(columns: Array, block: Block) -> Block:
    X = block.X[:, columns] if is_sparse(block.X) else take_rows(block.X.T, columns).T
    return Block(X, block.y, block.weights)


def _unless_empty(function: Callable[[Block], Any], block: Block) -> Any:
    return function(block) if len(block) else None


def _by_slab(
    function: Callable[..., tuple[Array, ...]], origin: Floats, lines: list[Floats], block: Block
) -> tuple[Floats, ...]:
    there = [asarray_like(each, block.y) for each in lines]
    total: Any = None
    for slab in centred_blocks(block, origin, lines[-1].size // len(lines[-1])):
        total = combine(total, function(slab, *there))
    return tuple(map(to_host, total))


def residuals(slab: Block, line: Array) -> Array:
    return slab.X @ line[1:] + (line[0] - slab.y)


def _values(slab: Block, lines: Array) -> Array:
    return slab.X @ lines[1:, ...] + lines[0, ...]


def _project(slab: Block, lines: Array) -> tuple[Array, Array]:
    values = _values(slab, lines)
    pulled = weighted(values, slab).T
    return pulled @ slab.X, pulled @ values


def _scores(weight: float, slab: Block, line: Array, lines: Array) -> tuple[Array]:
    scores = _values(slab, lines) * (weighted(residuals(slab, line), slab) / weight**0.5)[:, None]
    return (scores.T @ scores,)


def _sparse_scores(
    weight: float, shift: Floats, origin: Floats, line: Floats, block: Block
) -> tuple[Floats]:
    """The products of [1, x − shift], weighted by (w·r)² / weight."""
    scores = np.concatenate(
        [weighted(residuals(s, line), s) for s in centred_blocks(block, origin)]
    )
    sums = sums_of(Block(block.X, block.y, scores**2 / weight), shift, False, False)
    products = sums.products
    products[0], products[:, 0], products[0, 0] = sums.total, sums.total, sums.weight
    return (products,)


def _plain_pull(target: bool, slab: Block, line: Array) -> tuple[Array, Array, Array]:
    residual = residuals(slab, line) if target else _values(slab, line)
    pull = weighted(residual, slab)
    return pull @ residual, namespace(pull).sum(pull), pull @ slab.X


def _pull(
    origin: Floats, line: Floats, target: bool, compiled: bool, in_place: bool, block: Block
) -> tuple[float, Floats]:
    X, pulls = block.X, np.zeros(len(line))
    if not compiled or not (is_sparse(X) or (compilable(X) and X.flags.c_contiguous)):
        plain = partial(_plain_pull, target)
        if in_place and X.dtype == namespace(X).float64:
            whole = Block(Shifted(X, asarray_like(origin, X)), block.y, block.weights)
            squares, pulls[0], pulls[1:] = map(to_host, plain(whole, asarray_like(line, X)))
            return float(squares), pulls
        squares, pulls[0], pulls[1:] = _by_slab(plain, origin, [line], block)
        return float(squares), pulls

    from gradfit.backends.row_kernels import dense_pull, sparse_pull

    vectors = or_empty(block.y if target else None), or_empty(block.weights)
    if is_sparse(X):
        level = line[0] - origin @ line[1:]
        square, pulls[0] = sparse_pull(*csr_arrays(X), *vectors, level, line[1:], pulls[1:])
        pulls[1:] -= pulls[0] * origin
    else:
        square, pulls[0] = dense_pull(X, *vectors, origin, line[0], line[1:], pulls[1:])
    return square, pulls
