"""Proximal descent: a gradient step, then a shrinking towards zero that leaves true zeros.

Accelerated as in Beck and Teboulle's FISTA (2009), and restarted whenever the momentum would lead
uphill, after O'Donoghue and Candès (2015).
"""

import math
from collections.abc import Iterator

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Objective


def proximal_steps(
    objective: Objective,
    penalty: Penalty,
    rates: Iterator[float | Floats],
    momentum: float | None,
    theta: Floats,
) -> Iterator[Floats]:
    """With `momentum` None it follows FISTA's sequence `t`, and the cost never rises.

    With 0 it is plain proximal descent. `penalty` is on `theta`, whatever its scaling.
    """
    theta_before, t = theta, 1.0
    gradient = gradient_before = objective.gradient(theta)
    for rate in rates:
        next_t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        carry = (t - 1) / next_t if momentum is None else momentum
        ahead = theta + carry * (theta - theta_before)
        # The smooth part is quadratic, so its gradient ahead follows from the last two.
        slope = gradient + carry * (gradient - gradient_before)
        landed = penalty.shrink(ahead - rate * slope, rate * penalty.lasso)
        there, move = objective.gradient(landed), landed - theta
        if momentum is None and carry:
            rise = (gradient + there) @ move / 2 + penalty.lasso @ (np.abs(landed) - np.abs(theta))
            if rise > 0:
                t = 1.0
                continue
        t = 1.0 if (ahead - landed) @ move > 0 else next_t
        theta_before, theta, gradient_before, gradient = theta, landed, gradient, there
        yield theta


def until_steady(steps: Iterator[Floats], n_steady: int, most: int) -> Iterator[Floats]:
    """The steps until so many in a row have left the signs as they were."""
    signs, steady = b"", 0
    for _, theta in zip(range(most), steps, strict=False):
        yield theta
        steady = steady + 1 if signs == (signs := np.sign(theta).tobytes()) else 0
        if steady == n_steady:
            return
