"""Turn a finished descent into a model, in the user's units."""

import math
import time
from fractions import Fraction

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.errors import DataError
from gradfit.fitting import notes
from gradfit.fitting.methods import Descent
from gradfit.fitting.prepare import Problem
from gradfit.fitting.redundancy import redundancies
from gradfit.inference.least_squares import infer
from gradfit.inference.sampling_distribution import Inference
from gradfit.messages import Message
from gradfit.model import Model
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import theta_of
from gradfit.options import Options
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Predictor, TrainingSample
from gradfit.solvers.history import History

# A precise optimum is good to about 1e-21, so less than this, beside the rest, is a true zero.
_INVISIBLE = 1e-19


def build_model(problem: Problem, options: Options, descent: Descent, started: float) -> Model:
    design, standardization, moments, run = (
        problem.design,
        problem.standardization,
        problem.moments,
        descent.run,
    )
    last, quadratic = run.last, problem.quadratic
    optimum = quadratic.optimum if quadratic and not descent.huber else None
    best = _theta_of_optimum(problem, optimum) if optimum else None
    thetas = design.expand(
        theta_of(standardization.centred(run.history.theta.T), standardization.origin)
    ).T
    gap, cost = last.gap + (optimum.error if optimum else 0.0), last.cost
    if optimum and best is not None and last is descent.lowest:
        line, thetas[-1] = optimum.centred, best
    else:
        line = standardization.centred(last.beta)
    squared_cost = quadratic.evaluate(last.beta).cost if quadratic and descent.huber else cost
    mean_square = 2 * max(squared_cost - problem.penalty.total(last.beta), 0.0)
    inference, inference_notes = _inference(problem, options)
    n_free = inference.rank if inference else _n_free(problem, last.beta)
    n_rows = moments.n_rows
    return Model(
        design=design,
        predictor=Predictor(
            float(line[0]),
            line[1:],
            *(
                each[1:]
                for each in (
                    standardization.origin,
                    standardization.mean,
                    moments.low,
                    moments.high,
                )
            ),
        ),
        theta=thetas[-1].copy(),
        exact=best if problem.penalty.smooth else None,
        inference=inference,
        n_rows=n_rows,
        r2=1 - mean_square / standardization.y_variance if standardization.y_variance else math.nan,
        residual_sd=math.sqrt(mean_square * n_rows / (n_rows - n_free))
        if n_rows > n_free
        else math.nan,
        cost=cost,
        cv_rmse=problem.validation.rmse if problem.validation else None,
        loss=options.loss,
        l1=problem.l1,
        l2=problem.l2,
        standardize_penalty=options.standardize_penalty,
        positive=options.positive,
        method=options.descent,
        scaling=options.scaling,
        learning_rate=descent.method.learning_rate,
        momentum=descent.method.momentum,
        outcome=run.outcome,
        n_iter=run.n_iter,
        gap=max(float(gap), EPSILON / 2),
        history=History(run.history.step, run.history.cost, thetas),
        surface=_bowl(problem, descent),
        penalty_path=problem.validation.path if problem.validation else None,
        notes=tuple(
            n if isinstance(n, Message) else Message("{text}", text=n)
            for n in (
                *notes.on_descent(descent, gap, options),
                *problem.training.notes,
                *problem.scan.row_counts.notes(),
                *notes.on_columns(problem, last.beta),
                *notes.on_objective(problem, descent, options),
                *inference_notes,
            )
        ),
        training_sample=TrainingSample(problem.scan.sample, moments, problem.training.paths),
        seconds=time.perf_counter() - started,
    )


def _theta_of_optimum(problem: Problem, optimum: Optimum) -> Floats:
    """Ordinary powers and a far intercept are differences of large numbers: take them exactly."""
    design, standardization = problem.design, problem.standardization
    if optimum.remainder is None:
        return design.expand(theta_of(optimum.centred, standardization.origin))
    visible = np.abs(optimum.beta) > _INVISIBLE * np.abs(optimum.beta).max()
    line = _exactly(optimum.centred * visible) + _exactly(optimum.remainder * visible)
    try:
        theta = design.expand(theta_of(line, _exactly(standardization.origin))).astype(np.float64)
    except OverflowError:
        raise DataError("A coefficient is too large for floating point. Change units.") from None
    if abs(theta[0]) <= _INVISIBLE * (np.abs(standardization.origin) @ np.abs(optimum.centred)):
        theta[0] = 0.0
    return theta


def _exactly(values: Floats) -> Floats:
    return np.array([Fraction(value) for value in values.tolist()])


def _inference(problem: Problem, options: Options) -> tuple[Inference | None, list[Message | str]]:
    identified, found = problem.standardization.nonconstant, list[Message]()
    if problem.quadratic and not options.penalised:
        null = problem.quadratic.optimum.factor.null
        identified, found = redundancies(
            problem.design, problem.standardization, null, problem.moments.n_rows
        )
    if reason := notes.why_no_inference(problem, options):
        return None, [*found, reason]
    assert problem.quadratic
    inference, more = infer(
        problem.design,
        problem.standardization,
        problem.moments,
        problem.quadratic.optimum,
        identified,
        problem.rows.blocks,
        options,
    )
    return inference, [*found, *more]


def _n_free(problem: Problem, beta: Floats) -> float:
    """How many parameters the fit spent, where no inference has counted them."""
    if not problem.penalty.smooth:
        return int(np.count_nonzero(beta[1:])) + problem.standardization.intercept
    if problem.quadratic:
        factor = problem.quadratic.optimum.factor
        return factor.rank - float(problem.penalty.ridge @ factor.inflation)  # The hat's trace.
    return int(problem.standardization.nonconstant.sum())


def _bowl(problem: Problem, descent: Descent) -> CostSurface:
    lowest, stiffness = descent.lowest, 1.0
    if descent.huber:
        inliers = 1 - descent.huber.n_outliers / problem.moments.n_rows
        stiffness = 2 * inliers / float(descent.huber.state[-1])
    betas = descent.run.history.theta
    return CostSurface.of(
        descent.objective, problem.moments, descent.scaling, lowest, betas, stiffness
    )
