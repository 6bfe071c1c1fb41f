"""A loss as the named methods see it, and the judge of their steps."""

import math
from collections.abc import Callable

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.losses.regression import Point, Regression, Solution
from gradfit.losses.solving import gap_of
from gradfit.losses.standard_matrix import StandardMatrix
from gradfit.losses.whole_cost import WholeCost
from gradfit.solvers.steps import Steps
from gradfit.solvers.stochastic import RowSlope


class LossObjective:
    """The scale is the best at each point, so that the cost is a function of `beta` alone."""

    def __init__(
        self, regression: Regression, solution: Solution, squared: Callable[[Floats], Floats]
    ) -> None:
        """`squared` is the curvature of least squares without a penalty."""
        self._regression, self._solution, self._squared = regression, solution, squared
        self._cost = WholeCost(regression, StandardMatrix(regression))
        self._last: Point | None = None
        self.has_corner = not self._is_smooth(solution.points[-1])
        """Whether the slope jumps at the optimum, as Huber's does too if its scale is zero."""
        self.stiffness = self._stiffness_at(self.point(solution.beta), not self.has_corner)
        """The loss's greatest curvature near the optimum, or its mean over many corners."""

    def _is_smooth(self, point: Point) -> bool:
        vanished = self._regression.vanished(point.beta, point.residuals.scale)
        return bool(self._regression.loss.most_curvature) and not vanished

    def _stiffness_at(self, point: Point, is_smooth: bool) -> float:
        if is_smooth:
            return self._regression.loss.most_curvature / point.residuals.scale
        return self._cost.stiffness(point, self._cost.residuals(point.beta))

    def rate_factor(self, ridge: float, decays: bool, done: int) -> float:
        """For the step from the last point. `ridge` is the penalty's share of the curvature.

        The slope is bounded, so a rate that suits the optimum would crawl from far away. It follows
        the size of the residuals instead, as far as the ridge allows.
        """
        assert self._last
        is_smooth = self._is_smooth(self._last)
        ratio = self.stiffness / self._stiffness_at(self._last, is_smooth)
        factor = max(min(ratio, 1) if self.has_corner else 1, 1 / (1 / ratio + ridge))
        # A subgradient does not shrink near the optimum, so the rate must.
        decay = 1 / math.sqrt(1 + done) if decays else 1.0
        # Most residuals can vanish far from the optimum. The excess cost then keeps the rate up.
        excess = self._last.cost - self._solution.points[-1].cost
        least = min(8 * self.stiffness * excess / min(self._regression.loss.steepest), 1)
        return max(factor if is_smooth else factor * decay, least * decay)

    def point(self, beta: Floats) -> Point:
        """The last is kept, since a method asks for the gradient of the point just judged."""
        if self._last is None or not np.array_equal(self._last.beta, beta):
            self._last = self._cost.point("", beta)
        return self._last

    def gradient(self, beta: Floats) -> Floats:
        """At a corner, it is one of the subgradients."""
        return self.point(beta).gradient

    def curvature(self, direction: Floats) -> Floats:
        """That of a quadratic that is about as stiff, from which a rate can be chosen."""
        return (
            self.stiffness * self._squared(direction) + self._regression.penalty.ridge * direction
        )

    def row_slope(self, beta: Floats) -> RowSlope:
        """A piecewise linear loss has a scale of rounding error, which makes its slope jump."""
        loss = self._regression.loss
        return RowSlope(
            (loss.most_curvature or 1) / self.point(beta).residuals.scale, *loss.steepest
        )

    def judged(self, steps: Steps) -> Steps:
        """With the cost, the gap and the gradient of its one point."""
        regression, point = self._regression, self.point(steps.beta[0])
        steepest = regression.penalty.steepest(point.beta, point.gradient)
        # Where many fits have the least cost, this may be one that is far from the solution.
        is_level = self.has_corner and np.abs(steepest).max() <= 4 * EPSILON
        gap = 0.0 if is_level else gap_of(regression, self._solution, steps.beta)[0]
        found = Steps.one(steps.kind, point.beta, point.cost, gap, point.gradient)
        return found._replace(within=steps.within)
