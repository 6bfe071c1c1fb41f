"""Cross-validation. Each fold's moments usually suffice, so that no row is read again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import EPSILON, Array, Floats, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.centring import summed_centred, values, weighted
from gradfit.fitting.methods import optima
from gradfit.fitting.problem import Problem, Validation
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.standardization import Standardization
from gradfit.results.penalty_path import PenaltyPath

_PATH_LENGTH = 50
Fit = tuple[Standardization, Floats]
"""A fold's `beta` for each pair of weights."""


def validated(problem: Problem) -> Problem:
    """With the pooled held-out error, at the penalties given or at the best of those left open."""
    options, folds = problem.options, problem.scan.folds
    assert folds
    l1s, l2s = _candidates(problem)
    grid, fits = [(l1, l2) for l2 in l2s for l1 in l1s], list[Fit]()
    for number in range(len(folds.splits)):
        progress.report(Message("Cross-validating"), number, len(folds.splits))
        fold = problem.fold(number)
        fits.append((fold.standardization, optima(fold, grid)))
    rmse = _held_out_rmse(problem, fits)
    best, path, original = int(rmse.argmin()), None, None
    row, column = divmod(best, len(l1s))
    if len(grid) > 1:
        places = np.arange(len(grid)).reshape(len(l2s), len(l1s))
        name, weights, along = (
            ("l1", l1s, places[row]) if options.l1 == "auto" else ("l2", l2s, places[:, column])
        )
        standardization = problem.standardization
        betas = optima(problem, [grid[at] for at in along])
        betas *= standardization.deviation / standardization.scale
        path = PenaltyPath(name, weights, rmse[along], betas[:, 1:])
    if problem.design.log_target:
        chosen = [(standardization, betas[best : best + 1]) for standardization, betas in fits]
        original = float(_on_held_rows(problem, chosen, exponentiate=True)[0])
    validation = Validation(float(rmse[best]), original, path)
    return replace(problem, l1=float(l1s[column]), l2=float(l2s[row]), validation=validation)


def _candidates(problem: Problem) -> tuple[Floats, Floats]:
    """Weights to try, from the strongest down, so that each fit starts near the next."""
    options, standardization = problem.options, problem.standardization
    unit = problem.penalty_at(1.0, 1.0)
    moving = standardization.nonconstant & (unit.lasso > 0)
    l1s, l2s = np.array([problem.l1]), np.array([problem.l2])
    if options.l1 == "auto" and moving.any():
        zero = np.zeros(len(moving))
        if isinstance(problem.moments, FullMoments):
            downhill = standardization.normal_equations(problem.moments)[1]
        else:
            downhill = -OnRows(standardization, unit, problem.many_passes).gradient(zero)
        downhill = downhill[moving] / unit.lasso[moving]
        if (all_zero := float((downhill if options.positive else np.abs(downhill)).max())) > 0:
            depth = 1e-4 if problem.moments.n_rows > len(downhill) else 1e-2
            depth *= float(unit.lasso[moving].min() / unit.lasso[moving].max())
            l1s = np.geomspace(all_zero, all_zero * depth, _PATH_LENGTH)
    if options.l2 == "auto" and moving.any():
        strongest, weakest = 1e3 / unit.ridge[moving].min(), 1e-6 / unit.ridge[moving].max()
        l2s = np.geomspace(strongest, weakest, 10 if options.l1 == "auto" else _PATH_LENGTH)
    return l1s, l2s


def _held_out_rmse(problem: Problem, fits: Sequence[Fit]) -> Floats:
    assert problem.scan.folds
    squares = rounding = np.zeros(len(fits[0][1]))
    splits = problem.scan.folds.splits
    for (standardization, betas), (_, held) in zip(fits, splits, strict=True):
        if not isinstance(held, FullMoments):
            return _on_held_rows(problem, fits)
        # The origin is the training mean, so a residual is [−1, β]·[y, x] about it.
        products, signed = standardization.products(held), betas.copy()
        signed[:, 0] = -1.0
        squares = squares + held.weight * np.vecdot(signed @ products, signed)
        rounding = rounding + held.weight * EPSILON * (signed**2 @ products.diagonal())
    if (rounding > 1e-9 * squares).any():
        return _on_held_rows(problem, fits)
    return np.sqrt(squares / math.fsum(held.weight for _, held in splits))


def _on_held_rows(problem: Problem, fits: Sequence[Fit], exponentiate: bool = False) -> Floats:
    folds, errors = problem.scan.folds, partial(_squared_errors, exponentiate)
    assert folds
    functions = [
        partial(summed_centred, errors, each.origin[1:], [each.centred(betas.T)])
        for each, betas in fits
    ]
    (squares,) = folds.held_out(problem.rows, functions)
    rmse: Floats = np.sqrt(squares / math.fsum(held.weight for _, held in folds.splits))
    return rmse


def _squared_errors(exponentiate: bool, part: Block, centred: Array) -> tuple[Array]:
    xp, predictions, y = namespace(part.y), values(part, centred), part.y[:, None]
    errors = xp.exp(predictions) - xp.exp(y) if exponentiate else predictions - y
    return (xp.sum(weighted(errors * errors, part), axis=0),)
