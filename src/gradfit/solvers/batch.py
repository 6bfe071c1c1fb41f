"""Batch descent and its heavy-ball form. Batch is momentum 0.

    velocity ← momentum·velocity − learning_rate·∇J
    theta    ← theta + velocity

Polyak, "Some methods of speeding up the convergence of iteration methods" (1964).
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np

from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.scaling import Scaling
from gradfit.options import Options
from gradfit.solvers.driver import Method
from gradfit.solvers.proximal import proximal_steps
from gradfit.solvers.rates import SCHEDULES, Spectrum


def gradient_method(
    objective: Objective, scaling: Scaling, curvature: Spectrum, options: Options
) -> Method:
    """Method `batch` or `momentum`, with whatever the options leave open chosen from the data."""
    flattest, steepest = curvature
    smooth, batch = objective.penalty.smooth, options.descent == "batch"
    rate = options.learning_rate
    if rate is None:
        # 2/(flattest + steepest) is the fastest for batch, but it can come too near the limit.
        rate = min(2 / (flattest + steepest), 1.8 / steepest) if batch and smooth else 1 / steepest
    momentum = 0.0 if batch else options.momentum
    if momentum is None and smooth:
        momentum = (1 - math.sqrt(min(rate * flattest, 1))) ** 2  # Critical damping.
    decay = SCHEDULES[options.schedule or "constant"]
    constant = options.schedule in (None, "constant")
    take = heavy_ball_steps if smooth else proximal_steps
    standardization = objective.standardization
    return Method(
        partial(take, objective, scaling, lambda done: rate * decay(done), momentum),
        rate,
        None if batch else momentum,
        2 * (1 + (momentum or 0)) / steepest if smooth and constant else None,
        lambda: 1 / steepest,
        # Ten times the cost of predicting zero: a decaying rate came down too late.
        10 * (standardization.y_variance + standardization.y_mean**2)
        if rate > 2 / steepest
        else math.inf,
    )


def heavy_ball_steps(
    objective: Objective,
    scaling: Scaling,
    rate: Callable[[int], float],
    momentum: float | None,
    point: Point,
) -> Iterator[Point]:
    velocity = np.zeros(len(point.beta))
    for done in count():
        velocity = (momentum or 0.0) * velocity - rate(done) * scaling.gradient(point.gradient)
        point = objective.evaluate(point.beta + scaling.beta(velocity))
        yield point
