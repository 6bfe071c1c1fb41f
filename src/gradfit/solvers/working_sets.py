"""The lasso on wide data: solve on a few columns, and read them all only to test optimality.

The working set holds the columns in use, and those whose gradient is nearest to bringing them in.
It grows as in Massias, Gramfort and Salmon's Celer (2018).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, repeat

import numpy as np

from gradfit.backends.arrays import EPSILON, Array, Floats
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.active_set import minimise, within_signs
from gradfit.solvers.auto import lasso_steps
from gradfit.solvers.conjugate import conjugate_cycle
from gradfit.solvers.lawson_hanson import steps_on_root
from gradfit.solvers.paths import continued
from gradfit.solvers.proximal import proximal_steps, until_steady
from gradfit.solvers.rates import spectrum
from gradfit.solvers.refinement import Face
from gradfit.solvers.steps import Steps

_LEAST_ENTERING = 100
_MOST_GRAM_COLUMNS, _MOST_SPARSE_GRAM_COLUMNS = 2500, 500
_MOST_KEPT_CELLS = 1 << 23
_MOST_ROUNDS = 1000


def lasso_path_on_rows(objective: OnRows, penalties: Sequence[Penalty], tolerance: float) -> Floats:
    """A row of `beta` for each. One working set is carried along the path."""
    betas, working_set = np.zeros((len(penalties), len(penalties[0].lasso))), WorkingSet()
    for at, penalty in enumerate(penalties):
        objective, guess = replace(objective, penalty=penalty), continued(betas, penalties, at)
        start = betas[at - 1]
        if penalty.lasso.max() > penalties[at - 1].lasso.max():
            # With two weights to choose, each l2 starts again from the l1 at which all are zero.
            start, working_set = 0 * start, WorkingSet()
        steps = working_set.steps(objective, start, tolerance, guess, refine=False)
        *_, last = islice(steps, _MOST_ROUNDS)
        betas[at] = last.beta[-1]
    return betas


class WorkingSet:
    """Some columns of one set of rows, with their products if they are few enough."""

    def __init__(self) -> None:
        self._entries = np.empty(0, np.intp)
        self._equations: NormalEquations | None = None

    def steps(
        self,
        objective: OnRows,
        beta: Floats,
        tolerance: float,
        guess: Floats | None = None,
        refine: bool = True,
    ) -> Iterator[Steps]:
        """Each solves on the set, and reads all columns to see if another wants to come in.

        The gradient at `beta` chooses the first set, and the first solve starts from any `guess`.
        Without `refine`, meeting the optimality conditions is enough.
        """
        standardization, error = objective.standardization, None
        while True:
            gradient = objective.gradient(beta)
            excess = objective.penalty.excess(beta, gradient, standardization.nonconstant)
            n_used, n_wanted = int(np.count_nonzero(beta)), int(np.count_nonzero(excess > 0))
            has_all = np.count_nonzero(excess[self._entries] > 0) == n_wanted
            if has_all and error is not None and error < math.inf and refine:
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
                self._choose(objective, excess, min(room, n_wanted + n_wanted // 6 + 30))
            # While many columns are still missing, a rough solution serves to find them.
            wanted = tolerance if n_wanted <= room else math.inf
            start = (beta if guess is None else guess)[self._entries]
            solved, error = self._solved(objective.penalty, start, wanted, guess is not None)
            beta, guess = np.zeros(len(beta)), None
            beta[self._entries] = solved

    def _choose(self, objective: OnRows, excess: Floats, size: int) -> None:
        """Columns that stay come first, so that their products and their factor still serve."""
        # Sorting is many times faster than a partition where most values are equal.
        best = np.flatnonzero(excess >= np.sort(excess)[-min(size, len(excess))])
        is_chosen = np.zeros(len(excess), bool)
        is_chosen[best[np.argsort(-excess[best], kind="stable")[:size]]] = True
        if self._equations:
            is_chosen[self._entries[self._equations.squared.factor.entries]] = True
        stays = np.flatnonzero(is_chosen[self._entries])
        is_chosen[self._entries] = False
        self._entries = np.concatenate([self._entries[stays], np.flatnonzero(is_chosen)])
        self._rows = rows = objective.rows.narrowed(self._entries[1:] - 1)
        # The first pass knows which columns are constant, whatever rows have a weight of zero.
        self._standardization = objective.standardization.narrowed(self._entries)
        # An elastic net can use so many more columns than rows that a pass is the cheaper product.
        most = min(_MOST_GRAM_COLUMNS, 500 + 3 * rows.moments.n_rows)
        if len(self._entries) <= (_MOST_SPARSE_GRAM_COLUMNS if rows.sparse else most):
            self._equations = self._multiplied(objective.penalty.narrowed(self._entries), stays)
            return
        self._equations = None
        if rows.in_memory and (rows.sparse or rows.n_cells <= _MOST_KEPT_CELLS):
            self._rows = replace(rows, blocks=rows.blocks.kept())

    def _multiplied(self, penalty: Penalty, stays: Array) -> NormalEquations:
        """`stays` holds the first entries' places in the last set."""
        rows, before = self._rows, self._equations
        if before and not rows.sparse:
            moments = rows.extended(before.moments.of_columns(stays))
        else:
            moments = rows.full_moments()
        rows = replace(rows, moments=moments)
        equations = NormalEquations(self._standardization, moments, penalty, rows, all_digits=False)
        if before and np.array_equal(before.penalty.ridge[stays], penalty.ridge[: len(stays)]):
            equations.squared.factor.take_over(before.squared.factor, stays)
        return equations

    def _solved(
        self, penalty: Penalty, beta: Floats, tolerance: float, is_near: bool
    ) -> tuple[Floats, float]:
        """The optimum over the set, and its gap. An infinite `tolerance` asks for a few steps."""
        penalty, free = penalty.narrowed(self._entries), self._standardization.nonconstant
        if not self._equations:
            return _by_products(OnRows(self._standardization, penalty, self._rows), beta, tolerance)
        self._equations = self._equations.with_penalty(penalty, tolerance)
        gram, is_rough = self._equations.gram, math.isinf(tolerance)
        if is_near and not is_rough:
            return minimise(gram, penalty, free, beta), tolerance
        for steps in islice(lasso_steps(gram, penalty, free, beta), 1 if is_rough else None):
            beta = steps.beta[-1]
        return beta, tolerance

    def _refined(self, beta: Floats, error: float) -> tuple[Floats, float]:
        """With a true gap, and with steps on the rows if the moments are too coarse."""
        if self._equations is None:
            return beta, error
        moves = steps_on_root(self._equations, beta[self._entries])
        own = moves[-1] if moves else beta[self._entries]
        face = Face.at(self._equations, own)
        found, errors = face.by_moments(own)
        if not (moves or face.needs_rows(found, errors)):
            return beta, found.error + float(self._standardization.gap(face.step(own)))
        *_, found = face.refined(own, found.mean_square)
        beta = np.zeros(len(beta))
        beta[self._entries] = found.beta
        return beta, found.error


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
