"""The optima along a list of penalties, which share most of their work."""

from collections.abc import Sequence

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Floats
from gradfit.moments.moments import FullMoments
from gradfit.objectives.factor import factorise
from gradfit.objectives.gram import Gram
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization
from gradfit.solvers import active_set

_MOST_BASIS_CELLS = 1 << 25


def path_on_moments(
    standardization: Standardization, moments: FullMoments, penalties: Sequence[Penalty]
) -> Floats:
    """A row of `beta` for each. The penalties keep these problems well enough conditioned."""
    hessian, linear = standardization.normal_equations(moments)
    diagonal, free = hessian.diagonal().copy(), standardization.nonconstant
    betas, moving = np.zeros((len(penalties), len(linear))), np.flatnonzero(free[1:]) + 1
    if penalties[0].smooth and is_ridge_in_like_units(standardization, penalties[0]):
        unit = np.sqrt(penalties[0].ridge[moving])
        values, vectors = np.linalg.eigh(hessian[np.ix_(moving, moving)] / np.outer(unit, unit))
        shrunk = (linear[moving] / unit) @ vectors / np.add.outer(ridge_shares(penalties), values)
        betas[:, 0], betas[:, moving] = linear[0], shrunk @ vectors.T / unit
        return betas
    with threads.blas_for_systems(len(linear)):
        for at, penalty in enumerate(penalties):
            if not at or not np.array_equal(penalty.ridge, penalties[at - 1].ridge):
                np.fill_diagonal(hessian, diagonal + penalty.ridge)
                gram = Gram(hessian, linear)
            if penalty.smooth:
                betas[at] = factorise(hessian, free, 1e12).solve(linear)
            else:
                guess = continued(betas, penalties, at)
                start = betas[at - 1] if guess is None else guess
                betas[at] = active_set.minimise(gram, penalty, free, start)
    return betas


def is_ridge_in_like_units(standardization: Standardization, penalty: Penalty) -> bool:
    """Whether one eigenvalue decomposition serves every multiple of this penalty."""
    ridge = penalty.ridge[1:][standardization.nonconstant[1:]]
    return bool(len(ridge) and ridge.max() < 1e6 * ridge.min())


def ridge_shares(penalties: Sequence[Penalty]) -> Floats:
    """Each ridge as a multiple of the first."""
    return np.array([each.ridge.max() / penalties[0].ridge.max() for each in penalties])


def continued(betas: Floats, penalties: Sequence[Penalty], at: int) -> Floats | None:
    """A guess at row `at`. A lasso's optimum is linear in its weight while the signs stay."""
    if at < 2:
        return None
    first, second, third = (each.lasso.max() for each in penalties[at - 2 : at + 1])
    if not first > second > third:
        return None
    last = betas[at - 1]
    ahead = last + (last - betas[at - 2]) * ((third - second) / (second - first))
    return np.where(ahead * last > 0, ahead, 0.0)


def ridge_path_on_rows(
    objective: OnRows, penalties: Sequence[Penalty], tolerance: float, most_passes: float
) -> tuple[Floats, Floats]:
    """A row of `beta` for each, and a bound on its gap. `objective` has no penalty of its own.

    In units in which the ridge is a multiple of the identity, conjugate gradient searches the same
    subspace at every weight. So one Lanczos basis, at one pass for each vector, serves them all.
    """
    standardization, strongest = objective.standardization, penalties[0].ridge
    moving = standardization.nonconstant & (strongest > 0)
    unit = moving / np.sqrt(np.where(moving, strongest, 1))
    shares = ridge_shares(penalties)
    downhill = -objective.gradient(np.zeros(len(unit)))
    vector, betas = downhill * unit, np.zeros((len(shares), len(unit)))
    most = int(max(2, min(500, most_passes, _MOST_BASIS_CELLS // len(unit))))
    basis, projected, gaps = np.empty((most, len(unit))), np.zeros((most, most)), 0 * shares
    first = length = float(np.linalg.norm(vector))
    for size in range(1, most + 1) if first else ():
        known = basis[:size]
        known[-1] = vector / length
        vector = objective.curvature(known[-1] * unit) * unit
        projected[size - 1, :size] = known @ vector
        for _ in range(2):
            vector -= (known @ vector) @ known
        length = float(np.linalg.norm(vector))
        is_last = size == most or length <= 1e-14 * projected.diagonal().max()
        if size % (1 + size // 16) and not is_last:  # A decomposition soon costs more than a pass.
            continue
        values, turn = np.linalg.eigh(projected[:size, :size])
        weights = first * turn[0] / np.add.outer(shares, np.maximum(values, 0)) @ turn.T
        gaps = length * np.abs(weights[:, -1]) / shares * unit.max() / standardization.y_unit
        if gaps.max() <= tolerance or is_last:
            betas = weights @ known * unit
            break
    betas[:, 0] = downhill[0]
    return betas, gaps
