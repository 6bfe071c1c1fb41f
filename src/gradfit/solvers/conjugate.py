"""Conjugate gradient: each step goes to the lowest point along a direction that undoes no other.

Hestenes and Stiefel (1952). Within a cycle, the gradient is carried from each point to the next by
the curvature. That gathers rounding error, so a new cycle starts from the objective's own gradient.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.objectives.scaling import Objective

ROUNDING = 1e-14
"""A gradient that has shrunk to this share of its first length is rounding error."""
_MOST_FAILED_CYCLES = 3


def conjugate_cycle(
    curvature: Callable[[Floats], Floats],
    theta: Floats,
    gradient: Floats,
    reduction: float = ROUNDING,
    flattest: float = 0.0,
) -> Iterator[tuple[Floats, Floats]]:
    """Each point and its gradient, until that has shrunk by `reduction`.

    A direction that curves less than `flattest` is taken for a redundancy, and ends the cycle.
    """
    # Vectors are brought to size 1, as products of raw columns' gradients could overflow.
    if not 0 < (size := float(np.maximum.reduce(np.abs(gradient)))) < math.inf:
        return
    residual = direction = gradient / size
    square = float(residual.dot(residual))
    least = square * reduction * reduction
    while square > least:
        curved = curvature(direction)
        along = float(direction.dot(curved))
        if not (flattest and flattest * direction.dot(direction)) < along < math.inf:
            return
        length = float(residual.dot(direction)) / along
        theta, residual = theta - (length * size) * direction, residual - length * curved
        yield theta, residual * size
        before, square = square, float(residual.dot(residual))
        direction = residual + (square / before) * direction


def conjugate_steps(objective: Objective, theta: Floats) -> Iterator[Floats]:
    """Cycle after cycle, until they no longer get shorter."""
    shortest, n_failed = math.inf, 0
    while n_failed < _MOST_FAILED_CYCLES:
        start, cycle = theta, conjugate_cycle(objective.curvature, theta, objective.gradient(theta))
        for theta, _ in islice(cycle, 100 + 20 * len(theta)):  # noqa: B020
            yield theta
        moved = float(np.abs(theta - start).max())
        shortest, n_failed = min(shortest, moved), 0 if moved < shortest / 2 else n_failed + 1
