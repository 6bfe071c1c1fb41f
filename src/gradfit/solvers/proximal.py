"""Proximal descent: a gradient step, then a pull towards zero that leaves true zeros.

Accelerated as in Beck and Teboulle's FISTA (2009), and restarted whenever the momentum points
uphill, after O'Donoghue and Candès (2015).
"""

import math
from collections.abc import Callable, Iterator
from itertools import count

from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.scaling import Scaling


def proximal_steps(
    objective: Objective,
    scaling: Scaling,
    rate: Callable[[int], float],
    momentum: float | None,
    point: Point,
) -> Iterator[Point]:
    """With `momentum` None it follows FISTA's sequence; with 0 it is plain proximal descent."""
    penalty = objective.penalty
    thresholds = penalty.lasso * scaling.stretch
    theta = theta_before = scaling.scaled(point.beta)
    gradient = gradient_before = scaling.gradient(point.gradient)
    pace = 1.0
    for done in count():
        next_pace = (1 + math.sqrt(1 + 4 * pace * pace)) / 2
        carry = (pace - 1) / next_pace if momentum is None else momentum
        ahead = theta + carry * (theta - theta_before)
        # The smooth part is quadratic, so its gradient ahead follows from the last two.
        slope = gradient + carry * (gradient - gradient_before)
        landed = penalty.shrink(ahead - rate(done) * slope, rate(done) * thresholds)
        pace = 1.0 if (ahead - landed) @ (landed - theta) > 0 else next_pace
        point = objective.evaluate(scaling.beta(landed))
        theta_before, theta = theta, landed
        gradient_before, gradient = gradient, scaling.gradient(point.gradient)
        yield point
