"""Fit the absorbed effects, to leave an ordinary problem; and put them back into its model."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gradfit.analysis.drivers import importances
from gradfit.backends.arrays import EPSILON, Floats
from gradfit.design.design import Design
from gradfit.effects.absorption import Absorption
from gradfit.effects.level_sums import PartRows
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import is_untuned
from gradfit.messages import Message
from gradfit.model import Model
from gradfit.moments.rows import Rows
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.results.result import Predictor
from gradfit.solvers.history import History

# If rounding stalls the descent on the effects, a relative error below this counts as converged.
_NEAR_EFFECTS = 1e-6


def absorbed(problem: Problem) -> Problem:
    """The problem of the rows less their effects."""
    found, training = problem.scan, problem.training
    by_level = found.gathered.summed() if isinstance(found.gathered, PartRows) else found.gathered
    clusters = training.roles.get("cluster", ())
    absorption, blocks, moments = Absorption.of(by_level, found, problem.options, clusters)
    n_cells = moments.n_rows * len(training.design.terms)
    rows = Rows(blocks, moments, n_cells, False, found.rows.compiled)
    design = replace(training.design, absorbed=absorption.absorbed)
    return replace(
        problem,
        training=replace(training, design=design),
        scan=replace(found, moments=moments, rows=rows, gathered=None),
        absorption=absorption,
    )


def with_effects(model: Model, problem: Problem, options: Options) -> Model:
    """The model of the rows themselves, given that of the rows less their effects."""
    absorption, design, within = problem.absorption, model.design, model.predictor
    assert absorption
    assert model.training_sample
    moments = absorption.moments
    whole = Standardization.of(moments, True)
    with_means = partial(_with_means, design, whole)
    unexplained = float(np.nan_to_num((1 - model.r2) * problem.standardization.y_variance))
    r2 = 1 - unexplained / whole.y_variance if whole.y_variance else math.nan
    apart = np.r_[1.0, -whole.drift[1:] - within.origin]
    level = whole.y_mean + float(apart @ np.r_[within.level, within.coef])
    inference = model.inference
    if inference and (centred := inference.centred) is not None:
        inference = replace(inference, centred=np.r_[whole.y_mean + apart @ centred, centred[1:]])
    vectors = whole.origin, whole.mean, moments.low, moments.high
    model = replace(
        model,
        predictor=Predictor(level, within.coef, *(each[1:] for each in vectors)),
        theta=with_means(model.theta),
        exact=None if model.exact is None else with_means(model.exact),
        inference=inference,
        r2=r2,
        fixed_effects=absorption.effects(within.coef, model.r2),
        gap=model.gap + _gap_of_effects(problem, within.coef, unexplained),
        history=replace(model.history, theta=with_means(model.history.theta)),
        importance=importances(design, moments, within.coef),
        training_sample=replace(model.training_sample, moments=moments, r2=r2),
    )
    if is_untuned(options):
        model = _after_the_steps_on_effects(model, absorption)
    is_near = absorption.run.gap <= _NEAR_EFFECTS and model.gap <= _NEAR_EFFECTS**2
    if absorption.run.outcome == "converged" or is_near:
        return model
    return _as_stalled(model, absorption)


def _with_means(design: Design, whole: Standardization, thetas: Floats) -> Floats:
    """Add to the intercept the means of the columns, which were taken out with the effects."""
    thetas = thetas.copy()
    thetas[..., 0] += whole.y_mean - whole.mean @ design.contract(thetas.T)
    return thetas


def _gap_of_effects(problem: Problem, coef: Floats, mean_square: float) -> float:
    """How far the errors in the columns' effects can move the coefficients, as a gap.

    The descent's errors are orthogonal to the exact columns, so they count only as products of two.
    Rounding in the subtraction counts by itself.
    """
    assert problem.absorption
    standardization, absorption = problem.standardization, problem.absorption
    moving, sizes = standardization.nonconstant[1:], np.r_[1.0, np.abs(coef)]
    inflation = problem.equations.factor(standardization.nonconstant).inflation.sum()
    scale = standardization.scale[1:]
    errors, rounding = absorption.errors, EPSILON * absorption.deviations
    products = np.linalg.norm(errors[1:] / scale * moving) * (errors @ sizes)
    products += np.linalg.norm(rounding[1:] / scale * moving) * math.sqrt(mean_square)
    error = inflation * products + inflation**0.5 * (rounding @ sizes)
    return float(error) / standardization.y_unit


def _after_the_steps_on_effects(model: Model, absorption: Absorption) -> Model:
    """The history starts with those steps, in which the coefficients stay at zero."""
    path, history, surface = absorption.run.path, model.history, model.surface
    before, n_before = len(path.step) - 1, absorption.run.n_iter

    def extended(table: Floats | None) -> Floats | None:
        return None if table is None else np.vstack([table[[0] * before], table])

    # The costs of those steps are exact only in their differences.
    costs = np.r_[path.cost[:-1] - path.cost[-1] + history.cost[0], history.cost]
    steps, theta = np.r_[path.step[:-1], history.step + n_before], extended(history.theta)
    assert theta is not None
    return replace(
        model,
        history=History(steps, costs, theta, extended(history.scaled), extended(history.gradient)),
        surface=replace(surface, path_steps=np.r_[[0] * before, surface.path_index].astype(int)),
        n_iter=model.n_iter + n_before,
        phases=(*absorption.run.phases, *model.phases),
    )


def _as_stalled(model: Model, absorption: Absorption) -> Model:
    note = Message(
        "The descent on the effects did not converge in {n:# step|# steps}, which leaves a gap of "
        "{gap:.2g} standard deviations of the target. Very few rows link some of the levels, or "
        "the weights differ vastly.",
        n=absorption.run.n_iter, gap=model.gap,
    )  # fmt: skip
    outcome = "stalled" if model.outcome == "converged" else model.outcome
    return replace(model, outcome=outcome, exact=None, inference=None, notes=(note, *model.notes))
