"""The lasso on wide data: solve on a few columns, and read them all only to test optimality.

The working set holds the columns in use, and those whose gradient is nearest to bringing them in.
It grows as in Massias, Gramfort and Salmon's Celer (2018).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, repeat

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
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


class WorkingSets:
    """Steps on one set of rows. The last set's products are kept, for the next penalty of a path."""

    def __init__(self) -> None:
        self._entries, self._hessian = np.empty(0, np.intp), np.empty((0, 0))

    def steps(self, objective: OnRows, beta: Floats, tolerance: float) -> Iterator[Steps]:
        """A point's gap is how far the next step moves it, if that had every column it wanted."""
        standardization = objective.standardization
        moved, stepped = math.inf, False
        while True:
            excess = _excess(objective, beta)
            n_used, n_wanted = int(np.count_nonzero(beta)), int(np.count_nonzero(excess > 0))
            room = n_used + max(_LEAST_ENTERING, n_used)
            if np.count_nonzero(excess[self._entries] > 0) < n_wanted:
                self._choose(objective, excess, min(room, n_wanted + n_wanted // 3 + 30))
            complete, after = n_wanted <= room, np.zeros(len(beta))
            after[self._entries] = self._solved(objective, beta, complete)
            last, moved = moved, float(standardization.gap(after - beta)) if complete else math.inf
            gap, duality_gap = moved, objective.duality_gap(beta) or 0.0
            if duality_gap > 1e-10 * standardization.y_variance:
                gap = max(gap, math.sqrt(2 * duality_gap) / standardization.y_unit)
            finished = moved <= tolerance or last / 2 < moved < 1e-6
            if stepped or finished:
                yield Steps.one("working_set", beta, objective.cost(beta), gap)
            if finished:
                return
            beta, stepped = after, True

    def _choose(self, objective: OnRows, excess: Floats, size: int) -> None:
        size = min(size, len(excess))
        # Sorting is many times faster than a partition where most values are equal.
        entries = np.flatnonzero(excess >= np.sort(excess)[-size])
        self._entries = np.sort(entries[np.argsort(-excess[entries], kind="stable")[:size]])
        rows = objective.rows.narrowed(self._entries[1:] - 1)
        self._standardization = Standardization.of(
            rows.moments, objective.standardization.intercept
        )
        self._hessian = np.empty((0, 0))
        if size <= (_MOST_SPARSE_GRAM_COLUMNS if rows.sparse else _MOST_GRAM_COLUMNS):
            self._hessian = self._standardization.normal_equations(rows.full_moments())[0]
        elif rows.sparse and rows.in_memory:
            rows = replace(rows, blocks=rows.blocks.kept())
        self._rows = rows

    def _solved(self, objective: OnRows, beta: Floats, exactly: bool) -> Floats:
        """The optimum over the set. While columns are still missing, a rough one serves."""
        penalty, free = objective.penalty.narrowed(self._entries), self._standardization.nonconstant
        gradient, beta = objective.gradient(beta)[self._entries], beta[self._entries]
        if not self._hessian.size:
            narrow = OnRows(self._standardization, penalty, self._rows)
            return _by_products(narrow, beta, _MOST_ROUNDS if exactly else 1)
        hessian = self._hessian + np.diag(penalty.ridge) if penalty.ridge.any() else self._hessian
        # The gradient comes from the rows, so each round corrects the rounding of the last.
        gram = Gram(hessian, hessian @ beta - gradient)
        for steps in islice(lasso_steps(gram, penalty, free, beta), None if exactly else 1):
            beta = steps.beta[-1]
        return beta


def _excess(objective: OnRows, beta: Floats) -> Floats:
    """By how much each gradient passes its l1 weight; infinite for the entries in use."""
    penalty, gradient = objective.penalty, objective.gradient(beta)
    excess: Floats = (-gradient if penalty.positive else np.abs(gradient)) - penalty.lasso
    excess[~objective.standardization.nonconstant] = -np.inf
    excess[beta != 0] = excess[0] = np.inf
    return excess


def _by_products(objective: OnRows, beta: Floats, most_rounds: int) -> Floats:
    """Proximal steps to find the signs, and conjugate ones on them, in turn."""
    penalty, free = objective.penalty, objective.standardization.nonconstant
    unit = free / np.sqrt(1 + penalty.ridge)
    steepest = spectrum(lambda each: objective.curvature(each * unit) * unit, free, 8).steepest
    rates = repeat(unit * unit / (1.1 * steepest))
    for _ in range(most_rounds):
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
