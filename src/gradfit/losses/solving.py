"""Solve for any loss, and give the driver the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.piecewise.rounds import PiecewiseDescent
from gradfit.losses.regression import Regression, Solution
from gradfit.losses.smooth import SmoothDescent
from gradfit.losses.wide.multipliers import WideDescent
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.steps import Steps

_PATH_TOLERANCE = 1e-8


def solve(
    regression: Regression, beta: Floats, tolerance: float, previous: Solution | None = None
) -> Solution:
    if regression.wide:
        return WideDescent(regression).solve(beta, tolerance)
    if regression.loss.piecewise_linear:
        return PiecewiseDescent(regression, beta, warm=previous is not None).solve()
    return SmoothDescent(regression, beta, previous).solve(tolerance)


def solutions(regression: Regression, penalties: Sequence[Penalty]) -> Iterator[Solution]:
    """The solution at each penalty. Each descent starts from the last."""
    if regression.wide:
        descent = WideDescent(regression)
        yield from (descent.solve_next(penalty, _PATH_TOLERANCE) for penalty in penalties)
        return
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


def gap_of(regression: Regression, solution: Solution, beta: Floats) -> float:
    """The distance from where the exact descent ended, plus that descent's own gap."""
    away = beta - solution.beta
    if not (regression.penalised or regression.wide):  # Redundant columns make a plane of optima.
        away -= regression.factor.null @ (away @ regression.factor.null)
    standardization = regression.standardization
    distance = float(standardization.gap(away)) * standardization.y_unit
    return distance / regression.y_unit + solution.gap


def steps_of(regression: Regression, solution: Solution) -> Iterator[Steps]:
    """The start, then each step."""
    lowest = np.inf
    for point in solution.points:
        # Near the optimum, rounding in the sum can exceed what a step gains.
        lowest, gap = min(lowest, point.cost), gap_of(regression, solution, point.beta)
        yield Steps.one(point.kind, point.beta, lowest, gap, point.gradient)
