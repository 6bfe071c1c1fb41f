"""Batch descent and its heavy-ball form. Batch is momentum 0.

    velocity ← momentum·velocity − learning_rate·∇J
    theta    ← theta + velocity

Polyak, "Some methods of speeding up the convergence of iteration methods" (1964).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice, repeat

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Objective, ScaledObjective, Scaling
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.solvers.driver import Method
from gradfit.solvers.proximal import proximal_steps
from gradfit.solvers.rates import SCHEDULES, Spectrum
from gradfit.solvers.steps import in_bulk


def gradient_method(
    objective: ScaledObjective,
    standardization: Standardization,
    penalty: Penalty,
    scaling: Scaling,
    curvature: Spectrum,
    options: Options,
    beta: Floats,
    *,
    cheap: bool,
    schedule: Callable[[int], float] | None = None,
) -> Method:
    """Method `batch` or `momentum`, with whatever the options leave open chosen from the data."""
    flattest, steepest = curvature
    smooth, batch = penalty.smooth, options.descent == "batch"
    rate = options.learning_rate
    if rate is None:
        # 2/(flattest + steepest) is the fastest for batch, but it can come too near the limit.
        rate = min(2 / (flattest + steepest), 1.8 / steepest) if batch and smooth else 1 / steepest
    momentum = 0.0 if batch else options.momentum
    if momentum is None and smooth:
        momentum = (1 - math.sqrt(min(rate * flattest, 1))) ** 2  # Critical damping.
    constant = not schedule and options.schedule in (None, "constant")
    share, theta = schedule or SCHEDULES[options.schedule or "constant"], scaling.scaled(beta)
    rates = repeat(rate) if constant else (rate * share(done) for done in count())
    if smooth:
        iterates = heavy_ball_steps(objective, rates, momentum or 0.0, theta)
    else:
        on_theta = replace(penalty, lasso=penalty.lasso * scaling.scale)
        iterates = proximal_steps(objective, on_theta, rates, momentum, theta)
    return Method(
        in_bulk(options.descent, islice(iterates, options.max_iter), scaling, cheap),
        rate,
        None if batch else momentum,
        2 * (1 + (momentum or 0)) / steepest if smooth and constant else None,
        lambda: 1 / steepest,
        # Twenty times the cost of predicting zero: a decaying rate came down too late.
        10 * standardization.y_square if rate > 2 / steepest else math.inf,
    )


def heavy_ball_steps(
    objective: Objective, rates: Iterator[float], momentum: float, theta: Floats
) -> Iterator[Floats]:
    gradient, last_move = objective.gradient, np.zeros(len(theta))
    # NumPy multiplies by an array faster than by a number, which a step of a microsecond feels.
    rate, each_rate = None, last_move
    for wanted in rates:
        if wanted is not rate:
            rate, each_rate = wanted, np.full(len(theta), wanted)
        move = each_rate * gradient(theta)
        if momentum:
            last_move = move = move + momentum * last_move
        theta = theta - move
        yield theta
