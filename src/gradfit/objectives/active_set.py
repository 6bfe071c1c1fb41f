"""The exact minimum of a quadratic with an l1 penalty or a sign constraint.

It is to proximal descent what the direct solution is to plain descent: the yardstick for its gap.
The search is that of Lee, Battle, Raina and Ng's feature-sign method: guess the signs, solve for
the columns in use, and stop when the optimality conditions hold.
"""

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.errors import DataError
from gradfit.objectives.objective import Penalty


def minimise(
    hessian: Floats,
    pull: Floats,
    penalty: Penalty,
    nonconstant: NDArray[np.bool_],
    start: Floats | None = None,
) -> Floats:
    """Minimise βᵀHβ/2 − pullᵀβ + Σ lasso·|β|, where entry 0 is the constant's and stands apart."""
    beta = np.zeros(len(pull)) if start is None else start.copy()
    beta[0] = pull[0]
    magnitudes = np.sqrt(hessian.diagonal())
    for _ in range(200 + 20 * len(pull)):
        used = np.flatnonzero(beta)
        gradient = beta[used] @ hessian[used] - pull
        steepest = penalty.steepest(beta, gradient) * nonconstant
        rounding = 32 * EPSILON * (magnitudes * (magnitudes[1:] @ np.abs(beta[1:])) + np.abs(pull))
        unmet = np.abs(steepest) > rounding
        if not unmet.any():
            return beta
        signs = np.sign(beta)
        signs[0] = 0.0
        if not (unmet & (signs != 0)).any():
            # Let in the worst offenders, few enough that most will stay.
            order = np.argsort(-np.abs(steepest) * unmet / np.maximum(magnitudes, 1))
            entering = order[: min(np.count_nonzero(unmet), max(8, np.count_nonzero(signs) // 2))]
            signs[entering] = -np.sign(steepest[entering])
        step = _newton_step(hessian, steepest, signs, beta == 0)
        if not step.any():
            return beta
        beta = _within_signs(hessian, steepest, signs, beta, step)
    raise DataError(
        "The columns are too nearly redundant to tell which the l1 penalty or the sign constraint "
        "should drop. Add a small l2 penalty."
    )


def _newton_step(hessian: Floats, slope: Floats, signs: Floats, new: NDArray[np.bool_]) -> Floats:
    """To the minimum over the signed entries, less any newcomer that would go the wrong way."""
    while True:
        used = np.flatnonzero(signs)
        face = hessian[np.ix_(used, used)]
        # With redundant columns, this trace of ridge makes the step run on until one drops out.
        face.flat[:: len(used) + 1] *= 1 + 64 * EPSILON * len(used) ** 0.5
        step = np.zeros(len(slope))
        step[used] = -np.linalg.solve(face, slope[used])
        wrong = new & (step * signs < 0)
        if not wrong.any():
            return step
        signs = signs * ~wrong


def _within_signs(
    hessian: Floats, slope: Floats, signs: Floats, beta: Floats, step: Floats
) -> Floats:
    """Take as much of the step as lowers the cost, stopping each entry that reaches zero."""
    reach = np.where(step * signs < 0, -beta / np.where(step == 0, 1, step), np.inf)
    first = float(reach.min())
    if first > 1:
        return beta + step

    used = np.flatnonzero(step)
    face = hessian[np.ix_(used, used)]

    def after(share: float) -> Floats:
        return np.where(reach <= share, 0.0, beta + share * step)

    def change(moved: Floats) -> float:
        move = (moved - beta)[used]
        return float((slope[used] + face @ move / 2) @ move)

    shares = np.unique(np.minimum(reach, 1))
    tried = shares[np.unique(np.geomspace(1, len(shares), 6).round().astype(int)) - 1]
    return min(map(after, tried), key=change)
