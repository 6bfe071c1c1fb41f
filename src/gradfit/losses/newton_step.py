"""The step to the minimum of a quadratic model of the loss, plus the penalty."""

from contextlib import suppress

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.losses.regression import Regression
from gradfit.objectives.gram import Gram
from gradfit.objectives.penalty import Penalty
from gradfit.solvers import active_set
from gradfit.solvers.lawson_hanson import RootForm, search

_MOST_INFLATION = 1e8
"""Beyond this variance inflation, a search on the Hessian is finished on its root."""


def newton_step(regression: Regression, beta: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """`gradient` is in `beta` and includes the ridge's; `hessian` is whitened and does not.

    Both may go on with further entries, for parameters that have no penalty.
    """
    factor, penalty, n_more = regression.factor, regression.penalty, len(gradient) - len(beta)
    if not regression.penalised:
        whitener = _bordered(factor.whitener, n_more)
        return -whitener @ _solved(hessian, gradient @ whitener)
    root = _bordered(factor.root, n_more)
    whitened, ridge = hessian, np.r_[penalty.ridge, np.zeros(n_more)]
    hessian = root.T @ whitened @ root + np.diag(ridge)
    moving = np.r_[regression.standardization.nonconstant, np.ones(n_more, bool)]
    slopes = np.flatnonzero(moving[1 : len(beta)]) + 1 if not penalty.smooth else np.arange(0)
    moving[slopes] = False
    smooth, step = np.flatnonzero(moving), np.zeros(len(gradient))

    # The parameters with a smooth cost are eliminated, which leaves a lasso in the others.
    between = hessian[np.ix_(smooth, slopes)]
    inner = hessian[np.ix_(smooth, smooth)]
    size = np.sqrt(inner.diagonal() + 1e-300)[:, None]
    right = np.column_stack([gradient[smooth], between])
    eliminated = _solved(inner / size / size.T, right / size) / size
    if len(slopes):
        own = hessian[np.ix_(slopes, slopes)]
        reduced = own - between.T @ eliminated[:, 1:] + np.diag(1e-12 * own.diagonal())
        slope = gradient[slopes] - between.T @ eliminated[:, 0]
        lasso = penalty.narrowed(np.r_[0, slopes])
        step[slopes] = _lasso(reduced, slope, lasso, beta[slopes]) - beta[slopes]
    step[smooth] = -eliminated @ np.r_[1.0, step[slopes]]
    if len(slopes) and factor.inflation.max() > _MOST_INFLATION:
        point = np.r_[beta, np.zeros(n_more)]
        values, vectors = np.linalg.eigh(whitened)
        values = np.sqrt(np.maximum(np.abs(values), 1e-14 * values.max() + 1e-300))
        of_loss = (gradient - ridge * point) @ _bordered(factor.whitener, n_more)
        root = np.vstack([values[:, None] * vectors.T @ root, np.diag(np.sqrt(ridge))])
        residual = np.r_[of_loss @ vectors / values, np.sqrt(ridge) * point] + root @ step
        moved, end = _on_root(regression, root, residual, point + step, smooth, slopes)
        step[smooth], step[slopes] = step[smooth] + moved, end - beta[slopes]
    return step


def _on_root(
    regression: Regression, root: Floats, residual: Floats, at: Floats, smooth: Array, slopes: Array
) -> tuple[Floats, Floats]:
    """Minimise |residual + root·move|²/2, plus the l1 penalty, over moves from `at`.

    It gives the move of the `smooth` entries, and where the `slopes` end, so that zeros are exact.
    """
    lengths = np.linalg.norm(root, axis=0) + 1e-150
    both = np.column_stack([residual, root[:, slopes]])
    eliminated = np.linalg.lstsq(root[:, smooth] / lengths[smooth], both)[0] / lengths[smooth, None]
    both -= root[:, smooth] @ eliminated
    residual, both[:, 0] = both[:, 0].copy(), 0.0  # The search expects a constant's entry first.
    start, lengths = np.r_[0.0, at[slopes]], np.r_[1.0, lengths[slopes]]
    sizes = float(np.linalg.norm(residual)), float(np.linalg.norm(start * lengths))
    cost = RootForm(both, residual, lengths, regression.factor.redundant, *sizes)
    *_, end = start, *search(cost, regression.penalty.narrowed(np.r_[0, slopes]), start)
    return -eliminated @ np.r_[1.0, (end - start)[1:]], end[1:]


def _lasso(hessian: Floats, gradient: Floats, penalty: Penalty, beta: Floats) -> Floats:
    """The search expects a constant's entry first, so it is given one that stays at zero."""
    padded, start = np.eye(len(beta) + 1), np.r_[0.0, beta]
    padded[1:, 1:] = hessian
    gram = Gram(padded, np.r_[0.0, hessian @ beta - gradient])
    return active_set.minimise(gram, penalty, np.ones(len(start), bool), start)[1:]


def _bordered(matrix: Floats, n_more: int) -> Floats:
    bordered = np.zeros((matrix.shape[0] + n_more, matrix.shape[1] + n_more))
    bordered[: matrix.shape[0], : matrix.shape[1]] = matrix
    bordered[matrix.shape[0] :, matrix.shape[1] :] = np.eye(n_more)
    return bordered


def _solved(hessian: Floats, right: Floats) -> Floats:
    """H⁻¹·right, where rounding may have made a flat direction of H slightly negative."""
    with suppress(np.linalg.LinAlgError):
        # This shows that no direction is flat, in a small part of the time of the eigenvalues.
        np.linalg.cholesky(hessian - 1e-12 * hessian.trace() * np.eye(len(hessian)))
        return np.asarray(np.linalg.solve(hessian, right), dtype=np.float64)
    values, vectors = np.linalg.eigh(hessian)
    floor = 1e-14 * values.max(initial=0) + 1e-300
    solution: Floats = vectors @ (right.T @ vectors / np.maximum(np.abs(values), floor)).T
    return solution
