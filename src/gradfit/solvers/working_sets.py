"""The lasso on wide data: solve on a few columns, and read them all only to test optimality.

The working set holds the columns in use, and those whose gradient is nearest to bringing them in.
It grows as in Massias, Gramfort and Salmon's Celer (2018).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, repeat

import numpy as np

from gradfit.backends.arrays import EPSILON, Array, Floats
from gradfit.objectives.gram import Gram
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.standardization import Standardization
from gradfit.solvers.active_set import within_signs
from gradfit.solvers.auto import lasso_steps
from gradfit.solvers.conjugate import conjugate_cycle
from gradfit.solvers.proximal import proximal_steps, until_steady
from gradfit.solvers.rates import spectrum
from gradfit.solvers.steps import Steps

_LEAST_ENTERING = 100
_MOST_GRAM_COLUMNS, _MOST_SPARSE_GRAM_COLUMNS = 2500, 500
_MOST_ROUNDS = 100


def working_set_steps(objective: OnRows, beta: Floats, tolerance: float) -> Iterator[Steps]:
    """A point's gap is how far the next step moves it, if that step had every column it wanted."""
    standardization = objective.standardization
    moved, stepped = math.inf, False
    while True:
        chosen, complete = _working_set(objective, beta)
        after = np.zeros(len(beta))
        after[chosen] = _solved(objective, chosen, beta)
        last, moved = moved, float(standardization.gap(after - beta)) if complete else math.inf
        gap, excess = moved, objective.duality_gap(beta) or 0.0
        if excess > 1e-10 * standardization.y_variance:
            gap = max(gap, math.sqrt(2 * excess) / standardization.y_unit)
        finished = moved <= tolerance or last / 2 < moved < 1e-6
        if stepped or finished:
            yield Steps.one("working_set", beta, objective.cost(beta), gap)
        if finished:
            return
        beta, stepped = after, True


def _working_set(objective: OnRows, beta: Floats) -> tuple[Array, bool]:
    """The constant's entry and the others, and whether they hold all that break optimality."""
    penalty, gradient = objective.penalty, objective.gradient(beta)
    excess = (-gradient if penalty.positive else np.abs(gradient)) - penalty.lasso
    excess[~objective.standardization.nonconstant] = -np.inf
    excess[beta != 0] = excess[0] = np.inf
    n_used, n_wanted = int(np.count_nonzero(beta)), int(np.count_nonzero(excess > 0))
    size = min(n_used + max(_LEAST_ENTERING, n_used), n_wanted + n_wanted // 10 + 10, len(beta))
    chosen = np.sort(np.argpartition(-excess, size - 1)[:size])
    return chosen, bool(n_wanted <= size)


def _solved(objective: OnRows, chosen: Array, beta: Floats) -> Floats:
    """The optimum over the chosen entries."""
    rows, penalty = objective.rows.narrowed(chosen[1:] - 1), objective.penalty.narrowed(chosen)
    standardization = Standardization.of(rows.moments, objective.standardization.intercept)
    gradient, beta = objective.gradient(beta)[chosen], beta[chosen]
    if len(chosen) > (_MOST_SPARSE_GRAM_COLUMNS if rows.sparse else _MOST_GRAM_COLUMNS):
        if rows.sparse and rows.in_memory:
            rows = replace(rows, blocks=rows.blocks.kept())
        return _by_products(OnRows(standardization, penalty, rows), beta)
    hessian = standardization.normal_equations(rows.full_moments())[0]
    hessian.flat[:: len(chosen) + 1] += penalty.ridge
    # The gradient comes from the rows, so each round corrects the rounding of the last.
    gram = Gram(hessian, hessian @ beta - gradient)
    for steps in lasso_steps(gram, penalty, standardization.nonconstant, beta):
        beta = steps.beta[-1]
    return beta


def _by_products(objective: OnRows, beta: Floats) -> Floats:
    """Proximal steps to find the signs, and conjugate ones on them, in turn."""
    penalty, free = objective.penalty, objective.standardization.nonconstant
    unit = free / np.sqrt(1 + penalty.ridge)
    steepest = spectrum(lambda each: objective.curvature(each * unit) * unit, free, 8).steepest
    rates = repeat(unit * unit / (1.1 * steepest))
    for _ in range(_MOST_ROUNDS):
        *_, beta = until_steady(proximal_steps(objective, penalty, rates, None, beta), 3, 200)
        slope = penalty.steepest(beta, objective.gradient(beta)) * free
        if np.abs(slope[1:]).max() <= 16 * EPSILON * steepest * np.linalg.norm(beta[1:]):
            break
        signs = np.sign(beta)
        face, step = unit * (signs != 0), np.zeros(len(beta))
        face[0], signs[0] = unit[0], 0.0
        cycle = conjugate_cycle(
            lambda each, face=face: objective.curvature(each * face) * face,  # type: ignore[misc]
            step,
            slope * face,
            flattest=1e-12,
        )
        for step, _ in islice(cycle, 200):
            if ((beta + step * face) * signs).min() < 0:
                break
        beta = within_signs(objective.curvature, slope, signs, beta, step * face)
    return beta
