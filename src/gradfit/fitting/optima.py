"""The optima at a list of penalties, by whichever route takes least time. No descent is kept."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, takewhile

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.fitting.methods import fastest_run
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import MOST_MOMENT_TERMS, steps_on_rows
from gradfit.moments.moments import FullMoments
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization
from gradfit.solvers import paths, row_space
from gradfit.solvers.direct import direct_solution
from gradfit.solvers.working_sets import lasso_path_on_rows

_TOLERANCE = 1e-8
_FEW_ROWS = 500
"""The products of all pairs of so many rows take less time than a usual descent."""
_LEAST_RIDGE = 1e-7
"""Beside a weaker ridge, the rounding of those products would show in the coefficients."""
_SPREADING_RIDGE = 0.2
"""From this ridge on, an elastic net's path comes to use many more columns than there are rows."""


def optima(problem: Problem, grid: Sequence[tuple[float, float]]) -> Floats:
    """A row of `beta` for each pair of `l1` and `l2`."""
    standardization, penalties = problem.standardization, [problem.penalty_at(*at) for at in grid]
    if isinstance(problem.moments, FullMoments):
        return _on_moments(problem, grid, penalties)
    objective = OnRows(standardization, problem.penalty_at(0, 0), problem.many_passes)
    if not penalties[0].smooth:
        return _lasso_path(objective, penalties)
    n_rows = problem.moments.n_rows
    has_row_space = _suits_row_space(objective, penalties[-1], _LEAST_RIDGE)
    if has_row_space and n_rows <= _FEW_ROWS:
        return row_space.ridge_path(objective, penalties)
    betas, gaps = np.zeros((1, len(standardization.scale))), np.array([np.inf])
    if len(grid) > 1:
        most = steps_on_rows(problem.training, problem.options, n_rows)
        betas, gaps = paths.ridge_path_on_rows(objective, penalties, _TOLERANCE, most)
        if gaps.max() > _TOLERANCE and has_row_space:
            return row_space.ridge_path(objective, penalties)
        if gaps.max() > _TOLERANCE and math.isfinite(most):
            return _on_moments(problem, grid, penalties)
    for at in np.flatnonzero(gaps > _TOLERANCE).tolist():
        objective = replace(objective, penalty=penalties[at])
        betas[at] = fastest_run(_at(problem, grid[at]), objective, betas[at], _TOLERANCE).beta
    return betas


def _on_moments(
    problem: Problem, grid: Sequence[tuple[float, float]], penalties: Sequence[Penalty]
) -> Floats:
    """Where a penalty is too weak to tame nearly redundant columns, each is solved as a fit is."""
    equations = _at(problem, grid[-1]).equations
    if len(grid) == 1:
        return direct_solution(equations).beta[None]
    standardization, moments = problem.standardization, equations.moments
    if not _is_weak(standardization, penalties[-1]) or equations.gram.root is None:
        return paths.path_on_moments(standardization, moments, penalties)
    is_weak = np.array([_is_weak(standardization, each) for each in penalties])
    betas = np.zeros((len(grid), len(standardization.scale)))
    if strong := [*compress(penalties, ~is_weak)]:
        betas[~is_weak] = paths.path_on_moments(standardization, moments, strong)
    for at in np.flatnonzero(is_weak).tolist():
        weak = equations.with_penalty(penalties[at], _TOLERANCE)
        betas[at] = direct_solution(replace(weak, all_digits=False), betas[at - 1]).beta
    return betas


def _is_weak(standardization: Standardization, penalty: Penalty) -> bool:
    ridge = penalty.ridge[1:][standardization.nonconstant[1:]]
    return not penalty.bounds(standardization) and ridge.min(initial=1) < _LEAST_RIDGE


def _lasso_path(objective: OnRows, penalties: Sequence[Penalty]) -> Floats:
    """The strongest ridges come first. Working sets take whatever the row space leaves."""
    rows, found = objective.rows, list[Floats]()
    if rows.moments.n_rows <= _FEW_ROWS and rows.n_cells <= row_space.MOST_GATHERED_CELLS:
        suits = partial(_suits_row_space, objective, least_ridge=_SPREADING_RIDGE)
        if strong := list(takewhile(suits, penalties)):
            found = list(row_space.elastic_net_path(objective, strong, _TOLERANCE))
    if rest := penalties[len(found) :]:
        found.extend(lasso_path_on_rows(objective, rest, _TOLERANCE))
    return np.array(found)


def _suits_row_space(objective: OnRows, weakest: Penalty, least_ridge: float) -> bool:
    rows, standardization = objective.rows, objective.standardization
    ridge = weakest.ridge[1:][standardization.nonconstant[1:]]
    if (
        not rows.in_memory
        or rows.sparse
        or rows.moments.n_rows > min(len(ridge), MOST_MOMENT_TERMS)
    ):
        return False
    return ridge.min() >= least_ridge and paths.is_ridge_in_like_units(standardization, weakest)


def _at(problem: Problem, weights: tuple[float, float]) -> Problem:
    return replace(problem, l1=weights[0], l2=weights[1])
