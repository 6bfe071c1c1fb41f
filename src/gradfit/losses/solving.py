"""Solve for any loss, and give the driver the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.piecewise.rounds import PiecewiseDescent
from gradfit.losses.regression import Regression, Solution
from gradfit.losses.smooth import SmoothDescent
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.steps import Steps

_PATH_TOLERANCE = 1e-8


def solve(
    regression: Regression, beta: Floats, tolerance: float, previous: Solution | None = None
) -> Solution:
    if regression.loss.piecewise_linear:
        return PiecewiseDescent(regression, beta, warm=previous is not None).solve()
    return SmoothDescent(regression, beta, previous).solve(tolerance)


def solutions(regression: Regression, penalties: Sequence[Penalty]) -> Iterator[Solution]:
    """The solution at each penalty. Each descent starts from the last."""
    beta, found = np.zeros(len(regression.penalty.lasso)), None
    for penalty in penalties:
        found = solve(replace(regression, penalty=penalty), beta, _PATH_TOLERANCE, found)
        beta = found.beta
        yield found


def without_terms(regression: Regression) -> Solution:
    """With an l1 penalty that outweighs any gradient, so that every coefficient is zero."""
    lasso = np.full(len(regression.penalty.lasso), 2 * sum(regression.loss.steepest))
    lasso[0] = 0.0
    return next(solutions(regression, [Penalty(lasso, 0 * lasso, False, False)]))


def steps_of(regression: Regression, solution: Solution) -> Iterator[Steps]:
    """The start, then each step. A step's gap is measured from where the descent ended."""
    null, lowest = regression.factor.null, np.inf
    for point in solution.points:
        away = point.beta - solution.beta
        if not regression.penalised:  # Redundant columns make a whole plane of optima.
            away -= null @ (away @ null)
        # Near the optimum, rounding in the sum can exceed what a step gains.
        lowest = min(lowest, point.cost)
        gap = float(regression.standardization.gap(away)) + solution.gap
        yield Steps.one(point.kind, point.beta, lowest, gap, point.gradient)
