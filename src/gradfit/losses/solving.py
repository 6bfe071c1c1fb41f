"""Solve for any loss, and give the driver the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.piecewise.rounds import PiecewiseDescent
from gradfit.losses.regression import Regression, Solution
from gradfit.losses.smooth import SmoothDescent
from gradfit.losses.wide.multipliers import WideDescent
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.steps import Steps

_PATH_TOLERANCE = 1e-8
_NUMBERS = attrgetter("beta", "cost", "gradient")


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


def gap_of(regression: Regression, solution: Solution, betas: Floats) -> Floats:
    """Each row's distance from where the exact descent ended, plus that descent's own gap."""
    away = betas - solution.beta
    if not (regression.penalised or regression.wide):  # Redundant columns make a plane of optima.
        away -= away @ regression.factor.null @ regression.factor.null.T
    standardization = regression.standardization
    distances: Floats = standardization.gap(away) * standardization.y_unit
    return distances / regression.y_unit + solution.gap


def steps_of(regression: Regression, solution: Solution) -> Iterator[Steps]:
    """The start, then each run of steps of one kind."""
    lowest = np.inf
    for kind, points in groupby(solution.points, attrgetter("kind")):
        betas, costs, gradients = map(np.array, zip(*map(_NUMBERS, points), strict=True))
        # Near the optimum, rounding in the sum can exceed what a step gains.
        costs = np.minimum.accumulate(np.minimum(costs, lowest))
        lowest = costs[-1]
        yield Steps(kind, betas, costs, gap_of(regression, solution, betas), gradients)
