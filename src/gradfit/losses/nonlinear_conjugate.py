"""Conjugate gradient on a cost that is smooth but not quadratic, in Polak and Ribière's form."""

from collections.abc import Callable, Iterator
from functools import partial

from gradfit.backends.arrays import Floats
from gradfit.losses.line_search import line_search
from gradfit.objectives.scaling import Objective


def nonlinear_conjugate_steps(objective: Objective, theta: Floats) -> Iterator[Floats]:
    """Each goes to the lowest point along its direction. The curvature gives only a first guess."""
    gradient = objective.gradient(theta)
    direction = -gradient
    while gradient @ direction < 0 < (bend := direction @ objective.curvature(direction)):
        step = direction * (-(gradient @ direction) / bend)
        derivative = partial(_derivative, objective.gradient, theta, step)
        landed = theta + line_search(derivative, float(gradient @ step), 0.01) * step
        if (landed == theta).all():
            return
        theta, before, gradient = landed, gradient, objective.gradient(landed)
        yield theta
        carry = float(gradient @ (gradient - before) / (before @ before))
        direction = max(carry, 0.0) * direction - gradient
        direction = direction if gradient @ direction < 0 else -gradient


def _derivative(
    gradient: Callable[[Floats], Floats], theta: Floats, step: Floats, length: float
) -> float:
    return float(gradient(theta + length * step) @ step)
