"""Method `auto` on moments. Every step comes from the gradient at the point that it leaves."""

from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.objectives.gram import Gram
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.active_set import active_set_steps
from gradfit.solvers.conjugate import conjugate_cycle
from gradfit.solvers.lawson_hanson import steps_on_root
from gradfit.solvers.proximal import proximal_steps, until_steady
from gradfit.solvers.rates import spectrum
from gradfit.solvers.refinement import Face
from gradfit.solvers.steps import Steps

_MOST_CONJUGATE_STEPS = 50
_MOST_PROXIMAL_STEPS, _STEADY_STEPS = 100, 3


def on_moments(equations: NormalEquations, scaling: Scaling, beta: Floats) -> Iterator[Steps]:
    """Conjugate steps, or a lasso's; then preconditioned ones, if digits are still missing."""
    penalty, free = equations.penalty, equations.standardization.nonconstant
    if penalty.smooth:
        phases = [*_conjugate(equations, scaling, beta)]
    else:
        phases = [*lasso_steps(equations.gram, penalty, free, beta)]
        if found := steps_on_root(equations, phases[-1].beta[-1] if phases else beta):
            phases.append(Steps("active_set", np.array(found)))
    yield from phases
    yield from _preconditioned(equations, phases[-1].beta[-1] if phases else beta)


def _conjugate(equations: NormalEquations, scaling: Scaling, beta: Floats) -> Iterator[Steps]:
    objective, theta, size = equations.scaled(scaling), scaling.scaled(beta), len(beta)
    # A step takes as long as the moments of about fifty rows. Past a hundred terms, where that is
    # felt, the steps may add a few per cent to the time of the pass.
    affordable = max(3, equations.moments.n_rows // 2000) if size > 100 else size + 2
    cycle = conjugate_cycle(objective.curvature, theta, objective.gradient(theta))
    if found := [theta for theta, _ in islice(cycle, min(affordable, _MOST_CONJUGATE_STEPS))]:
        yield Steps("conjugate", scaling.beta(np.array(found)))


def lasso_steps(gram: Gram, penalty: Penalty, free: np.ndarray, beta: Floats) -> Iterator[Steps]:
    """Proximal steps until the signs are steady, and then active-set steps."""
    # Each parameter has a rate of its own, so that a stiff ridge on one does not slow the rest.
    unit = free / np.sqrt(1 + penalty.ridge)
    steepest = spectrum(lambda each: gram.curvature(each * unit) * unit, free, 6).steepest
    rates = unit * unit / (1.1 * steepest)
    steps = proximal_steps(gram, penalty, repeat(rates), None, beta)
    if found := [*until_steady(steps, _STEADY_STEPS, _MOST_PROXIMAL_STEPS)]:
        yield Steps("proximal", np.array(found))
    if found := [*active_set_steps(gram, penalty, free, found[-1] if found else beta)]:
        yield Steps("active_set", np.array(found))


def _preconditioned(equations: NormalEquations, beta: Floats) -> Iterator[Steps]:
    face, smooth = Face.at(equations, beta), equations.penalty.smooth
    step = face.step(beta)
    # Of the optima that redundant columns allow, this leads to the smallest.
    flat = face.factor.null @ (beta @ face.factor.null) if smooth and face.factor.null.size else 0
    move = step - flat
    rough, errors = face.by_moments(beta + move)
    if face.needs_rows(rough, errors):
        for point in face.refined(beta - flat, rough.mean_square):
            yield Steps("rows", point.beta[None], precise=point)
    elif np.count_nonzero(np.abs(move) > 2 * errors) and (smooth or (rough.beta * beta).min() >= 0):
        yield Steps("preconditioned", rough.beta[None])
