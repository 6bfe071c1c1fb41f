"""Turn a finished descent into a model, in the user's units."""

import math
import time
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from gradfit.analysis.drivers import importances
from gradfit.backends.arrays import EPSILON, Floats
from gradfit.backends.threads import quietly
from gradfit.errors import DataError
from gradfit.fitting import notes
from gradfit.fitting.methods import Descent
from gradfit.fitting.notes.redundancy import redundancies
from gradfit.fitting.problem import Problem
from gradfit.inference.least_squares import infer
from gradfit.inference.sampling_distribution import Inference
from gradfit.losses.standard_errors import infer_loss
from gradfit.messages import Message, chosen_language
from gradfit.model import Model
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.standardization import theta_of
from gradfit.options import Options
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Predictor, TrainingSample
from gradfit.solvers.history import MOST_TABULATED_TERMS, History

# A precise optimum is good to about 1e-21, so less than this, beside the rest, is a true zero.
_INVISIBLE = 1e-19
_MOST_DEFERRING_CELLS = 1 << 17
"""A model that defers its details holds on to the problem, and so to the rows."""


def build_model(problem: Problem, options: Options, descent: Descent, started: float) -> Model:
    standardization, moments, run = problem.standardization, problem.moments, descent.run
    objective, validation, gap, duality_gap = descent.objective, problem.validation, run.gap, None
    if run.precise:
        centred, theta = run.precise.centred, _precise_theta(problem, run.precise)
    else:
        centred = standardization.centred(run.beta)
        theta = problem.design.expand(theta_of(centred, standardization.origin))
    if isinstance(objective, OnRows):
        mean_square, solution = objective.evaluate(run.beta)[0], descent.solution
        cost = float(run.path.cost[-1])
        duality_gap = solution.duality_gap(cost) if solution else objective.duality_gap(run.beta)
    else:
        mean_square = objective.mean_square(run.beta)
        gap += 0.0 if descent.solution else objective.optimum.error
    r2 = 1 - mean_square / standardization.y_variance if standardization.y_variance else math.nan
    vectors = standardization.origin, standardization.mean, moments.low, moments.high
    known: dict[str, Any] = {
        "design": problem.design,
        "predictor": Predictor(float(centred[0]), centred[1:], *[each[1:] for each in vectors]),
        "theta": theta,
        "n_rows": moments.n_rows,
        "r2": r2,
        "cost": float(run.path.cost[-1]),
        "loss": options.loss,
        "l1": problem.l1,
        "l2": problem.l2,
        "standardize_penalty": options.standardize_penalty,
        "positive": options.positive,
        "method": options.descent,
        "scaling": options.scaling,
        "learning_rate": descent.method.learning_rate,
        "momentum": descent.method.momentum,
        "outcome": run.outcome,
        "n_iter": run.n_iter,
        "phases": run.phases,
        "gap": max(gap, EPSILON * max(float(standardization.gap(run.beta)), 1) / 2),
        "duality_gap": duality_gap,
        "language": chosen_language(),
        "training_sample": TrainingSample(
            problem.scan.sample, moments, r2, problem.training.paths, problem.reopen
        ),
    }
    if validation:
        known["cv_rmse"], known["cv_rmse_original"] = validation.rmse, validation.original_rmse
        known["cv_loss"], known["penalty_path"] = validation.loss, validation.path
    rest = partial(quietly, _details, problem, options, descent, known, mean_square)
    # They would be a third of a small fit's time, and a loop over many such fits seldom reads them.
    reads_rows = options.loss != "squared" or options.errors != "classical" or problem.absorption
    if reads_rows or not problem.on_moments or moments.n_rows * len(theta) > _MOST_DEFERRING_CELLS:
        return Model(**known, **rest(), seconds=time.perf_counter() - started)
    return Model.deferring(known | {"seconds": time.perf_counter() - started}, rest)


def _details(
    problem: Problem, options: Options, descent: Descent, known: dict[str, Any], mean_square: float
) -> dict[str, Any]:
    """The inference, the notes, and what pictures need."""
    objective, run, n_rows = descent.objective, descent.run, problem.moments.n_rows
    inference, inference_notes = _inference(problem, options, descent)
    n_free = inference.rank if inference else _n_free(problem, descent)
    df = n_rows - n_free - problem.n_absorbed.total
    exact = figures = None
    if descent.residuals:
        figures = problem.regression.loss.figures(descent.residuals)
        exact = _thetas(problem, descent.lowest) if inference else None
    elif isinstance(objective, Quadratic) and problem.penalty.smooth:
        exact = _exact(problem, objective.optimum, descent)
    return {
        "exact": exact,
        "inference": inference,
        "residual_sd": math.sqrt(mean_square * n_rows / df) if df > 0 else math.nan,
        "loss_figures": figures,
        "history": _history(problem, descent, known["theta"]),
        "surface": _surface(problem, descent),
        "importance": importances(problem.design, problem.moments, known["predictor"].coef),
        "settings": options.settings(),
        "notes": (
            *notes.on_descent(run, known["gap"], options),
            *problem.training.notes,
            *problem.scan.row_counts.notes(),
            *notes.on_columns(problem, run.beta),
            *notes.on_objective(problem, descent, options),
            *inference_notes,
        ),
    }


