"""Proximal steps at a growing rate, until the optimality conditions hold for every row and term.

A step's rate is step_size·unit, and its damping unit/step_size, where the unit is a size of the
target. The step size grows to a limit. From there on the unit changes instead, as whichever lags
behind needs.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import EPSILON, Floats
from gradfit.losses.regression import Point, Regression, Solution
from gradfit.losses.standard_matrix import StandardMatrix
from gradfit.losses.whole_cost import WholeCost
from gradfit.losses.wide.duality import dual_value
from gradfit.losses.wide.proximal_step import Iterate, ProximalStep
from gradfit.losses.wide.working_terms import WorkingTerms
from gradfit.messages import Message
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.history import MOST_TABULATED_TERMS

_MOST_STEPS, _MOST_NEWTON_STEPS = 300, 5000
# The condition of Newton's equations is the square of the step size.
_WARM_STEP_SIZE, _LARGEST_STEP_SIZE = 10.0, 2e4


class WideDescent:
    """It can solve at one penalty after another, each time from the last solution."""

    def __init__(self, regression: Regression) -> None:
        self._regression, self._matrix = regression, StandardMatrix(regression)
        self._moving = regression.standardization.nonconstant
        # The steps are taken about the median, since a far level would cost them digits.
        self._level = np.zeros(len(self._moving))
        self._level[0] = np.median(self._matrix.y) * regression.standardization.intercept
        self._y = self._matrix.y - self._level[0]
        sizes = np.abs(self._y[self._y != 0])
        self._unit = float(np.quantile(sizes, 0.5, method="lower")) if len(sizes) else 1.0
        self._here = Iterate(0 * self._level, 0 * self._y, 0 * self._y, 0 * self._level)
        self._set: WorkingTerms | None = None

    def solve(self, start: Floats, tolerance: float) -> Solution:
        """With each step that lowered the cost, and with all the digits that rounding allows."""
        cost, penalty = WholeCost(self._regression, self._matrix), self._regression.penalty
        points = [cost.point("start", start)]
        if start[1:].any() and points[0].cost < cost.point("start", self._level).cost:
            beta = start - self._level
            self._here = self._here._replace(beta=beta, fitted=self._matrix.times(beta))

        def record() -> None:
            # The multipliers' gradient spares a pass, where no table will show the true one.
            point = self._point(cost, own_gradient=len(start) <= MOST_TABULATED_TERMS + 1)
            if point.cost < points[-1].cost:
                points.append(point)

        gap = self._descend(penalty, tolerance, record)
        least_cost = dual_value(self._regression, self._matrix, self._y, self._here.slopes)
        last = self._polished(cost) if gap < math.inf else points[-1]
        stalled = math.isinf(gap) or not _is_lowest(self._regression, last, points[-1], least_cost)
        if not stalled:
            points = [points[0], *(each for each in points[1:] if each.cost > last.cost), last]
        else:  # The last step and the duality gap are then all that is known of the gap.
            standardization, last = self._regression.standardization, points[-1]
            step = standardization.gap(last.beta - points[-2:][0].beta)
            gap = max(step, (last.cost - (least_cost or 0.0)) / standardization.y_unit, 1e-7)
        stiffness = cost.stiffness(last, cost.residuals(last.beta))
        return Solution(points, gap, stiffness, least_cost=least_cost, stalled=stalled)

    def solve_next(self, penalty: Penalty, tolerance: float) -> Solution:
        """Its only point is the last."""
        cost = WholeCost(replace(self._regression, penalty=penalty), self._matrix)
        gap = self._descend(penalty, tolerance, lambda: None)
        point = self._point(cost)
        stiffness = cost.stiffness(point, self._residuals())
        return Solution([point], gap, stiffness, stalled=math.isinf(gap))

    @property
    def _size(self) -> float:
        """That of the fit, which sets what rounding leaves of it."""
        return max(self._unit, float(np.abs(self._here.beta).max()))

    def _descend(self, penalty: Penalty, tolerance: float, record: Callable[[], None]) -> float:
        """The gap: the last step's length, or by how much q misses Zβ. Infinite if it gave up."""
        step_size = _WARM_STEP_SIZE if self._set else 1.0
        unit, n_newton_steps = self._unit, 0
        weights = (penalty.lasso + penalty.ridge * unit)[self._moving]
        weakest = weights[weights > 0].min() if weights.any() else EPSILON
        self._renew(penalty)
        for number in range(_MOST_STEPS):
            progress.report(Message("Descending"), number, None)
            before, size = self._here, self._size
            moved, apart, rounding, n_steps = self._step(penalty, unit, step_size)
            if not apart < 1000 * size:  # Newton's equations had lost all their digits.
                self._here = before
                break
            record()
            is_complete, is_still = not self._renew(penalty), moved <= 1000 * rounding
            # Under a weak penalty a short step proves nothing, until one was only rounding error.
            weakest = math.inf if is_still and step_size == _LARGEST_STEP_SIZE else weakest
            gap = max(moved / min(1, weakest * step_size * unit / self._unit), apart)
            if is_complete and gap <= tolerance * self._size:
                return gap / self._regression.standardization.y_unit
            if (n_newton_steps := n_newton_steps + n_steps) > _MOST_NEWTON_STEPS:
                break
            # The fewer Newton steps this one took, the longer the next can be.
            growth = (1 + 2 / min(n_steps, 10)) ** (1 + is_complete)
            if step_size < _LARGEST_STEP_SIZE:
                step_size = min(step_size * growth, _LARGEST_STEP_SIZE)
            elif is_still or moved <= apart:  # A smaller unit lets the slopes move further.
                unit /= growth
            elif rounding < 1e-7 * self._size:
                unit *= growth
        return math.inf

    def _polished(self, cost: WholeCost) -> Point:
        """A short step with hardly any damping puts the fit exactly through the rows it meets."""
        size = self._size
        self._step(self._regression.penalty, size / _LARGEST_STEP_SIZE, _LARGEST_STEP_SIZE)
        self._here.beta[np.abs(self._here.beta) <= 100 * EPSILON * size] = 0.0
        return self._point(cost)

    def _renew(self, penalty: Penalty) -> bool:
        """Choose the working set again, if a term outside it should come in."""
        excess = penalty.excess(self._here.beta, -self._here.downhill, self._moving)
        if self._set and self._set.is_complete(excess):
            return False
        self._set = WorkingTerms.of(self._matrix, excess)
        return True

    def _step(
        self, penalty: Penalty, unit: float, step_size: float
    ) -> tuple[float, float, float, int]:
        """How far it moved, how far q is from Zβ, their rounding, and its Newton steps."""
        assert self._set
        here, matrix, loss, at = self._here, self._matrix, self._regression.loss, self._set.entries
        rate, damping = np.array([step_size, 0.5 / step_size]) * unit / max(loss.steepest)
        size = rate * np.abs(here.slopes).max() + self._unit + np.abs(here.beta).sum()
        start = here._replace(beta=here.beta[at], downhill=here.downhill[at])
        terms = self._set.system, penalty.narrowed(at), self._moving[at]
        step = ProximalStep(loss, self._y, matrix.shares, *terms, start, rate, damping)
        found, apart, n_steps = step.solve(rounding := 4 * EPSILON * float(size))
        beta = np.zeros(len(here.beta))
        beta[at] = found.beta
        # A set that has every term is quicker to read than X.
        whole = matrix if len(at) < len(beta) else self._set.system.matrix
        downhill = whole.sums(matrix.shares * found.slopes) * self._moving
        self._here = found._replace(beta=beta, downhill=downhill)
        moved = max(np.abs(beta - here.beta).max(), np.abs(found.fitted - here.fitted).max())
        return float(moved), apart, rounding, n_steps

    def _residuals(self) -> Floats:
        assert self._set
        fitted = self._set.system.matrix.times(self._here.beta[self._set.entries])
        return np.asarray(self._y - fitted)

    def _point(self, cost: WholeCost, own_gradient: bool = False) -> Point:
        beta, downhill = self._here.beta + self._level, self._here.downhill
        return cost.point(
            "multipliers", beta, self._residuals(), None if own_gradient else downhill
        )


def _is_lowest(
    regression: Regression, last: Point, before: Point, least_cost: float | None
) -> bool:
    """Among nearly redundant columns, steps can die away far from the optimum. This shows it."""
    slack = 1e-6 * last.cost + 100 * regression.rounding(last.beta)
    return last.cost - slack <= (before.cost if least_cost is None else least_cost)
