"""The sandwich covariance of any estimate at which the rows' scores add up to zero."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts, combine
from gradfit.backends.regressors import regressors, scale_rows, times
from gradfit.inference.coordinates import BATCH, Coordinates, pivoted_cholesky
from gradfit.messages import Message

T = TypeVar("T")


@dataclass(frozen=True)
class Scores:
    """Turns rows into their scores. It holds no rows, so that it can be sent to a worker."""

    coordinates: Coordinates
    centred: Floats
    """The estimate, about the coordinates' origin."""
    multipliers: Callable[[Block, Array], Array]
    """From a block and its residuals, the number by which each row is multiplied to give its
    score: its weight times the derivative of the loss."""
    unit: float
    """The usual size of a multiplier. Scores are divided by it, so that no product overflows."""

    def of(
        self, block: Block, *, dense: bool = False, least_rows: int = 1
    ) -> Iterator[tuple[Block, Array]]:
        """A few rows at a time, and their scores, whitened if the columns are ill-conditioned."""
        for rows, multipliers in self.parts(block, dense=dense, least_rows=least_rows):
            X = rows.X if self.coordinates.well_conditioned else self.coordinates.whiten(rows.X)
            yield rows, scale_rows(X, multipliers)

    def parts(
        self, block: Block, *, dense: bool, least_rows: int = 1
    ) -> Iterator[tuple[Block, Array]]:
        """A few rows at a time as [1, x − shift], and their multipliers."""
        coordinates = self.coordinates
        centred = coordinates.about_shift(self.centred)
        dense = dense or not coordinates.well_conditioned
        for rows in regressors(block, coordinates.shift, dense=dense, least_rows=least_rows):
            yield rows, self.multipliers(rows, rows.y - times(rows.X, centred)) / self.unit


@dataclass(frozen=True)
class Sandwich:
    """All that a covariance needs of a fit."""

    blocks: Parts[Block]
    scores: Scores
    n_rows: int
    df: int
    """Rows less parameters, for the small-sample corrections."""
    mean_weight: float = 1.0
    has_effects: bool = False
    """If so, the constant is not a parameter: the absorbed effects include it."""

    def total(self, function: Callable[[Scores, Block], Iterator[T]]) -> T:
        """One pass: the sum, in row order, of all that `function` yields for each block."""
        stage = Message("Standard errors")
        total: T = self.blocks.reduce(partial(_added, function, self.scores), stage)
        return total

    def whitened(self, products: Array) -> Floats:
        """The mean products of the whitened scores, given the sum of those that `Scores` gave."""
        whitened = self.scores.coordinates.whiten_products(products)
        whitened /= self.n_rows
        return whitened


def _added(function: Callable[[Scores, Block], Iterator[Any]], scores: Scores, block: Block) -> Any:
    total = None
    for each in function(scores, block):
        total = combine(total, each)
    return total


class Meat(NamedTuple):
    """The middle of the sandwich, as a function in `COVARIANCES` gives it."""

    products: Floats
    """From `Sandwich.whitened`, with the small-sample correction. It is positive semidefinite."""
    df: int
    """Of t and F."""
    notes: tuple[Message, ...] = ()
    lags: int | None = None
    n_clusters: tuple[int, ...] | None = None


def covariance_root(
    sandwich: Sandwich, meat: Floats, slopes: Floats, overwrite_bread: bool = False
) -> tuple[Floats, float]:
    """The covariance's root, and Wald's statistic for all slopes, or NaN if theirs is singular.

    `slopes` are the estimates in whitened coordinates, without the first if that is the
    constant's. The meat is overwritten.
    """
    from scipy.linalg import solve_triangular

    coordinates = sandwich.scores.coordinates
    unit = sandwich.scores.unit / sandwich.mean_weight / sandwich.n_rows**0.5
    tolerance = coordinates.rounding * max(1.0, meat.diagonal().max(initial=0.0))
    # The constant is eliminated last, so that one factorisation also serves the slopes alone.
    n_constants = len(meat) - len(slopes)
    border = meat[:, :n_constants].copy()
    meat[:, :n_constants] = meat[:n_constants] = 0.0
    lower, order = pivoted_cholesky(meat, tolerance)
    rank = lower.shape[1]
    solved = np.column_stack([np.r_[np.zeros(n_constants), slopes / unit], border])[order[:rank]]
    for at in range(0, rank, BATCH):
        rows = slice(at, min(at + BATCH, rank))
        right = solved[rows] - lower[rows, :at] @ solved[:at]
        solved[rows] = solve_triangular(lower[rows, rows], right, lower=True, check_finite=False)
    wald = float(solved[:, 0] @ solved[:, 0]) if rank == len(slopes) else np.nan
    left_over = 0.0
    if n_constants:
        lower[order == 0] = solved[:, 1]
        left_over = float(border[0, 0] - solved[:, 1] @ solved[:, 1])

    bread, width = coordinates.bread, rank + int(left_over > tolerance)
    root = bread[:, :width] if overwrite_bread else np.empty((len(bread), width))
    for at in range(0, len(bread), BATCH):
        vectors = bread[at : at + BATCH] * unit
        last = vectors[:, : width - rank] * np.sqrt(max(left_over, 0.0))
        root[at : at + BATCH] = np.hstack([vectors[:, order] @ lower, last])
    return root, wald
