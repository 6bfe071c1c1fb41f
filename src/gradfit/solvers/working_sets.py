"""The lasso on wide data: solve on a few columns, and read them all only to test optimality.

The working set holds the columns in use, and those whose gradient is nearest to bringing them in.
It grows as in Massias, Gramfort and Salmon's Celer (2018).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, repeat

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.moments.moments import FullMoments
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.active_set import within_signs
from gradfit.solvers.auto import lasso_steps
from gradfit.solvers.conjugate import conjugate_cycle
from gradfit.solvers.proximal import proximal_steps, until_steady
from gradfit.solvers.rates import spectrum
from gradfit.solvers.refinement import Face
from gradfit.solvers.steps import Steps

_LEAST_ENTERING = 100
_MOST_GRAM_COLUMNS, _MOST_SPARSE_GRAM_COLUMNS = 2500, 500
_MOST_ROUNDS = 1000


class WorkingSets:
    """Steps on one set of rows. The last set's products are kept, for a path's next penalty."""

    def __init__(self, refine: bool = True) -> None:
        """Without `refine`, meeting the optimality conditions is enough, as it is along a path."""
        self._refine, self._entries = refine, np.empty(0, np.intp)
        self._equations: NormalEquations | None = None

    def steps(self, objective: OnRows, beta: Floats, tolerance: float) -> Iterator[Steps]:
        """Each solves on the set, and reads all columns to see if another wants to come in."""
        standardization, error = objective.standardization, None
        while True:
            excess = _excess(objective, beta)
            n_used, n_wanted = int(np.count_nonzero(beta)), int(np.count_nonzero(excess > 0))
            has_all = np.count_nonzero(excess[self._entries] > 0) == n_wanted
            if has_all and error is not None and error < math.inf and self._refine:
                beta, error = self._refined(beta, error)
            if error is not None:
                gap = error if has_all else math.inf
                if (slack := objective.duality_gap(beta) or 0) > 1e-10 * standardization.y_variance:
                    gap = max(gap, math.sqrt(2 * slack) / standardization.y_unit)
                yield Steps.one("working_set", beta, objective.cost(beta), gap)
                if has_all and error < math.inf:
                    return
            room = n_used + max(_LEAST_ENTERING, n_used)
            if not has_all:
                self._choose(objective, excess, min(room, n_wanted + n_wanted // 3 + 30))
            # While many columns are still missing, a rough solution serves to find them.
            wanted = tolerance if n_wanted <= room else math.inf
            solved, error = self._solved(objective.penalty, beta[self._entries], wanted)
            beta = np.zeros(len(beta))
            beta[self._entries] = solved

    def _choose(self, objective: OnRows, excess: Floats, size: int) -> None:
        # Sorting is many times faster than a partition where most values are equal.
        entries = np.flatnonzero(excess >= np.sort(excess)[-min(size, len(excess))])
        self._entries = np.sort(entries[np.argsort(-excess[entries], kind="stable")[:size]])
        rows = objective.rows.narrowed(self._entries[1:] - 1)
        if len(self._entries) <= (_MOST_SPARSE_GRAM_COLUMNS if rows.sparse else _MOST_GRAM_COLUMNS):
            rows = replace(rows, moments=rows.full_moments())
        elif rows.sparse and rows.in_memory:
            rows = replace(rows, blocks=rows.blocks.kept())
        self._rows = rows
        # The first pass knows which columns are constant, whatever rows have a weight of zero.
        self._standardization = objective.standardization.narrowed(self._entries)

    def _solved(self, penalty: Penalty, beta: Floats, tolerance: float) -> tuple[Floats, float]:
        """The optimum over the set, and its gap. An infinite `tolerance` asks for a few steps."""
        penalty, standardization = penalty.narrowed(self._entries), self._standardization
        rows, rough = self._rows, math.isinf(tolerance)
        if not isinstance(rows.moments, FullMoments):
            self._equations = None
            return _by_products(OnRows(standardization, penalty, rows), beta, tolerance)
        self._equations = equations = NormalEquations(
            standardization, rows.moments, penalty, rows, tolerance, all_digits=False
        )
        all_steps = lasso_steps(equations.gram, penalty, standardization.nonconstant, beta)
        for steps in islice(all_steps, 1 if rough else None):
            beta = steps.beta[-1]
        return beta, tolerance

    def _refined(self, beta: Floats, error: float) -> tuple[Floats, float]:
        """With a true gap, and with steps on the rows if the moments are too coarse."""
        if self._equations is None:
            return beta, error
        face, own = Face.at(self._equations, beta[self._entries]), beta[self._entries]
        found, errors = face.by_moments(own)
        if not face.needs_rows(found, errors):
            return beta, found.error + float(self._standardization.gap(face.step(own)))
        *_, found = face.refined(own, found.mean_square)
        beta = np.zeros(len(beta))
        beta[self._entries] = found.beta
        return beta, found.error


def _excess(objective: OnRows, beta: Floats) -> Floats:
    """By how much each gradient passes its l1 weight; infinite for the entries in use."""
    penalty, gradient = objective.penalty, objective.gradient(beta)
    excess: Floats = (-gradient if penalty.positive else np.abs(gradient)) - penalty.lasso
    excess[~objective.standardization.nonconstant] = -np.inf
    excess[beta != 0] = excess[0] = np.inf
    return excess


def _by_products(objective: OnRows, beta: Floats, tolerance: float) -> tuple[Floats, float]:
    """Proximal steps to find the signs, and conjugate ones on them, in turn.

    The gap is the length of a conjugate run that ends by itself, with no column waiting to enter.
    """
    penalty, free = objective.penalty, objective.standardization.nonconstant
    unit = free / np.sqrt(1 + penalty.ridge)
    steepest = spectrum(partial(_on_face, objective, unit), free, 8).steepest
    rates = repeat(unit * unit / (1.1 * steepest))
    for _ in range(1 if math.isinf(tolerance) else _MOST_ROUNDS):
        *_, beta = until_steady(proximal_steps(objective, penalty, rates, None, beta), 3, 200)
        slope = penalty.steepest(beta, objective.gradient(beta)) * free
        signs = np.sign(beta)
        face, step = unit * (signs != 0), np.zeros(len(beta))
        face[0], signs[0] = unit[0], 0.0
        rounding = 16 * EPSILON * steepest * float(np.linalg.norm(beta[1:]))
        curvature = partial(_on_face, objective, face)
        cycle = conjugate_cycle(curvature, step, slope * face, 1e-8, flattest=1e-12)
        for step, left in islice(cycle, 500):
            if ((beta + step * face) * signs).min() < 0 or np.abs(left).max() < rounding / 100:
                break
        beta = within_signs(objective.curvature, slope, signs, beta, step * face)
        gap = float(objective.standardization.gap(step * face))
        if np.abs(slope[1:]).max() <= rounding or (gap <= tolerance and not slope[face == 0].any()):
            break
    return beta, math.inf if math.isinf(tolerance) else gap


def _on_face(objective: OnRows, unit: Floats, direction: Floats) -> Floats:
    return objective.curvature(direction * unit) * unit