def _history(problem: Problem, descent: Descent, theta: Floats) -> History:
    path, scaling, objective = descent.run.path, descent.scaling, descent.objective
    thetas = _thetas(problem, path.beta)
    thetas[-1] = theta
    gradient = path.gradient
    if len(problem.design.terms) > MOST_TABULATED_TERMS:
        gradient = None
    elif gradient is None and isinstance(objective, Quadratic):
        gradient = objective.equations.gram.gradient(path.beta)
    if gradient is None:
        return History(path.step, path.cost, thetas)
    return History(
        path.step, path.cost, thetas, scaling.scaled(path.beta), scaling.gradient(gradient)
    )


def _thetas(problem: Problem, betas: Floats) -> Floats:
    standardization = problem.standardization
    return problem.design.expand(
        theta_of(standardization.centred(betas.T), standardization.origin)
    ).T


def _exact(problem: Problem, optimum: Optimum, descent: Descent) -> Floats:
    if descent.lowest is optimum.beta:
        return _precise_theta(problem, optimum)
    return _thetas(problem, descent.lowest)


def _precise_theta(problem: Problem, optimum: Optimum) -> Floats:
    """Ordinary powers and a far intercept are differences of large numbers: take them exactly."""
    design, origin = problem.design, problem.standardization.origin
    if optimum.remainder is None:
        return design.expand(theta_of(optimum.centred, origin))
    visible = np.abs(optimum.beta) > _INVISIBLE * np.abs(optimum.beta).max()
    high, low = optimum.centred * visible, optimum.remainder * visible
    try:
        if design.powers:
            exactly = theta_of(_fractions(high) + _fractions(low), _fractions(origin))
            theta = design.expand(exactly).astype(np.float64)
        else:
            theta = high
            theta[0] = math.fsum([high[0], low[0], *_product_parts(-origin, high), -origin @ low])
    except OverflowError:
        raise DataError("A coefficient is too large for floating point. Change units.") from None
    if abs(theta[0]) <= _INVISIBLE * (np.abs(origin) @ np.abs(optimum.centred)):
        theta[0] = 0.0
    return theta


def _fractions(values: Floats) -> Floats:
    return np.array([Fraction(value) for value in values.tolist()])


def _product_parts(left: Floats, right: Floats) -> list[float]:
    """Floats whose sum is exactly left·right, by Veltkamp's split into halves of 26 bits."""
    halves = []
    for values in (left, right):
        magnified = values * (2.0**27 + 1)
        upper = magnified - (magnified - values)
        halves.append(np.array([upper, values - upper]))
    return (halves[0][:, None] * halves[1]).ravel().tolist()


def _inference(
    problem: Problem, options: Options, descent: Descent
) -> tuple[Inference | None, list[Message]]:
    design, standardization, moments = problem.design, problem.standardization, problem.moments
    optimum = descent.objective.optimum if isinstance(descent.objective, Quadratic) else None
    identified, found = standardization.nonconstant, list[Message]()
    if optimum and not options.penalised:
        identified, found = redundancies(
            design, standardization, optimum.factor.null, moments.n_rows
        )
    if problem.absorption:  # The intercept is then only the mean of the effects.
        identified = np.r_[False, identified[1:]]
    if reason := notes.why_no_inference(problem, optimum, options):
        return None, [*found, reason]
    assert optimum
    if solution := descent.solution:
        blocks = problem.rows.blocks if options.cluster is not None else problem.many_passes.blocks
        inference, more = infer_loss(
            design, problem.regression, solution, identified, blocks, options
        )
        return inference, [*found, *more]
    blocks, unit, n_absorbed = problem.rows.blocks, problem.scan.weight_unit, problem.n_absorbed
    inference, more = infer(
        design, standardization, moments, optimum, identified, blocks, options, unit, n_absorbed
    )
    return inference, [*found, *more]


def _n_free(problem: Problem, descent: Descent) -> float:
    """How many parameters the fit spent, where no inference has counted them."""
    if not problem.penalty.smooth:
        return int(np.count_nonzero(descent.run.beta[1:])) + problem.standardization.intercept
    if isinstance(descent.objective, Quadratic):
        factor, penalty = descent.objective.optimum.factor, descent.objective.equations.penalty
        return factor.rank - float(penalty.ridge @ factor.inflation)  # The hat's trace.
    return int(problem.standardization.nonconstant.sum())


def _surface(problem: Problem, descent: Descent) -> CostSurface:
    objective, lowest, path = descent.objective, descent.lowest, descent.run.path
    if solution := descent.solution:
        last, stiffness = solution.points[-1], solution.stiffness
        cost, gradient = last.cost, last.gradient
    else:
        cost, gradient, stiffness = *objective.at_optimum(lowest), 1.0
    return CostSurface.of(
        problem.standardization,
        problem.penalty,
        problem.moments,
        descent.scaling,
        path,
        (lowest, float(cost), gradient),
        stiffness,
    )
