"""Cross-validation from each fold's moments, with no further pass over the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import Floats, asarray_like
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks, residuals
from gradfit.moments.folds import Split, moments_by_fold, splits_of
from gradfit.moments.moments import Moments
from gradfit.moments.rows import Rows
from gradfit.objectives import active_set
from gradfit.objectives.factor import factorise
from gradfit.objectives.objective import Penalty
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options

_PATH_LENGTH = 50


@dataclass(frozen=True)
class PenaltyPath:
    """The held-out error and the fit at each weight of a penalty that was tried."""

    penalty: str
    """`l1` or `l2`."""
    weights: Floats
    rmse: Floats
    coefficients: Floats
    """One row for each weight: coefficients of the standardised columns, fitted on all rows."""


@dataclass(frozen=True)
class Validation:
    l1: float
    l2: float
    rmse: float
    path: PenaltyPath | None


def validate(splits: Sequence[Split], whole: Moments, options: Options) -> Validation:
    """The pooled held-out error, at the penalties given or at the best of those left to choose."""
    standardization = Standardization.of(whole, options.fit_intercept)
    l1s, l2s = _candidates(standardization, whole, options)
    grid = [(l1, l2) for l2 in l2s for l1 in l1s]
    rmse = _held_out_rmse(splits, grid, options).reshape(len(l2s), len(l1s))
    row, column = np.unravel_index(rmse.argmin(), rmse.shape)
    l1, l2, path = float(l1s[column]), float(l2s[row]), None
    if len(grid) > 1:
        by_l1 = options.l1 == "auto"
        along = [(each, l2) for each in l1s] if by_l1 else [(l1, each) for each in l2s]
        betas = (
            _optima(standardization, whole, along, options)
            * standardization.deviation
            / standardization.scale
        )
        name, weights, errors = ("l1", l1s, rmse[row]) if by_l1 else ("l2", l2s, rmse[:, column])
        path = PenaltyPath(name, weights, errors, betas[:, 1:])
    return Validation(l1, l2, float(rmse[row, column]), path)


def remeasured_rmse(
    rows: Rows, standardization: Standardization, optimum: Optimum, options: Options
) -> float | None:
    """The held-out error of least squares where raw moments would lose it to rounding.

    It is the same for the residuals on whitened columns, whose moments lose nothing. That holds
    only if every training set pins down all that the whole does; if not, this gives None.
    """
    lines = standardization.centred(optimum.factor.whitener)[1:, int(standardization.intercept) :]
    if not lines.size:
        return None
    whitened = rows.blocks.map(
        partial(_whitened, standardization.origin[1:], optimum.centred, lines)
    )
    deal = partial(moments_by_fold, replace(options, weights=None), rows.compiled)
    splits = splits_of(whitened.numbered(len).reduce(deal), options)
    for training, _ in splits:
        mean = (training.shift + training.offset)[1:] * (not standardization.intercept)
        products = training.cross[1:, 1:] / training.weight + np.outer(mean, mean)
        if np.linalg.eigvalsh(products)[0] < 1e-9:
            return None
    return float(_held_out_rmse(splits, [(0.0, 0.0)], options)[0])


def _whitened(origin: Floats, line: Floats, lines: Floats, block: Block) -> Block:
    if not len(block):
        return Block(np.empty((0, lines.shape[1])), np.empty(0))
    line, lines = asarray_like(line, block.y), asarray_like(lines, block.y)
    parts = centred_blocks(block, origin, lines.shape[1])
    return Block.join([Block(s.X @ lines, residuals(s, line), s.weights) for s in parts])


def _candidates(
    standardization: Standardization, whole: Moments, options: Options
) -> tuple[Floats, Floats]:
    """Weights to try, from the strongest down, so that each fit starts near the next."""
    unit = Penalty.of(standardization, 1.0, 1.0, options.standardize_penalty, False)
    nonconstant = standardization.nonconstant & (unit.lasso > 0)
    l1s, l2s = (
        np.array([0.0 if each == "auto" else each], float) for each in (options.l1, options.l2)
    )
    if options.l1 == "auto" and nonconstant.any():
        pull = standardization.normal_equations(whole)[1][nonconstant] / unit.lasso[nonconstant]
        all_zero = float((pull if options.positive else np.abs(pull)).max())
        if all_zero > 0:
            depth = 1e-4 if whole.n_rows > len(pull) else 1e-2
            depth *= float(unit.lasso[nonconstant].min() / unit.lasso[nonconstant].max())
            l1s = np.geomspace(all_zero, all_zero * depth, _PATH_LENGTH)
    if options.l2 == "auto" and nonconstant.any():
        strongest, weakest = (
            1e3 / unit.ridge[nonconstant].min(),
            1e-6 / unit.ridge[nonconstant].max(),
        )
        l2s = np.geomspace(strongest, weakest, 10 if options.l1 == "auto" else _PATH_LENGTH)
    return l1s, l2s


def _held_out_rmse(
    splits: Sequence[Split], grid: Sequence[tuple[float, float]], options: Options
) -> Floats:
    squares = np.zeros(len(grid))
    for done, (training, held) in enumerate(splits):
        progress.report("Cross-validating", done, len(splits))
        standardization = Standardization.of(training, options.fit_intercept)
        # The training mean is the standardization's own origin, so a residual is [−1, β]·[y, x] about it.
        betas = _optima(standardization, training, grid, options)
        betas[:, 0] = -1.0
        squares += held.weight * np.einsum(
            "ij,ij->i", betas @ standardization.products(held), betas
        )
    return np.sqrt(np.maximum(squares, 0) / math.fsum(held.weight for _, held in splits))


def _optima(
    standardization: Standardization,
    moments: Moments,
    grid: Sequence[tuple[float, float]],
    options: Options,
) -> Floats:
    """One `beta` for each pair of weights, each search starting from the last."""
    hessian, pull = standardization.normal_equations(moments)
    diagonal = hessian.diagonal().copy()
    betas = np.zeros((len(grid), len(pull)))
    if len(grid) > 1 and not options.proximal and standardization.nonconstant[1:].any():
        unit = Penalty.of(standardization, 1.0, 0.0, options.standardize_penalty, False).lasso
        moving = np.flatnonzero(standardization.nonconstant & (unit > 0))
        unit = unit[moving]
        # One decomposition serves every ridge, unless the penalty's units are too far apart for it.
        if unit.max() < 1e3 * unit.min():
            values, vectors = np.linalg.eigh(hessian[np.ix_(moving, moving)] / np.outer(unit, unit))
            shrunk = (pull[moving] / unit) @ vectors / np.add.outer([l2 for _, l2 in grid], values)
            betas[:, moving] = shrunk @ vectors.T / unit
            return betas
    for index, (l1, l2) in enumerate(grid):
        penalty = Penalty.of(standardization, l1, l2, options.standardize_penalty, options.positive)
        np.fill_diagonal(hessian, diagonal + penalty.ridge)
        if penalty.smooth:
            betas[index] = factorise(hessian, standardization.nonconstant, 1e12).solve(pull)
        else:
            betas[index] = active_set.minimise(
                hessian, pull, penalty, standardization.nonconstant, betas[index - 1]
            )
    return betas
