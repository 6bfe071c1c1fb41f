"""Conjugate gradient: each step goes to the lowest point along a direction that undoes no other.

Hestenes and Stiefel (1952), with Polak and Ribière's weight, which recovers from rounding.
"""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.scaling import Scaling


def conjugate_steps(objective: Objective, scaling: Scaling, point: Point) -> Iterator[Point]:
    for point in until_a_sign_changes(objective, scaling, point):  # noqa: B020
        yield point
    yield from repeat(point)


def until_a_sign_changes(objective: Objective, scaling: Scaling, point: Point) -> Iterator[Point]:
    """The steps, until nothing is left to gain.

    With an l1 penalty or a constraint, the cost is quadratic only while the signs stay as they
    are. Zeros are then held, and the steps end where another entry reaches zero.
    """
    penalty = objective.penalty
    free = (point.beta != 0) | penalty.smooth
    free[0] = True
    direction = np.zeros(len(point.beta))
    last = direction
    while True:
        slope = penalty.steepest(point.beta, point.gradient) * free
        gradient = scaling.gradient(slope) * free
        size = np.abs(gradient).max()
        if not size > 0:
            return
        # Vectors are brought to size 1, as products of raw columns' gradients could overflow.
        unit, before = gradient / size, last / size
        weight = max(unit @ (unit - before) / (before @ before), 0.0) if last.any() else 0.0
        direction = weight * direction - gradient
        heading = scaling.beta(direction / np.abs(direction).max())
        heading /= np.abs(heading).max()
        curvature = objective.curvature(heading)
        if not (bend := heading @ curvature) > 0:
            return
        length = -(slope @ heading) / bend
        if not penalty.smooth:
            reach = np.where(
                heading * length * point.beta < 0, np.abs(point.beta / heading), np.inf
            )
            if (first := reach[1:].min()) <= abs(length):
                step = np.copysign(first, length) * heading
                step[1:] = np.where(reach <= first, -point.beta, step)[1:]
                yield objective.advance(point, step, np.copysign(first, length) * curvature)
                return
        point = objective.advance(point, length * heading, length * curvature)
        # The new gradient is square to the step. Where rounding has undone that, start afresh.
        left = penalty.steepest(point.beta, point.gradient) @ heading
        last = gradient * (abs(left) < 0.1 * abs(slope @ heading))
        yield point
