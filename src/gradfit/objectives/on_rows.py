"""The cost held as rows, for data too wide for moments: a step takes one fused pass."""

import math
from dataclasses import replace

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.moments.rows import Rows
from gradfit.objectives import active_set
from gradfit.objectives.objective import Penalty, Point
from gradfit.objectives.standardization import Standardization

_MOST_WORKING_COLUMNS = 1000


class OnRows:
    """With no direct solution to compare with, the gap is estimated as the descent goes.

    The error is H⁻¹ times the gradient. Each stretch of the path shows how far the parameters move
    for a change in the gradient, and the largest such ratio stands in for H⁻¹.
    """

    def __init__(
        self,
        standardization: Standardization,
        penalty: Penalty,
        rows: Rows,
        tolerance: float,
        reference: Point | None = None,
    ) -> None:
        """`reference` is an optimum found beforehand, to measure the gap from."""
        self.standardization, self.penalty = standardization, penalty
        self._rows, self._tolerance, self._reference = rows, tolerance, reference
        self._balance = np.sqrt(1 + penalty.ridge)  # The root of the Hessian's diagonal.
        self._mark: tuple[Floats, Floats, float] | None = None
        self._softest = self._stiffest = 1.0
        # Sparse columns are centred after they are multiplied, which magnifies their rounding.
        self._off_centre = float(
            (np.abs(standardization.origin) / standardization.scale)[
                standardization.nonconstant
            ].max(initial=0)
        )
        self._off_centre *= rows.sparse

    def evaluate(self, beta: Floats) -> Point:
        standardization = self.standardization
        # The mean prediction's error stands apart, and would only add rounding to the pass.
        levelled = beta.copy()
        levelled[0] = standardization.y_mean * standardization.intercept
        mean_square, pulls = self._rows.gradient(
            standardization.origin[1:], standardization.centred(levelled)
        )
        gradient = standardization.gradient(pulls) + self.penalty.ridge * beta
        gradient[0] = beta[0] - levelled[0]
        cost = (mean_square + float(gradient[0]) ** 2) / 2 + self.penalty.total(beta)
        return self._point(beta, cost, gradient)

    def curvature(self, direction: Floats) -> Floats:
        standardization = self.standardization
        pulls = self._rows.gradient(
            standardization.origin[1:], standardization.centred(direction), target=False
        )[1]
        curvature = standardization.gradient(pulls) + self.penalty.ridge * direction
        curvature[0] = direction[0]
        return curvature

    def advance(self, point: Point, step: Floats, curvature: Floats) -> Point:
        beta = point.beta + step
        cost = point.cost + float((point.gradient + curvature / 2) @ step)
        cost += self.penalty.l1_term(beta) - self.penalty.l1_term(point.beta)
        moved = self._point(beta, cost, point.gradient + curvature)
        # Updates gather rounding error, so the rows have the last word on a claim to be there.
        doubtful = moved.gap <= self._tolerance or moved.settled or cost < 1e-6 * point.cost
        return self.evaluate(beta) if doubtful else moved._replace(cost=max(cost, 0.0))

    def on_working_set(self, point: Point) -> Point | None:
        """The exact optimum over the columns in use and those that most want to be, by moments.

        None if there are too many for that, or if it gains nothing.
        """
        standardization, penalty, beta = self.standardization, self.penalty, point.beta
        n_used = min(int(np.count_nonzero(beta)), self._rows.moments.n_rows)
        if n_used > _MOST_WORKING_COLUMNS:
            return None
        wanted = np.abs(penalty.steepest(beta, point.gradient))
        in_use, entering = np.argsort(-np.abs(beta)), np.argsort(-wanted)
        chosen = np.union1d(in_use[: n_used + 1], entering[: max(n_used, 50)])
        chosen = np.union1d(chosen[standardization.nonconstant[chosen]], [0])
        moments = self._rows.narrowed(chosen[1:] - 1).full_moments()
        part = Standardization.of(moments, standardization.intercept)
        hessian, pull = part.normal_equations(moments)
        hessian += np.diag(penalty.ridge[chosen])
        penalty = replace(penalty, lasso=penalty.lasso[chosen], ridge=penalty.ridge[chosen])
        moved = np.zeros(len(beta))
        moved[chosen] = active_set.minimise(hessian, pull, penalty, part.nonconstant, beta[chosen])
        found = self.evaluate(moved)
        return found if found.cost < point.cost or (found.settled and not point.settled) else None

    def _point(self, beta: Floats, cost: float, gradient: Floats) -> Point:
        standardization = self.standardization
        if self._reference is not None:
            gap = standardization.gap(beta - self._reference.beta)
            return Point(beta, cost, gradient, gap, gap <= self._reference.gap)
        steepest = self.penalty.steepest(beta, gradient) / self._balance
        place, slope = (beta * self._balance)[1:], float(np.linalg.norm(steepest[1:]))
        self._observe(place, steepest[1:], slope)
        gap = max(slope / self._softest, abs(steepest[0])) / standardization.y_unit
        size = float(np.linalg.norm(place)) + standardization.y_unit
        rounding = EPSILON * (4 * self._stiffest + self._off_centre) * size
        settled = slope <= rounding and abs(steepest[0]) <= 4 * EPSILON * abs(
            standardization.y_mean
        )
        return Point(beta, cost, gradient, gap, settled)

    def _observe(self, place: Floats, steepest: Floats, slope: float) -> None:
        if self._mark is not None:
            moved = float(np.linalg.norm(place - self._mark[0]))
            change = float(np.linalg.norm(steepest - self._mark[1]))
            if moved and change > self._mark[2] / 2 and math.isfinite(change):
                self._softest = min(self._softest, change / moved)
                if self.penalty.smooth:
                    self._stiffest = max(self._stiffest, change / moved)
        if self._mark is None or slope < self._mark[2] / 10:
            self._mark = (place, steepest, slope)
