"""Active-set steps to the exact minimum of a quadratic with an l1 penalty or a sign constraint.

This is Lee, Battle, Raina and Ng's feature-sign search: guess the signs from the gradient, take a
Newton step on the columns in use, and stop when the optimality conditions hold.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.errors import DataError
from gradfit.objectives.gram import Gram
from gradfit.objectives.penalty import Penalty


def minimise(gram: Gram, penalty: Penalty, free: NDArray[np.bool_], beta: Floats) -> Floats:
    """Where the steps from `beta` end."""
    return deque(chain([beta], active_set_steps(gram, penalty, free, beta)), maxlen=1)[0]


def active_set_steps(
    gram: Gram, penalty: Penalty, free: NDArray[np.bool_], beta: Floats
) -> Iterator[Floats]:
    """Entry 0 is the constant's, and has no penalty. Only `free` entries move."""
    magnitudes = np.sqrt(gram.hessian.diagonal())
    for done in range(200 + 20 * len(beta)):
        steepest = penalty.steepest(beta, gram.gradient(beta)) * free
        rounding = magnitudes * (magnitudes[1:] @ np.abs(beta[1:])) + np.abs(gram.linear)
        unmet = np.abs(steepest) > 32 * EPSILON * rounding
        if not unmet.any():
            return
        signs = np.sign(beta)
        signs[0] = 0.0
        if not done or not (unmet & (signs != 0)).any():
            # Let in those with the steepest slopes, few enough that most will stay.
            waiting = np.flatnonzero(unmet[1:] & (signs[1:] == 0)) + 1
            order = np.argsort(-np.abs(steepest[waiting]) / np.maximum(magnitudes[waiting], 1))
            entering = waiting[order[: max(8, np.count_nonzero(signs) // 2)]]
            signs[entering] = -np.sign(steepest[entering])
        step = _newton_step(gram, steepest, signs, beta == 0)
        if not step.any() and not unmet[0]:
            return
        beta = within_signs(gram.curvature, steepest, signs, beta, step)
        beta[0] -= steepest[0]  # The mean prediction has curvature 1, and is apart from the rest.
        yield beta
    raise DataError(
        "The columns are too nearly redundant to tell which the l1 penalty or the sign constraint "
        "should drop. Add a small l2 penalty."
    )


def _newton_step(gram: Gram, slope: Floats, signs: Floats, new: NDArray[np.bool_]) -> Floats:
    """To the minimum over the signed entries, less any newcomer that would go the wrong way."""
    while True:
        used, step = np.flatnonzero(signs), np.zeros(len(slope))
        step[used] = -gram.solve(used, slope[used])
        wrong = new & (step * signs < 0)
        if not wrong.any():
            return step
        signs = signs * ~wrong


def within_signs(
    curvature: Callable[[Floats], Floats], slope: Floats, signs: Floats, beta: Floats, step: Floats
) -> Floats:
    """Take as much of the step as lowers the cost, stopping each entry that reaches zero."""
    reach = np.where(step * signs < 0, -beta / np.where(step == 0, 1, step), np.inf)
    if reach.min() > 1:
        return beta + step

    def after(share: float) -> Floats:
        return np.where(reach <= share, 0.0, beta + share * step)

    def change(moved: Floats) -> float:
        move = moved - beta
        return float((slope + curvature(move) / 2) @ move)

    shares = np.unique(np.minimum(reach, 1))
    tried = {round(len(shares) ** (sixth / 5)) - 1 for sixth in range(6)}
    return min((after(shares[at]) for at in sorted(tried)), key=change)
