"""Method `auto`: the fastest way down, for each way in which a problem can be held."""

from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from gradfit.objectives.objective import Point
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.conjugate import conjugate_steps, until_a_sign_changes
from gradfit.solvers.proximal import proximal_steps
from gradfit.solvers.rates import spectrum

_MOST_PROXIMAL_STEPS = 200
_STEADY_STEPS = 5
_MOST_FACE_STEPS = 100


def on_moments(objective: Quadratic, point: Point) -> Iterator[Point]:
    """The factorised moments are an exact preconditioner, so one step is usually enough.

    With an l1 penalty or a constraint, proximal steps go first, to find the columns in use.
    """
    if objective.penalty.smooth:
        while True:
            point = objective.evaluate(point.beta - objective.preconditioned_gradient(point))
            yield point
    optimum, scaling = (
        objective.optimum.beta,
        Scaling.balanced(objective.standardization, objective.penalty),
    )
    rate = 1 / spectrum(objective, scaling, 15).steepest
    steps = proximal_steps(objective, scaling, lambda done: rate, None, point)
    for point in islice(steps, _MOST_PROXIMAL_STEPS):
        yield point
        if np.array_equal(np.sign(point.beta[1:]), np.sign(optimum[1:])):
            break
    yield from repeat(objective.evaluate(optimum))


def on_rows(objective: OnRows, point: Point) -> Iterator[Point]:
    """Conjugate gradient on columns of equal curvature, between proximal steps if need be."""
    # The mean prediction is independent of the rest, and takes one step that reads no row.
    level = np.zeros(len(point.beta))
    level[0] = -point.gradient[0]
    if level[0]:
        point = objective.advance(point, level, level)
        yield point
    scaling = Scaling.balanced(objective.standardization, objective.penalty)
    if objective.penalty.smooth:
        yield from conjugate_steps(objective, scaling, point)
    rate = 1 / spectrum(objective, scaling, 10).steepest
    while True:
        steps = _proximal_and_conjugate(objective, scaling, rate, point)
        for point in islice(steps, _MOST_PROXIMAL_STEPS):
            yield point
        # That many steps mean a nearly flat valley, as there is with more columns than rows.
        while (better := objective.on_working_set(point)) is not None:
            point = better
            yield point


def _proximal_and_conjugate(
    objective: OnRows, scaling: Scaling, rate: float, point: Point
) -> Iterator[Point]:
    """Proximal steps until the signs are steady, then conjugate ones for as long as they stay."""
    while True:
        steady, signs = 0, np.sign(point.beta)
        steps = proximal_steps(objective, scaling, lambda done: rate, None, point)
        for point in steps:
            yield point
            steady = steady + 1 if np.array_equal(signs, signs := np.sign(point.beta)) else 0
            if steady == _STEADY_STEPS:
                break
        steps = until_a_sign_changes(objective, scaling, point)
        for point in islice(steps, _MOST_FACE_STEPS):
            yield point
