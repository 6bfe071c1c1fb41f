"""Z, the constant and the standardised columns, for a descent that holds a number for each row."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import (
    Array,
    Floats,
    asarray_like,
    dot,
    is_sparse,
    on_host,
    stack_rows,
    take_columns,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.backends.regressors import densified, gram, regressors
from gradfit.cached import cached_property
from gradfit.losses.passes import Columns
from gradfit.losses.regression import Regression

Entries = NDArray[np.intp]
_MOST_HELD_CELLS = 1 << 22


@dataclass(frozen=True)
class HeldColumns:
    """Some columns of Z in memory, as `matrix` less `offset`, which keeps sparse ones sparse."""

    matrix: Array
    offset: Floats
    most_held: ClassVar[int] = sys.maxsize

    def times(self, beta: Floats) -> Floats:
        product: Floats = self.matrix @ beta - self.offset @ beta
        return product

    def sums(self, multipliers: Floats) -> Floats:
        product: Floats = multipliers @ self.matrix - multipliers.sum() * self.offset
        return product

    def take(self, entries: Entries) -> "HeldColumns":
        return HeldColumns(self.matrix[:, entries], self.offset[entries])

    def n_cells(self, entries: Entries) -> int:
        """How many numbers `take` would copy."""
        if is_sparse(self.matrix):
            return int(np.diff(self.matrix.indptr)[entries].sum())
        return len(self.matrix) * len(entries)

    def squared(self) -> "HeldColumns":
        """With each entry squared."""
        if not is_sparse(self.matrix):
            return HeldColumns(self.matrix**2, self.offset)
        matrix = self.matrix.copy()
        matrix.data *= matrix.data - 2 * np.repeat(self.offset, np.diff(matrix.indptr))
        return HeldColumns(matrix, -(self.offset**2))

    def column_products(self, weights: Floats) -> Floats:
        """Zᵀ·diag(weights)·Z."""
        products = densified(gram(self.matrix * np.sqrt(weights)[:, None]))
        if is_sparse(self.matrix):
            cross = np.outer(weights @ self.matrix - weights.sum() / 2 * self.offset, self.offset)
            products -= cross + cross.T
        return products

    def row_products(self, weights: Floats) -> Floats:
        """Z·diag(weights)·Zᵀ."""
        products = densified(gram((self.matrix * np.sqrt(weights)).T))
        if is_sparse(self.matrix):
            weighted = weights * self.offset
            cross = self.matrix @ weighted - weighted @ self.offset / 2
            products -= cross + cross[:, None]
        return products


class StandardMatrix:
    """All of Z, on the rows that have weight. Each product is a pass, and X is not copied."""

    def __init__(self, regression: Regression) -> None:
        self._regression, self._blocks = regression, regression.rows.blocks
        y, weights = map(np.concatenate, self._blocks.reduce(_targets_and_weights))
        self._counted = weights > 0
        self.y: Floats = y[self._counted]
        self.shares: Floats = weights[self._counted] / weights.sum()
        """Each row's share of the weight."""
        rows = regression.rows
        self.most_held = max(_MOST_HELD_CELLS, rows.in_memory * rows.n_cells // 4)
        """The most cells that should be copied at a time."""

    def times(self, beta: Floats) -> Floats:
        regression = self._regression
        centred = regression.standardization.centred(beta)
        found = self._blocks.reduce(partial(_times, regression.columns, centred[1:]))
        product: Floats = np.concatenate(found)[self._counted] + centred[0]
        return product

    def sums(self, multipliers: Floats) -> Floats:
        regression, spread = self._regression, np.zeros(len(self._counted))
        spread[self._counted] = multipliers
        found = self._numbered.reduce(partial(_sums, regression.columns, spread))
        return regression.standardization.gradient(np.concatenate([[spread.sum()], found]))

    def take(self, entries: Entries) -> HeldColumns:
        """One pass. `entries` are in order."""
        standardization, columns = self._regression.standardization, self._regression.columns
        wanted = entries[entries > 0] - 1
        found = self._blocks.reduce(partial(_taken, wanted, columns.shift[wanted]))
        matrix = found.pop() if len(found) == 1 else stack_rows(found)
        if not self._counted.all():
            matrix = matrix[np.flatnonzero(self._counted)]
        matrix = matrix[:, 1:] if entries[0] else matrix
        factors = 1 / standardization.scale[entries]
        offset = (standardization.drift + np.r_[0.0, columns.origin - columns.shift])[entries]
        if is_sparse(matrix):
            return HeldColumns((matrix * factors).tocsc(), offset * factors)
        matrix -= offset
        matrix *= factors
        return HeldColumns(np.asfortranarray(matrix), 0 * offset)

    def n_cells(self, entries: Entries) -> int:
        """Roughly how many numbers `take` would copy."""
        return self._regression.rows.n_cells * len(entries) // len(self._regression.penalty.lasso)

    @cached_property
    def _numbered(self) -> Any:
        numbered = self._blocks.numbered(len)
        return numbered.kept() if self._regression.rows.in_memory else numbered


def _targets_and_weights(block: Block) -> tuple[list[Floats], list[Floats]]:
    weights = np.ones(len(block)) if block.weights is None else to_host(block.weights)
    return [to_host(block.y)], [weights]


def _times(columns: Columns, coef: Floats, block: Block) -> list[Floats]:
    return [to_host(X @ asarray_like(coef, rows.y)) for rows, X in columns.pieces(block)]


def _sums(columns: Columns, multipliers: Floats, numbered: tuple[int, Block]) -> Any:
    (start, block), sums = numbered, None
    for rows, X in columns.pieces(block):
        own = multipliers[start : (start := start + len(rows))]
        sums = combine(sums, to_host(dot(asarray_like(own, rows.y), X)))
    return sums


def _taken(wanted: Entries, shift: Floats, block: Block) -> list[Array]:
    if not len(block):
        return []
    narrow = Block(on_host(take_columns(block.X, wanted)), to_host(block.y))
    return [each.X for each in regressors(narrow, shift, dense=False, least_rows=len(block))]
