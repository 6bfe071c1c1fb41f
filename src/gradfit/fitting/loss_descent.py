"""Set up the descent of a loss other than the squared one: its own, or a named method."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from gradfit.backends.arrays import Floats
from gradfit.fitting.problem import Problem
from gradfit.losses.interface import ResidualSummary
from gradfit.losses.loss_objective import LossObjective
from gradfit.losses.nonlinear_conjugate import nonlinear_conjugate_steps
from gradfit.losses.regression import Solution
from gradfit.losses.solving import solve, steps_of
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.scaling import Scaling
from gradfit.options import Options
from gradfit.solvers.direct import DirectCheck
from gradfit.solvers.driver import Method, Run
from gradfit.solvers.steps import Steps, in_bulk

_MOST_LEAPS = 20


class LossDescent(NamedTuple):
    method: Method
    start: Steps
    solution: Solution
    residuals: Callable[[Run], ResidualSummary]
    """Those of the point where a run ended."""


def loss_descent(
    problem: Problem, options: Options, scaling: Scaling, beta: Floats, named: Callable[..., Method]
) -> LossDescent:
    """The optimum is always found, since the gap and the standard errors are measured from it.

    `named` sets up a method that takes a rate, as it does for least squares.
    """
    regression = problem.regression
    if options.descent == "auto":
        solution = solve(regression, beta, min(options.tolerance, 1e-10))
        steps, points = steps_of(regression, solution), solution.points

        def residuals(run: Run) -> ResidualSummary:
            return points[min(run.n_iter, len(points) - 1)].residuals

        return LossDescent(Method(steps), next(steps), solution, residuals)
    solution = problem.solution
    squared = regression.equations or OnRows(
        problem.standardization, problem.penalty_at(0, 0), regression.rows
    )
    objective = LossObjective(regression, solution, squared.curvature)
    start = objective.judged(Steps("start", beta[None]))
    if options.descent == "conjugate":
        iterates = nonlinear_conjugate_steps(scaling.applied(objective), scaling.scaled(beta))
        method = Method(in_bulk("conjugate", iterates, scaling, cheap=False))
    else:
        method = named(problem, scaling.applied(objective), scaling, options, beta, objective)
        if objective.has_corner and (safe := method.safe_rate):
            # A constant rate hovers about a corner, at a distance in proportion to it.
            method = replace(method, safe_rate=lambda: safe() / 10)
    # The slope is bounded, so too high a rate makes the cost leap about but not overflow.
    most = 2 * max(objective.point(each).cost for each in (0 * beta, beta))
    most = most if options.learning_rate else math.inf
    steps = map(objective.judged, method.steps)
    if options.schedule in (None, "constant"):
        steps = _until_leaping(steps, most)
    return LossDescent(
        replace(method, steps=steps, rate_limit=None, most_cost=most),
        start,
        solution,
        lambda run: objective.point(run.beta).residuals,
    )


def _until_leaping(all_steps: Iterator[Steps], most_cost: float) -> Iterator[Steps]:
    """A constant rate that has so often led above this cost will go on doing so."""
    n_above = 0
    for steps in all_steps:
        yield steps
        n_above += steps.cost is not None and bool(steps.cost[0] > most_cost)
        if n_above == _MOST_LEAPS:
            return


def least_squares_beside(problem: Problem, solution: Solution) -> Quadratic | OnRows:
    """It gives the fit's R², and its rank or degrees of freedom."""
    if (plain := problem.regression.equations) is None:
        return OnRows(problem.standardization, problem.penalty, problem.many_passes)
    if problem.l2:  # In the units of least squares, so that its degrees of freedom are right.
        ridge = problem.penalty.ridge / solution.stiffness
        plain = replace(plain, penalty=replace(plain.penalty, ridge=ridge))
    return DirectCheck(lambda: plain).quadratic
