"""The optima along a list of penalties, from the moments. Each search starts from the last."""

from collections.abc import Sequence

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import FullMoments
from gradfit.objectives.factor import factorise
from gradfit.objectives.gram import Gram
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization
from gradfit.solvers import active_set


def path_on_moments(
    standardization: Standardization, moments: FullMoments, penalties: Sequence[Penalty]
) -> Floats:
    """A row of `beta` for each. The penalties keep these problems well enough conditioned."""
    hessian, linear = standardization.normal_equations(moments)
    diagonal, free = hessian.diagonal().copy(), standardization.nonconstant
    betas, moving = np.zeros((len(penalties), len(linear))), np.flatnonzero(free[1:]) + 1
    if penalties[0].smooth and len(moving):
        # One decomposition serves every ridge, unless the penalty's units are too far apart for it.
        unit = np.sqrt(penalties[0].ridge[moving])
        if unit.max() < 1e3 * unit.min():
            values, vectors = np.linalg.eigh(hessian[np.ix_(moving, moving)] / np.outer(unit, unit))
            shares = [each.ridge.max() / penalties[0].ridge.max() for each in penalties]
            shrunk = (linear[moving] / unit) @ vectors / np.add.outer(shares, values)
            betas[:, 0], betas[:, moving] = linear[0], shrunk @ vectors.T / unit
            return betas
    for at, penalty in enumerate(penalties):
        np.fill_diagonal(hessian, diagonal + penalty.ridge)
        if penalty.smooth:
            betas[at] = factorise(hessian, free, 1e12).solve(linear)
        else:
            betas[at] = active_set.minimise(Gram(hessian, linear), penalty, free, betas[at - 1])
    return betas
