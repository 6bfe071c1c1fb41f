"""Solve (diag(rows) + Z·diag(terms)·Zᵀ)·x = right, with an unknown for each row or each term.

Small equations are factorised, and large ones solved by conjugate gradient, with no matrix formed.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats, is_sparse
from gradfit.losses.standard_matrix import Entries, HeldColumns, StandardMatrix

Operator = Callable[[Floats], Floats]

_MOST_FACTORED, _MOST_SPARSE_FACTOR_CELLS = 4000, 1 << 25
# A factorisation takes as long as conjugate steps if it needs this many products for each cell.
_PRODUCTS_PER_CELL = 4000
_SLOW_STEPS, _MOST_STEPS = 300, 2000


class NewtonSystem:
    """It keeps the products of the rows, which change little from one step to the next."""

    def __init__(self, matrix: HeldColumns | StandardMatrix) -> None:
        self.matrix = matrix
        self._kept: tuple[Floats, Floats] | None = None
        self._is_slow = False

    def solver(self, rows: Floats, terms: Floats) -> Operator:
        """`rows` are positive. `terms` are zero for those that are not in use."""
        used = np.flatnonzero(terms)
        if not len(used):
            return lambda right: right / rows
        size, n_cells = min(len(rows), len(used)), self.matrix.n_cells(used)
        factored = size <= _MOST_FACTORED and size**3 / 3 <= _PRODUCTS_PER_CELL * (n_cells + 10_000)
        if factored and len(rows) < min(2 * len(used), _MOST_FACTORED):
            return _by_factor(self._row_products(terms).copy(), rows)
        held = self.matrix.take(used) if n_cells <= self.matrix.most_held else None
        matrix, own = (held, terms[used]) if held else (self.matrix, terms)
        chunks = [(used, held)] if held else self._chunks(used)
        if len(used) > 1.5 * len(rows):
            diagonal = rows + sum(each.squared().times(terms[at]) for at, each in chunks)
            return self._by_steps(
                lambda x: rows * x + matrix.times(own * matrix.sums(x)), lambda x: x / diagonal
            )
        inverse = np.divide(1, own, out=np.zeros(len(own)), where=own > 0)
        if held and factored:
            inner = _by_factor(held.column_products(1 / rows), inverse)
        else:
            guess = _sparse_factor(held, 1 / rows, inverse) if held and self._is_slow else None
            if guess is None:
                diagonal = np.where(own > 0, inverse, np.inf)
                diagonal[own > 0] += np.concatenate(
                    [each.squared().sums(1 / rows) for _, each in chunks]
                )
            inner = self._by_steps(
                lambda x: (inverse * x + matrix.sums(matrix.times(x) / rows)) * (own > 0),
                guess or (lambda x: x / diagonal),
            )
        # Woodbury's identity.
        return lambda right: (
            (right - matrix.times(inner(matrix.sums(right / rows) * (own > 0)))) / rows
        )

    def _chunks(self, entries: Entries) -> Iterator[tuple[Entries, HeldColumns]]:
        n_chunks = min(self.matrix.n_cells(entries) // self.matrix.most_held + 1, len(entries))
        for number in range(n_chunks):
            chunk = entries[
                number * len(entries) // n_chunks : (number + 1) * len(entries) // n_chunks
            ]
            yield chunk, self.matrix.take(chunk)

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

    def _by_steps(self, times: Operator, preconditioner: Operator) -> Operator:
        from scipy.sparse.linalg import LinearOperator, cg

        def solve(right: Floats) -> Floats:
            shape, steps = (len(right), len(right)), list[None]()
            A, M = (LinearOperator(shape, each, dtype=float) for each in (times, preconditioner))
            found: Floats = cg(
                A, right, rtol=1e-8, maxiter=_MOST_STEPS, M=M, callback=lambda _: steps.append(None)
            )[0]
            self._is_slow |= len(steps) > _SLOW_STEPS
            return found

        return solve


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


def _sparse_factor(held: HeldColumns, weights: Floats, diagonal: Floats) -> Operator | None:
    """Nearly the inverse of diag(diagonal) + Zᵀ·diag(weights)·Z, if Z is sparse enough.

    Conjugate steps are slow once the fit passes through about as many rows as it has terms. Those
    rows have nearly all the weight, and are so few that their products have a sparse factor.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import spilu

    if not is_sparse(held.matrix):
        return None
    heavy = weights > min(30 * weights.min(), weights.max() / 30)
    rows = (held.matrix[np.flatnonzero(heavy)] * np.sqrt(weights[heavy])[:, None]).tocsr()
    if (np.diff(rows.indptr).astype(float) ** 2).sum() > _MOST_SPARSE_FACTOR_CELLS:
        return None
    products = (rows.T @ rows).tocsc()
    more = diagonal + (weights * ~heavy) @ held.matrix**2 + 1e-13 * products.diagonal()
    products += diags_array(more, format="csc")
    factor = spilu(
        products,
        drop_tol=0.0,
        fill_factor=max(min(_MOST_SPARSE_FACTOR_CELLS / products.nnz, 200), 1),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True},
    )

    def solve(right: Floats) -> Floats:
        """Columns have an offset only if the first is the constant, which makes up for it."""
        found: Floats = factor.solve(right + held.offset * right[0])
        found[0] += held.offset @ found
        return found

    return solve
