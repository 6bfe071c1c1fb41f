"""Fit a table with one very large category by absorbing it, and give it back its terms."""

from dataclasses import replace
from functools import partial

import numpy as np

from gradfit.analysis.drivers import importances
from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.design.training import Training
from gradfit.effects.category import Category, LevelMeans
from gradfit.effects.level_sums import gatherer
from gradfit.fitting import notes
from gradfit.fitting.absorbing import absorbed
from gradfit.fitting.methods import Descent
from gradfit.fitting.notes.redundancy import redundancies
from gradfit.fitting.problem import Problem
from gradfit.inference.eliminated import Eliminated
from gradfit.inference.null_space import NullSpace
from gradfit.inference.sampling_distribution import Inference
from gradfit.model import Model
from gradfit.moments.scan import Gather
from gradfit.objectives.standardization import theta_of
from gradfit.options import Options
from gradfit.results.result import Predictor
from gradfit.solvers.history import History


def category_gatherer(training: Training, name: str) -> Gather:
    category = Category(training.design, name)
    gather = gatherer(category.absorbed, len(category.others), training.records.remote)
    return partial(category.gathered, gather)


def eliminated(problem: Problem, name: str) -> Problem:
    """The problem of the other terms, within the category's levels."""
    category, found, design = Category(problem.design, name), problem.scan, problem.design
    moments = found.moments.narrowed(category.others if len(category.others) else np.zeros(1, int))
    if not len(category.others):
        vectors = ("shift", "offset", "cross", "low", "high")
        moments = replace(moments, **{each: getattr(moments, each) * [1, 0] for each in vectors})
    terms = [design.terms[at] for at in category.others] or [name]
    rows = replace(found.rows, blocks=found.rows.blocks.map(category.split))
    narrow = replace(
        problem,
        training=replace(problem.training, design=Design(design.target, terms, True)),
        scan=replace(found, moments=moments, rows=rows),
    )
    return replace(absorbed(narrow), whole=problem)


def with_terms(model: Model, problem: Problem, descent: Descent, options: Options) -> Model:
    """The model of the whole design, given the one in which the category is absorbed."""
    whole, absorption = problem.whole, problem.absorption
    assert whole
    assert absorption
    assert model.training_sample
    design, standardization, moments = whole.design, whole.standardization, whole.moments
    category = Category(design, absorption.absorbed.names[0])
    means = LevelMeans.of(category, absorption, standardization.origin[1:])
    null, scale = _null_basis(problem, means), standardization.scale[:, None]

    def smallest(coefs: Floats, target: Floats | float = 1.0) -> Floats:
        """With the levels' terms. Of equally good fits, it is the one of least norm."""
        vectors = means.with_levels(coefs, target)
        return vectors - null @ (null.T @ (vectors * scale)) / scale

    def thetas(vectors: Floats) -> Floats:
        return design.expand(theta_of(vectors, standardization.origin))

    assert model.exact is not None
    centred, optimum = smallest(np.c_[model.coef, model.exact[1:]]).T
    history = model.history
    path = smallest(history.theta[:, 1:].T, np.where(history.step, 1.0, 0.0))
    path[0, 0] = standardization.y_mean
    identified, redundant = redundancies(design, standardization, null, moments.n_rows)
    inference = model.inference and _inference(model.inference, problem, means, model.r2)
    if inference:
        null_space = NullSpace.of(standardization, null)
        inference = replace(
            inference, centred=optimum, identified=identified, null_space=null_space
        )
    # How far a unit of the narrow problem's gap can move the whole one's parameters.
    reach = np.abs(means.with_levels(np.diag(1 / problem.standardization.scale[1:]), 0.0) * scale)
    moving, unit = problem.standardization.nonconstant[1:], problem.standardization.y_unit
    gap = model.gap * max(1.0, (reach @ moving).max() * unit / standardization.y_unit)
    vectors = standardization.origin, standardization.mean, moments.low, moments.high
    places = np.r_[0, category.others + 1].tolist()
    return replace(
        model,
        design=design,
        predictor=Predictor(float(centred[0]), centred[1:], *(each[1:] for each in vectors)),
        theta=thetas(centred),
        exact=thetas(optimum),
        inference=inference,
        fixed_effects=None,
        gap=gap,
        history=History(history.step, history.cost, thetas(path).T),
        surface=replace(model.surface, axes=tuple(places[at] for at in model.surface.axes)),
        importance=_importances(problem, means, centred[1:]),
        training_sample=replace(model.training_sample, moments=moments),
        notes=(
            *notes.on_descent(descent.run, model.gap, options),
            *whole.training.notes,
            *whole.scan.row_counts.notes(),
            *notes.on_columns(whole, centred * standardization.nonconstant),
            *redundant,
            *(() if inference else model.notes[-1:]),  # It says why there is no inference.
        ),
    )


