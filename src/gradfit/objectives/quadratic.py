"""The cost held as moments: a step takes O(p²), however many rows there are."""

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.objectives.objective import Penalty, Point
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization


class Quadratic:
    """The cost and gradient of the loop over rows, written about the lowest point.

    Written about zero, the same quadratic would cancel to noise just where a descent ends.
    """

    def __init__(
        self, standardization: Standardization, penalty: Penalty, optimum: Optimum
    ) -> None:
        self.standardization, self.penalty, self.optimum = standardization, penalty, optimum
        beta = optimum.beta
        self._lowest = (optimum.mean_square + float((penalty.ridge * beta) @ beta)) / 2
        self._rounding = 8 * EPSILON * standardization.gap(beta)
        self._root, self._null = optimum.factor.root, optimum.factor.null

    def evaluate(self, beta: Floats) -> Point:
        error = beta - self.optimum.beta
        image = self._root @ error
        cost, gradient = self._lowest + float(image @ image) / 2, image @ self._root
        if (slope := self.optimum.slope) is not None:
            cost += float(slope @ error) + self.penalty.l1_term(beta)
            gradient += slope
        if self._null.size:  # Redundant columns make a whole plane of optima.
            error -= self._null @ (error @ self._null)
            if slope is not None:  # The plane ends where a sign changes.
                error = np.where(beta * slope * self.penalty.lasso > 0, np.abs(beta), error)
        gap = self.standardization.gap(error)
        return Point(beta, cost, gradient, gap, gap <= self._rounding)

    def curvature(self, direction: Floats) -> Floats:
        return (self._root @ direction) @ self._root

    def advance(self, point: Point, step: Floats, curvature: Floats) -> Point:
        return self.evaluate(point.beta + step)

    def preconditioned_gradient(self, point: Point) -> Floats:
        """H⁺ times the gradient, one factor at a time, so that the condition is never squared."""
        image = self._root @ (point.beta - self.optimum.beta)
        return self.optimum.factor.whitener @ image
