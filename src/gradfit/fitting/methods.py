"""Set up the method that the options name, and hand it to the driver."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.errors import DataError
from gradfit.fitting.prepare import Problem
from gradfit.fitting.route import steps_on_rows
from gradfit.objectives.huber import Huber, HuberPoint
from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.scaling import Scaling
from gradfit.options import STOCHASTIC, Options
from gradfit.solvers import auto
from gradfit.solvers.batch import gradient_method
from gradfit.solvers.conjugate import conjugate_steps
from gradfit.solvers.driver import Method, Run, Stopping, descend
from gradfit.solvers.newton import HuberDescent
from gradfit.solvers.rates import spectrum
from gradfit.solvers.stochastic import EarlierBatches, Epochs

_REFERENCE = Stopping(tol=1e-12, max_iter=20_000)


@dataclass(frozen=True)
class Descent:
    """A finished run, and what it ran on."""

    run: Run
    method: Method
    objective: Objective
    scaling: Scaling
    lowest: Point
    """The optimum, or the best estimate of it."""
    huber: HuberPoint | None = None


def run(problem: Problem, options: Options) -> Descent:
    scaling = _scaling(problem, options)
    beta = _start(problem, options) * (scaling.factor > 0)
    if options.loss == "huber":
        return _run_huber(problem, options, scaling, beta)
    reference = None
    if problem.quadratic is None and options.descent not in ("auto", "conjugate"):
        # A slow method cannot tell how far it has to go, so the fastest finds the optimum first.
        objective = _objective(problem, _REFERENCE.tol)
        method = Method(partial(_fastest, problem, objective, options, _REFERENCE.tol))
        reference = descend(method, objective.evaluate(beta), _REFERENCE, scaling).last
    objective = _objective(problem, options.tolerance, reference)
    method = _method(problem, objective, scaling, options)
    stopping = _stopping(options, _step_limit(problem, options))
    done = descend(method, objective.evaluate(beta), stopping, scaling)
    if (quadratic := problem.quadratic) is None:
        return Descent(done, method, objective, scaling, reference or done.last)
    lowest = quadratic.evaluate(quadratic.optimum.beta)
    if options.descent == "auto" and done.outcome == "converged":
        # Its last step goes the whole way, in the higher precision that the optimum has.
        done.history.theta[-1], done.history.cost[-1] = lowest.beta, lowest.cost
        done = replace(done, last=lowest)
    return Descent(done, method, quadratic, scaling, lowest)


def _scaling(problem: Problem, options: Options) -> Scaling:
    standardization, untuned = problem.standardization, options.learning_rate is None
    if untuned and options.scaling == "standard" and not options.standardize_penalty:
        # A penalty on raw coefficients can be millions of times stiffer on one column than another.
        return Scaling.balanced(standardization, problem.penalty)
    if problem.earlier and options.scaling == "none" and options.descent in STOCHASTIC:
        # A column that has been constant so far may vary in the next batch.
        standardization = replace(
            standardization,
            nonconstant=np.r_[
                standardization.intercept, np.ones(len(standardization.nonconstant) - 1, bool)
            ],
        )
    return Scaling.named(options.scaling, standardization, problem.moments)


def _objective(problem: Problem, tolerance: float, reference: Point | None = None) -> Objective:
    if problem.quadratic is not None:
        return problem.quadratic
    return OnRows(
        problem.standardization, problem.penalty, problem.for_many_passes(), tolerance, reference
    )


def _method(problem: Problem, objective: Objective, scaling: Scaling, options: Options) -> Method:
    if options.descent == "auto":
        return Method(partial(_fastest, problem, objective, options, options.tolerance))
    if options.descent == "conjugate":
        return Method(partial(conjugate_steps, objective, scaling))
    curvature = spectrum(objective, scaling, 150 if problem.quadratic else 40)
    if options.descent not in STOCHASTIC:
        return gradient_method(objective, scaling, curvature, options)
    shuffle_buffers = problem.stored(mix=options.shuffle is not False).shuffle_buffers
    earlier = problem.earlier or EarlierBatches()
    return Epochs(objective, scaling, problem.moments, shuffle_buffers, options, earlier).method(
        curvature
    )


def _fastest(
    problem: Problem, objective: Objective, options: Options, tolerance: float, point: Point
) -> Iterator[Point]:
    """On the rows, if that is how the problem is held, until the moments prove the cheaper."""
    if isinstance(objective, OnRows):
        patience = steps_on_rows(problem.training, options, problem.moments.n_rows)
        for taken, point in enumerate(auto.on_rows(objective, point)):  # noqa: B020
            stuck = point.settled and point.gap > max(tolerance, 1e-10)
            if taken >= patience or (stuck and math.isfinite(patience)):
                break
            yield point
    yield from auto.on_moments(problem.as_moments(), point)


def _run_huber(problem: Problem, options: Options, scaling: Scaling, beta: Floats) -> Descent:
    least_squares = problem.as_moments()
    huber = Huber(problem.standardization, problem.for_many_passes(), least_squares.optimum.factor)
    newton = HuberDescent(huber, least_squares, beta, problem.scan.sample.rows.y)
    method = Method(newton.steps)
    done = descend(method, newton.start(), _stopping(options, 1000), scaling)
    return Descent(done, method, least_squares, scaling, done.last, newton.current)


def _stopping(options: Options, limit: int) -> Stopping:
    most = options.max_iter or limit
    return Stopping(options.tolerance, most, options.min_step, options.target_cost)


def _step_limit(problem: Problem, options: Options) -> int:
    """Generous, but such that a hopeless descent gives up in a minute or so."""
    if options.descent in STOCHASTIC:
        return min(
            max(4_000_000_000 // (problem.rows.n_cells + 20 * problem.moments.n_rows), 100), 100_000
        )
    return 100_000 if problem.quadratic and options.descent != "auto" else 10_000


def _start(problem: Problem, options: Options) -> Floats:
    standardization, initial = problem.standardization, options.initial
    if initial is None:
        return np.zeros(len(standardization.nonconstant))
    if isinstance(initial, str) and initial == "random":
        beta = standardization.y_unit * np.random.default_rng(options.seed).standard_normal(
            len(standardization.nonconstant)
        )
    else:
        line = problem.design.contract(
            _initial_theta(initial, len(standardization.nonconstant), standardization.intercept)
        )
        line[0] += standardization.origin @ line
        beta = standardization.beta(line)
        if not np.abs(beta).max() < 1e150:
            raise DataError("initial is so far out that the cost overflows. Start nearer zero.")
    if options.positive:
        beta[1:] = np.maximum(beta[1:], 0)
    return beta


def _initial_theta(initial: Any, size: int, intercept: bool) -> Floats:
    try:
        given = np.array(initial, dtype=np.float64)
    except (TypeError, ValueError):
        given = np.array(np.nan)
    if given.ndim == 0:
        given = np.full(size - (not intercept), given)
    if not intercept and given.shape == (size - 1,):
        given = np.r_[0.0, given]
    if given.shape != (size,) or not np.isfinite(given).all() or (given[0] and not intercept):
        first = "the intercept, then " if intercept else ""
        raise DataError(
            f'initial must be one finite number, "random", or {size - (not intercept)} numbers: '
            f"{first}one for each term."
        )
    return given