def _null_basis(problem: Problem, means: LevelMeans) -> Floats:
    """A column that is constant within the levels is redundant, and so is any such combination."""
    assert problem.whole
    assert problem.absorption
    within, explained = problem.standardization, problem.absorption.explained[1:]
    combined = problem.equations.factor(within.nonconstant).null[1:] / within.scale[1:, None]
    vectors = means.with_levels(np.c_[np.eye(len(explained))[:, explained], combined], 0.0)
    whole = problem.whole.standardization
    vectors[1:] *= (whole.scale * whole.nonconstant)[1:, None]
    basis = np.zeros(vectors.shape)
    basis[1:] = np.linalg.qr(vectors[1:] / np.linalg.norm(vectors[1:], axis=0))[0]
    return basis * whole.nonconstant[:, None]


def _inference(within: Inference, problem: Problem, means: LevelMeans, r2: float) -> Inference:
    """The levels' means of the target are independent of the other coefficients' estimates."""
    errors = within.sigma * np.sqrt(problem.moments.weight / problem.moments.n_rows / means.weights)
    rank, squares = within.n_parameters, within.sigma**2 * within.df / problem.moments.n_rows
    without, rank_without = _without_the_category(problem, means)
    df = rank - rank_without
    f_value = np.divide(max(without - squares, 0.0) * within.df, squares * df)
    return replace(
        within,
        root=means.with_levels(within.root[1:], 0.0),
        rank=rank,
        n_absorbed=None,
        f_value=float(np.divide(r2 * within.df, (1 - r2) * (rank - 1))),
        eliminated=Eliminated(means.category.name, errors, float(f_value), df),
    )


def _products(problem: Problem, means: LevelMeans) -> Floats:
    """The centred products of the target and the other terms: within the levels, and between."""
    between = np.c_[means.y - np.average(means.y, weights=means.weights), means.X]
    within = problem.moments.cross[: between.shape[1], : between.shape[1]]
    return np.asarray(within + between.T @ (between * means.weights[:, None]))


def _importances(problem: Problem, means: LevelMeans, coef: Floats) -> Floats:
    """That of a curve needs the products of its terms, which diagonal moments lack."""
    assert problem.whole
    design, others = problem.whole.design, means.category.others
    products = _products(problem, means)
    found = importances(design, problem.whole.moments, coef)
    for at, features in enumerate(design.groups.values()):
        if np.isnan(found[at]):
            own = np.zeros(len(coef))
            for name in features:
                own[design.spans[name]] = coef[design.spans[name]]
            variance = own[others] @ products[1:, 1:] @ own[others] / problem.moments.weight
            found[at] = max(float(variance), 0.0) ** 0.5
    return found


def _without_the_category(problem: Problem, means: LevelMeans) -> tuple[float, int]:
    """The mean squared residual and the rank of a fit to the other terms alone."""
    assert problem.whole
    whole, products = problem.whole.standardization, _products(problem, means)
    varies = np.r_[False, whole.nonconstant[1:][means.category.others]]
    scale = products.diagonal()[varies] ** 0.5
    values, vectors = np.linalg.eigh(products[varies][:, varies] / scale / scale[:, None])
    kept = values > 1e-12
    explained = ((products[0, varies] / scale @ vectors[:, kept]) ** 2 / values[kept]).sum()
    return float(products[0, 0] - explained) / problem.moments.weight, int(kept.sum()) + 1
