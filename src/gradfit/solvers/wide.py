"""Conjugate gradient on the rows, where there is no direct solution to measure the gap from.

The error is H⁻¹ times the gradient, so a small gradient proves nothing until the flattest curvature
is known. A ridge gives a bound on that. Without one, a probe finds it: a descent on the same
columns, from a random point to an optimum of zero, in which every direction has a part.
"""

import math
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import Floats
from gradfit.messages import Message
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.conjugate import ROUNDING, conjugate_cycle
from gradfit.solvers.steps import Steps

_USEFUL_RIDGE = 1e-7
# Each direction starts at about 1, so one that the probe has not resolved is this small by a
# chance of one in a hundred thousand.
_RESOLVED = 1e-5
_MOST_FLAT_STEPS = 6
_REDUNDANT = 1e-24
"""The curvature below which a direction is redundant, as it is for `factorise`."""


class Probe(NamedTuple):
    gap: Callable[[Floats], float]
    """From the gradient in `beta` to a bound on the gap, in the directions that were resolved."""
    flattest: float
    """Their least curvature, on balanced columns."""
    flat: Floats | None = None
    """A direction that was not resolved, and in which the cost does change."""


def probe(objective: OnRows, most_steps: int, seed: int = 0) -> Probe:
    standardization, ridge = objective.standardization, objective.penalty.ridge
    moving = np.flatnonzero(standardization.nonconstant[1:]) + 1
    scaling = Scaling.balanced(standardization, objective.penalty)
    # Without an intercept, the mean prediction's error adds up those of the coefficients.
    unit = standardization.y_unit
    if not standardization.intercept:
        unit /= max(1.0, float(np.linalg.norm(standardization.mean / standardization.scale)))

    def bound(weights: Floats, factor: float) -> Callable[[Floats], float]:
        def gap(gradient: Floats) -> float:
            length = float(np.linalg.norm(gradient[1:] * weights[1:]))
            return max(length * factor, abs(gradient[0])) / unit

        return gap

    if (least := float(ridge[moving].min(initial=1))) >= _USEFUL_RIDGE:
        return Probe(bound(1 / np.sqrt(np.maximum(ridge, least)), least**-0.5), least / (1 + least))
    curvature, theta = scaling.applied(objective).curvature, np.zeros(len(ridge))
    theta[moving] = np.random.default_rng(seed).standard_normal(len(moving))
    gradient, flattest, flat = curvature(theta), 1.0, None
    mark = theta, gradient
    cycle = islice(conjugate_cycle(curvature, theta, gradient), most_steps)
    for done, (theta, gradient) in enumerate(cycle):
        progress.report(Message("Probing the curvature"), done, None)
        move = theta - mark[0]
        flattest = min(flattest, abs(float(move @ (gradient - mark[1]) / (move @ move))) / 2)
        if gradient @ gradient < mark[1] @ mark[1] / 100:
            mark = theta, gradient
        if theta @ theta < _RESOLVED**2:
            break
    else:
        # A fresh cycle removes the rounding that the first left in the resolved directions.
        if _changes_cost(objective, scaling.beta(theta)):
            again = conjugate_cycle(curvature, theta, curvature(theta), 1e-4, flattest / 10)
            for theta, _ in islice(again, most_steps):  # noqa: B007
                pass
            flat = scaling.beta(theta) if _changes_cost(objective, scaling.beta(theta)) else None
    return Probe(bound(scaling.scale, 1 / flattest), flattest, flat)


def _changes_cost(objective: OnRows, direction: Floats) -> bool:
    return objective.along(direction)[0] > _REDUNDANT * float(direction @ direction)


def on_rows(
    objective: OnRows, scaling: Scaling, beta: Floats, found: Probe, tolerance: float, most: int
) -> Iterator[Steps]:
    """A direction too flat for conjugate steps gets a line search, whose length is then the gap."""
    if found.flat is None:
        yield from _cycles(objective, scaling, beta, found, tolerance, 0.0)
        return
    unknown, lengths = math.inf, list[float]()
    for seed in range(1, _MOST_FLAT_STEPS + 1):
        beta = yield from _cycles(objective, scaling, beta, found, tolerance, unknown)
        if found.flat is None:
            return
        flat = found.flat / np.linalg.norm(found.flat)
        curvature = objective.along(flat)[0]
        step = -(objective.gradient(beta) @ flat) / curvature * flat
        beta = beta + step
        # Among several flat directions, one search may be short by chance.
        lengths = [*lengths[-2:], float(objective.standardization.gap(step))]
        unknown = max(lengths) + _noise(objective, beta, curvature)
        yield Steps.one("conjugate", beta, objective.cost(beta), unknown)
        found = probe(objective, most, seed)
    yield from _cycles(objective, scaling, beta, found, tolerance, unknown)


def _noise(objective: OnRows, beta: Floats, flattest: float) -> float:
    """The gap that the rounding of a pass may hide."""
    mean_square, n_rows = objective.evaluate(beta)[0], objective.rows.moments.n_rows
    return objective.standardization.pass_error(beta, mean_square, 1 / flattest, n_rows)


def _cycles(
    objective: OnRows,
    scaling: Scaling,
    beta: Floats,
    found: Probe,
    tolerance: float,
    least_gap: float,
) -> Generator[Steps, None, Floats]:
    """Each cycle starts and ends with a pass, so the rows have the last word on the gap."""
    standardization, scaled = objective.standardization, scaling.applied(objective)
    balanced = scaling.disparity < 2 or not scaling.mean.any()
    # Past rounding error, a cycle would run off along redundant columns.
    reduction, flattest, moved = ROUNDING, found.flattest / 1000 / scaling.disparity, math.inf
    while True:
        start, theta, gradient = beta, scaling.scaled(beta), objective.gradient(beta)
        cost = fresh_cost = objective.cost(beta)
        held: Steps | None = None
        cycle = conjugate_cycle(
            scaled.curvature, theta, scaling.gradient(gradient), reduction, flattest
        )
        for theta, scaled_gradient in cycle:
            if held:
                yield held
            before, beta = beta, scaling.beta(theta)
            slope, gradient = gradient, scaling.beta_gradient(scaled_gradient)
            cost += float((slope + gradient) @ (beta - before)) / 2
            if cost < 1e-6 * fresh_cost:  # The sum has cancelled.
                cost = fresh_cost = objective.cost(beta)
            held = Steps.one("conjugate", beta, cost, max(gap := found.gap(gradient), least_gap))
            if gap <= tolerance:
                break
        gap = found.gap(objective.gradient(beta))
        # Once the gradient is rounding error, a cycle's correction is the better guide.
        last, moved = moved, float(standardization.gap(beta - start))
        if math.isfinite(last) and balanced:
            gap = min(gap, moved + _noise(objective, beta, found.flattest))
        elif found.flattest < _USEFUL_RIDGE:
            gap += _noise(objective, beta, found.flattest)
        yield Steps.one("conjugate", beta, objective.cost(beta), max(gap, least_gap))
        if min(gap, moved) <= tolerance or moved > last / 2 or not held:
            return beta
        if balanced:
            reduction, flattest = max(found.flattest / 10, ROUNDING), found.flattest / 10
