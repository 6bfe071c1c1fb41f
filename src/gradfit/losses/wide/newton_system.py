"""Solve (diag(rows) + Z·diag(terms)·Zᵀ)·x = right, with an unknown for each row or each term.

Small equations are factorised, and large ones solved by conjugate gradient, with no matrix formed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats, is_sparse
from gradfit.losses.standard_matrix import Entries, HeldColumns, StandardMatrix
from gradfit.losses.wide.sparse_factor import sparse_factor

Operator = Callable[[Floats], Floats]

_MOST_FACTORED, _CHUNK_CELLS = 4000, 1 << 21
# A factorisation takes as long as conjugate steps if it needs this many products for each cell.
_PRODUCTS_PER_CELL = 4000
_FIRST_PATIENCE, _MOST_STEPS = 200, 2000


class _Equations(NamedTuple):
    """By Woodbury's identity, they have a second form with an unknown for each term."""

    matrix: HeldColumns | StandardMatrix
    rows: Floats
    terms: Floats

    @property
    def inverse(self) -> Floats:
        return np.divide(1, self.terms, out=np.zeros(len(self.terms)), where=self.terms > 0)

    def by_rows(self, x: Floats) -> Floats:
        return self.rows * x + self.matrix.times(self.terms * self.matrix.sums(x))

    def by_terms(self, x: Floats) -> Floats:
        return self.inverse * x + self._sums(self.matrix.times(x))

    def through_terms(self, solve: Operator, right: Floats) -> Floats:
        return (right - self.matrix.times(solve(self._sums(right)))) / self.rows

    def _sums(self, values: Floats) -> Floats:
        return self.matrix.sums(values / self.rows) * (self.terms > 0)


class NewtonSystem:
    """It keeps the products of the rows, which change little from one step to the next."""

    def __init__(self, matrix: HeldColumns | StandardMatrix) -> None:
        self.matrix = matrix
        self._kept: tuple[Floats, Floats] | None = None
        self._patience = _FIRST_PATIENCE
        """So many conjugate steps take as long as a sparse factorisation."""

    def solver(self, rows: Floats, terms: Floats) -> Operator:
        """`rows` are positive. `terms` are zero for those that are not in use."""
        used = np.flatnonzero(terms)
        if not len(used):
            return lambda right: right / rows
        size, n_cells = min(len(rows), len(used)), self.matrix.n_cells(used)
        factored = size <= _MOST_FACTORED and size**3 / 3 <= _PRODUCTS_PER_CELL * (n_cells + 10_000)
        if factored and len(rows) < min(2 * len(used), _MOST_FACTORED):
            return _by_factor(self._row_products(terms).copy(), rows)
        if n_cells > self.matrix.most_held:
            return _by_steps(_Equations(self.matrix, rows, terms), self._chunks(used), _MOST_STEPS)
        held = self.matrix.take(used)
        equations = _Equations(held, rows, terms[used])
        if factored:
            inner = _by_factor(held.column_products(1 / rows), equations.inverse)
            return partial(equations.through_terms, inner)
        chunks = iter([(np.arange(len(used)), held)])
        if not is_sparse(held.matrix):
            return _by_steps(equations, chunks, _MOST_STEPS)
        return self._by_steps_or_factor(
            equations, held, _by_steps(equations, chunks, self._patience)
        )

    def _by_steps_or_factor(
        self, equations: _Equations, held: HeldColumns, plain: Operator
    ) -> Operator:
        """Plain steps for as long as a factorisation would take, and then that."""
        found: list[Operator] = []

        def solve(right: Floats) -> Floats:
            if not found:
                x = plain(right)
                error = np.linalg.norm(equations.by_rows(x) - right) / np.linalg.norm(right)
                if error < 0.1:
                    return x
                if not (factor := sparse_factor(held, 1 / equations.rows, equations.inverse)):
                    self._patience = _MOST_STEPS
                    return x
                # Measured: a factor of n cells takes as long as n^1.5 / 16 cells of a step.
                self._patience = 20 + int(factor.n_cells**1.5 / 16 / (held.matrix.nnz + 50_000))
                found.append(partial(_conjugate, equations.by_terms, factor.solve, 1e-10, 200))
            return equations.through_terms(found[0], right)

        return solve

    def _chunks(self, entries: Entries) -> Iterator[tuple[Entries, HeldColumns]]:
        n_chunks = min(self.matrix.n_cells(entries) // _CHUNK_CELLS + 1, len(entries))
        for start, stop in pairwise(np.linspace(0, len(entries), n_chunks + 1).round().astype(int)):
            yield entries[start:stop], self.matrix.take(entries[start:stop])

    def _row_products(self, terms: Floats) -> Floats:
        """A multiple of the last, corrected for the terms that did not change by that factor."""
        products: Any = 0.0
        change = terms
        if self._kept and len(common := np.flatnonzero(terms * self._kept[0])):
            middle = common[len(common) // 2]
            factor = terms[middle] / self._kept[0][middle]
            left = terms - factor * self._kept[0]
            left[np.abs(left) <= 1e-12 * terms] = 0.0
            # Taking away a far larger term would leave its rounding error in the sum.
            is_safe = -left.min() <= 10 * terms[middle]
            if is_safe and 2 * np.count_nonzero(left) < np.count_nonzero(terms):
                products, change = factor * self._kept[1], left
        for sign in (1, -1):
            for at, each in self._chunks(np.flatnonzero(sign * change > 0)):
                products += sign * each.row_products(sign * change[at])
        self._kept = terms, products
        return self._kept[1]


def _by_factor(products: Floats, diagonal: Floats) -> Operator:
    """It overwrites `products`. If rounding has left them indefinite, it adds to the diagonal."""
    from scipy.linalg.lapack import dpotrf, dpotrs

    own = products.diagonal() + diagonal
    for more in (16 * EPSILON, 1e-12, 1e-9, 1e-6, 1e-3):
        np.fill_diagonal(products, own * (1 + more))
        factor, failed = dpotrf(products.T, lower=True, clean=False)
        if not failed:
            break
    return lambda right: dpotrs(factor, right, lower=True)[0]


def _by_steps(
    equations: _Equations, chunks: Iterator[tuple[Entries, HeldColumns]], most_steps: int
) -> Operator:
    """Conjugate gradient, preconditioned by the diagonal, which `chunks` of the columns give."""
    _, rows, terms = equations
    if 2 * np.count_nonzero(terms) > len(rows):
        diagonal = rows + sum(each.squared().times(terms[at]) for at, each in chunks)
        return partial(_conjugate, equations.by_rows, lambda x: x / diagonal, 1e-3, most_steps)
    diagonal = np.where(terms > 0, equations.inverse, np.inf)
    for at, each in chunks:
        diagonal[at] += each.squared().sums(1 / rows)
    # The way back to the rows magnifies any error, so this form is solved more exactly.
    inner = partial(_conjugate, equations.by_terms, lambda x: x / diagonal, 1e-8, most_steps)
    return partial(equations.through_terms, inner)


def _conjugate(
    times: Operator, preconditioner: Operator, error: float, most_steps: int, right: Floats
) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    A, M = (LinearOperator(right.shape * 2, each, dtype=float) for each in (times, preconditioner))
    found: Floats = cg(A, right, rtol=error, maxiter=most_steps, M=M)[0]
    return found
