"""Cross-validation. Each fold's moments usually suffice, so that no row is read again."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from gradfit import progress
from gradfit.backends import threads
from gradfit.backends.arrays import EPSILON, Array, Floats, asarray_like, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.centring import summed_centred, values, weighted
from gradfit.fitting.optima import optima
from gradfit.fitting.problem import Problem, Validation
from gradfit.losses.interface import Loss
from gradfit.losses.solving import solutions, without_terms
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments
from gradfit.moments.rows import Rows
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.standardization import Standardization
from gradfit.results.penalty_path import PenaltyPath

# Each weight takes a descent on the rows for another loss, so fewer are tried.
_PATH_LENGTH, _LOSS_PATH_LENGTH = 50, 25
_LEAST_THREADED_CELLS = 1 << 18  # On fewer, the time is in Python, which threads do not share.


class Fit(NamedTuple):
    """A row of `betas` for each pair of weights."""

    standardization: Standardization
    betas: Floats
    scales: Floats | None = None
    """Those of a loss other than the squared one."""
    n_stalled: int = 0


def validated(problem: Problem) -> Problem:
    """With the pooled held-out error, at the penalties given or at the best of those left open."""
    options, folds = problem.options, problem.scan.folds
    assert folds
    l1s, l2s = _candidates(problem)
    grid = [(l1, l2) for l2 in l2s for l1 in l1s]
    problems = map(problem.fold, range(len(folds.splits)))
    # With one weight to choose, the path on all rows does not depend on the choice.
    has_one_path = len(grid) == max(len(l1s), len(l2s)) > 1
    fits = _fits(problem, chain(problems, [problem] * has_one_path), grid)
    n_stalled = sum(fit.n_stalled for fit in fits)
    whole = fits.pop() if has_one_path else None
    rmse = _held_out_rmse(problem, fits)
    losses = None if options.loss == "squared" else _held_out_loss(problem, fits)
    best, path, original = int((rmse if losses is None else losses).argmin()), None, None
    row, column = divmod(best, len(l1s))
    if len(grid) > 1:
        places = np.arange(len(grid)).reshape(len(l2s), len(l1s))
        name, weights, along = (
            ("l1", l1s, places[row]) if len(l1s) > 1 else ("l2", l2s, places[:, column])
        )
        if whole is None:
            whole = _fit(problem, [grid[at] for at in along])
            n_stalled += whole.n_stalled
        standardization, betas, *_ = whole
        betas *= standardization.deviation / standardization.scale
        on_path = None if losses is None else losses[along]
        path = PenaltyPath(name, weights, rmse[along], betas[:, 1:], on_path)
    if problem.design.log_target:
        chosen = [Fit(fit.standardization, fit.betas[best : best + 1]) for fit in fits]
        original = float(_on_held_rows(problem, chosen, exponentiate=True)[0])
    loss = None if losses is None else float(losses[best])
    validation = Validation(float(rmse[best]), original, path, loss, n_stalled)
    return replace(problem, l1=float(l1s[column]), l2=float(l2s[row]), validation=validation)


def _fits(
    whole: Problem, problems: Iterable[Problem], grid: Sequence[tuple[float, float]]
) -> list[Fit]:
    """A wide lasso solves its working sets on one core, so its folds run side by side."""
    tasks, fits = (partial(_fit, each, grid) for each in problems), list[Fit]()
    is_wide = not whole.on_moments and whole.options.l1 and whole.many_passes.in_memory
    in_threads = is_wide and whole.rows.n_cells >= _LEAST_THREADED_CELLS
    n_folds = whole.options.folds or 1
    for fit in threads.in_order(tasks) if in_threads else (task() for task in tasks):
        fits.append(fit)
        progress.report(Message("Cross-validating"), min(len(fits), n_folds), n_folds)
    return fits


def _fit(problem: Problem, grid: Sequence[tuple[float, float]]) -> Fit:
    if problem.options.loss == "squared":
        return Fit(problem.standardization, optima(problem, grid))
    found = list(solutions(problem.regression, [problem.penalty_at(*pair) for pair in grid]))
    scales = np.array([each.residuals.scale for each in found])
    betas, n_stalled = np.array([each.beta for each in found]), sum(each.stalled for each in found)
    return Fit(problem.standardization, betas, scales, n_stalled)


def _candidates(problem: Problem) -> tuple[Floats, Floats]:
    """Weights to try, from the strongest down, so that each fit starts near the next."""
    options, unit = problem.options, problem.penalty_at(1.0, 1.0)
    moving = problem.standardization.nonconstant & (unit.lasso > 0)
    l1s, l2s = np.array([problem.l1]), np.array([problem.l2])
    if "auto" not in (options.l1, options.l2) or not moving.any():
        return l1s, l2s
    length = _PATH_LENGTH if options.loss == "squared" else _LOSS_PATH_LENGTH
    gradient, stiffness = _without_terms(problem)
    if options.l1 == "auto":
        downhill = -gradient[moving] / unit.lasso[moving]
        if (all_zero := float((downhill if options.positive else np.abs(downhill)).max())) > 0:
            depth = 1e-4 if problem.moments.n_rows > len(downhill) else 1e-2
            depth *= float(unit.lasso[moving].min() / unit.lasso[moving].max())
            # At that very weight, a loss with a corner has other optima beside zero.
            all_zero *= 1 if options.loss == "squared" else 1.001
            l1s = np.geomspace(all_zero, all_zero * depth, length)
    if options.l2 == "auto":
        strongest, weakest = 1e3 / unit.ridge[moving].min(), 1e-6 / unit.ridge[moving].max()
        l2s = stiffness * np.geomspace(
            strongest, weakest, length // (5 if options.l1 == "auto" else 1)
        )
    return l1s, l2s


def _without_terms(problem: Problem) -> tuple[Floats, float]:
    """With every coefficient zero, the loss's gradient, and its curvature beside the squared's."""
    standardization = problem.standardization
    if problem.options.loss != "squared":
        found = without_terms(problem.regression)
        return found.points[-1].gradient, found.stiffness
    if isinstance(problem.moments, FullMoments):
        return -standardization.normal_equations(problem.moments)[1], 1.0
    objective = OnRows(standardization, problem.penalty, problem.many_passes)
    return objective.gradient(np.zeros(len(standardization.scale))), 1.0


def _held_out_rmse(problem: Problem, fits: Sequence[Fit]) -> Floats:
    assert problem.scan.folds
    squares = rounding = np.zeros(len(fits[0][1]))
    splits = problem.scan.folds.splits
    for (standardization, betas, *_), (_, held) in zip(fits, splits, strict=True):
        if not isinstance(held, FullMoments) or problem.options.loss != "squared":
            return _on_held_rows(problem, fits)
        # Least squares passes through the origin, the training mean, so
        # a residual is [−1, β]·[y, x] about it.
        products, signed = standardization.products(held), betas.copy()
        signed[:, 0] = -1.0
        squares = squares + held.weight * np.vecdot(signed @ products, signed)
        rounding = rounding + held.weight * EPSILON * (signed**2 @ products.diagonal())
    if (rounding > 1e-9 * squares).any():
        return _on_held_rows(problem, fits)
    return np.sqrt(squares / math.fsum(held.weight for _, held in splits))


def _on_held_rows(problem: Problem, fits: Sequence[Fit], exponentiate: bool = False) -> Floats:
    errors = [partial(_squared_errors, exponentiate)] * len(fits)
    rows = problem.rows if problem.options.loss == "squared" else problem.many_passes
    return np.sqrt(_held_out_mean(problem, rows, fits, errors))


def _held_out_loss(problem: Problem, fits: Sequence[Fit]) -> Floats:
    """Each fit is judged at the scale that it found on its training rows."""
    losses = [partial(_losses, problem.regression.loss, fit.scales) for fit in fits]
    return _held_out_mean(problem, problem.many_passes, fits, losses)


def _held_out_mean(
    problem: Problem, rows: Rows, fits: Sequence[Fit], sums: Sequence[Callable[..., tuple[Array]]]
) -> Floats:
    folds = problem.scan.folds
    assert folds
    functions = [
        partial(summed_centred, function, each.origin[1:], [each.centred(betas.T)])
        for function, (each, betas, *_) in zip(sums, fits, strict=True)
    ]
    means: Floats = folds.held_out(rows, functions)[0]
    return means / math.fsum(held.weight for _, held in folds.splits)


def _losses(loss: Loss, scales: Array, part: Block, centred: Array) -> tuple[Array]:
    scales = asarray_like(scales, part.y)
    found = scales * loss.value((part.y[:, None] - values(part, centred)) / scales)
    return (namespace(found).sum(weighted(found, part), axis=0),)


def _squared_errors(exponentiate: bool, part: Block, centred: Array) -> tuple[Array]:
    xp, predictions, y = namespace(part.y), values(part, centred), part.y[:, None]
    errors = xp.exp(predictions) - xp.exp(y) if exponentiate else predictions - y
    return (xp.sum(weighted(errors * errors, part), axis=0),)
