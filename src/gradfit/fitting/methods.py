"""Set up the method that the options name, and hand it to the driver."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Floats
from gradfit.fitting.loss_descent import least_squares_beside, loss_descent
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import steps_on_rows
from gradfit.fitting.start import start_of
from gradfit.losses.interface import ResidualSummary
from gradfit.losses.loss_objective import LossObjective
from gradfit.losses.regression import Solution
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.scaling import ScaledObjective, Scaling
from gradfit.options import STOCHASTIC, Options
from gradfit.solvers import auto, wide
from gradfit.solvers.batch import gradient_method
from gradfit.solvers.conjugate import conjugate_steps
from gradfit.solvers.direct import DirectCheck
from gradfit.solvers.driver import Method, Run, Stopping, descend
from gradfit.solvers.rates import spectrum
from gradfit.solvers.steps import Steps, in_bulk
from gradfit.solvers.stochastic import EarlierBatches, Epochs
from gradfit.solvers.working_sets import WorkingSet

_MOST_PASSES = 10_000
_REFERENCE_TOLERANCE = 1e-11


class Descent(NamedTuple):
    """A finished run, and what it ran on."""

    run: Run
    method: Method
    scaling: Scaling
    objective: Quadratic | OnRows
    """For another `loss`, the least squares beside it."""
    lowest: Floats
    """The optimum that the run was nearing, or the best estimate of it."""
    solution: Solution | None = None
    """That of a `loss` other than the squared one."""
    residuals: ResidualSummary | None = None
    """For such a loss, those of the point where the run ended."""


def run(problem: Problem, options: Options) -> Descent:
    scaling = _scaling(problem, options)
    beta = start_of(problem, options) * (scaling.factor > 0)
    if options.loss != "squared":
        return _of_loss(problem, options, scaling, beta)
    if problem.on_moments:
        with threads.blas_for_systems(len(beta)):
            return _on_moments(problem, options, scaling, beta)
    return _on_rows(problem, options, scaling, beta)


def _on_moments(problem: Problem, options: Options, scaling: Scaling, beta: Floats) -> Descent:
    equations = problem.equations
    if options.descent == "auto":
        # All its steps are taken before the direct solution exists.
        steps = list(auto.on_moments(equations, scaling, beta))
        method, check = Method(iter(steps)), _check(problem, steps[-1].beta[-1] if steps else beta)
    else:
        method = _named(problem, equations.scaled(scaling), scaling, options, beta)
        check = _check(problem)
    stopping = _stopping(problem, options)
    done = descend(method, Steps("start", beta[None]), check, stopping, scaling)
    return Descent(done, method, scaling, check.quadratic, check.quadratic.nearest(done.beta))


def _on_rows(problem: Problem, options: Options, scaling: Scaling, beta: Floats) -> Descent:
    objective = OnRows(problem.standardization, problem.penalty, problem.many_passes)
    start = Steps.one("start", beta, objective.cost(beta), math.inf)
    check, stopping = _check(problem), _stopping(problem, options)
    if options.descent == "auto":
        method = Method(_fastest(problem, objective, beta, options.tolerance))
    elif options.descent == "conjugate":
        found = wide.probe(objective, _MOST_PASSES)
        method = Method(
            wide.on_rows(objective, scaling, beta, found, options.tolerance, _MOST_PASSES)
        )
    else:
        # A slow method cannot tell how far it has to go, so the fastest finds the optimum first.
        reference = fastest_run(problem, objective, beta, _REFERENCE_TOLERANCE)
        method = _named(problem, scaling.applied(objective), scaling, options, beta)
        method = replace(method, steps=map(partial(_judged, objective, reference), method.steps))
        start = _judged(objective, reference, start)
    done = descend(method, start, check, stopping, scaling)
    if done.measured:
        return Descent(done, method, scaling, check.quadratic, check.quadratic.nearest(done.beta))
    lowest = done.beta
    if done.outcome not in ("converged", "stalled"):
        done.path.cost[-1] = objective.cost(done.beta)  # Within a cycle it was only carried along.
        # A bound on the gap may be far too high, so the distance itself is found.
        origin = beta if done.outcome == "diverged" else done.beta
        nearest = fastest_run(problem, objective, origin, _REFERENCE_TOLERANCE)
        lowest, gap = nearest.beta, problem.standardization.gap(done.beta - nearest.beta)
        done = done._replace(gap=float(gap) + nearest.gap)
    return Descent(done, method, scaling, objective, lowest)


def _check(problem: Problem, guess: Floats | None = None) -> DirectCheck:
    return DirectCheck(lambda: problem.equations, guess)


def fastest_run(problem: Problem, objective: OnRows, beta: Floats, tolerance: float) -> Run:
    scaling = Scaling.balanced(problem.standardization, problem.penalty)
    method = Method(_fastest(problem, objective, beta, tolerance))
    start = Steps.one("start", beta, objective.cost(beta), math.inf)
    stopping = Stopping(tolerance, 2 * _MOST_PASSES, problem.standardization.y_unit)
    return descend(method, start, _check(problem), stopping, scaling)


def _judged(objective: OnRows, reference: Run, steps: Steps) -> Steps:
    (beta,) = steps.beta
    gap = objective.standardization.gap(beta - reference.beta) + reference.gap
    return steps._replace(cost=np.array([objective.cost(beta)]), gap=np.array([gap]))


def _fastest(
    problem: Problem, objective: OnRows, beta: Floats, tolerance: float
) -> Iterator[Steps]:
    """On the rows, until they prove slower or less precise than moments that would fit."""
    if not problem.penalty.smooth:
        yield from WorkingSet().steps(objective, beta, tolerance)
        return
    scaling = Scaling.balanced(problem.standardization, problem.penalty)
    patience = steps_on_rows(problem.training, problem.options, problem.moments.n_rows)
    most = int(min(patience, _MOST_PASSES))
    found = wide.probe(objective, most)
    if math.isinf(patience):
        yield from wide.on_rows(objective, scaling, beta, found, tolerance, most)
        return
    if found.flat is None:
        for steps in islice(wide.on_rows(objective, scaling, beta, found, tolerance, most), most):
            yield steps
            if steps.gap is not None and steps.gap[-1] <= tolerance:
                return
            beta = steps.beta[-1]
    yield from auto.on_moments(problem.equations, scaling, beta)


def _named(
    problem: Problem,
    objective: ScaledObjective,
    scaling: Scaling,
    options: Options,
    beta: Floats,
    loss: LossObjective | None = None,
) -> Method:
    standardization, penalty = problem.standardization, problem.penalty
    cheap = problem.on_moments and not loss
    if options.descent == "conjugate":
        iterates = conjugate_steps(objective, scaling.scaled(beta))
        return Method(in_bulk("conjugate", iterates, scaling, cheap=False))
    curvature = spectrum(objective.curvature, scaling.factor > 0, 150 if cheap else 40)
    schedule = None
    if loss and options.learning_rate is None and options.schedule is None:
        ridge = float((penalty.ridge * scaling.scale**2).max()) / curvature.steepest
        schedule = partial(loss.rate_factor, ridge, options.descent not in STOCHASTIC)
    if options.descent not in STOCHASTIC:
        settings = standardization, penalty, scaling, curvature, options
        return gradient_method(objective, *settings, beta, cheap=cheap, schedule=schedule)
    assert problem.store
    buffers = problem.store.stored(problem.rows, mix=options.shuffle is not False).shuffle_buffers
    earlier = problem.earlier or EarlierBatches()
    epochs = Epochs(standardization, penalty, scaling, problem.moments, buffers, options, earlier)
    if loss:
        epochs = replace(
            epochs, row_slope=loss.row_slope, stiffness=loss.stiffness, schedule=schedule
        )
    return epochs.method(curvature, beta)


def _of_loss(problem: Problem, options: Options, scaling: Scaling, beta: Floats) -> Descent:
    method, start, solution, residuals = loss_descent(problem, options, scaling, beta, _named)
    done = descend(method, start, _check(problem), _stopping(problem, options), scaling)
    beside = least_squares_beside(problem, solution)
    return Descent(done, method, scaling, beside, solution.beta, solution, residuals(done))


def _scaling(problem: Problem, options: Options) -> Scaling:
    standardization, untuned = problem.standardization, options.learning_rate is None
    if untuned and options.scaling == "standard" and not options.standardize_penalty:
        # A penalty on raw coefficients can be millions of times stiffer on one column than another.
        return Scaling.balanced(standardization, problem.penalty)
    if options.scaling == "standard" and options.descent not in STOCHASTIC:
        return Scaling.standard(standardization)
    if problem.earlier and options.scaling == "none" and options.descent in STOCHASTIC:
        # A column that has been constant so far may vary in the next batch.
        moving = np.ones(len(standardization.nonconstant), bool)
        moving[0] = standardization.intercept
        standardization = replace(standardization, nonconstant=moving)
    return Scaling.named(options.scaling, standardization, problem.moments)


def _stopping(problem: Problem, options: Options) -> Stopping:
    most = options.max_iter or _step_limit(problem, options)
    unit = problem.standardization.y_unit
    to_the_end = options.descent == "auto" and options.tol is None
    return Stopping(
        options.tolerance, most, unit, options.min_step, options.target_cost, to_the_end
    )


def _step_limit(problem: Problem, options: Options) -> int:
    """Generous, but such that a hopeless descent gives up in a minute or so."""
    if options.descent in STOCHASTIC:
        work = problem.rows.n_cells + 20 * problem.moments.n_rows
        return min(
            max(4_000_000_000 // work, 100), 100_000 if options.loss == "squared" else _MOST_PASSES
        )
    is_cheap = problem.on_moments and options.loss == "squared"
    return 100_000 if is_cheap and options.descent != "auto" else _MOST_PASSES
