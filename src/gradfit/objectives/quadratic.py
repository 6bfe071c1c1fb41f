"""The cost and the gap of any point, measured from the direct solution.

Written about zero, the same quadratic would cancel to noise just where a descent ends. Methods
never see it: it judges their steps, and takes no part in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.cached import cached_property
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.optimum import Optimum


@dataclass(frozen=True)
class Quadratic:
    equations: NormalEquations
    optimum: Optimum

    def measure(self, betas: Floats) -> tuple[Floats, Floats]:
        """The cost and the gap of each row."""
        equations, optimum = self.equations, self.optimum
        penalty, null = equations.penalty, optimum.factor.null
        errors = betas - optimum.beta
        costs = (self._lowest + np.abs(np.vecdot(errors, equations.curvature(errors)))) / 2
        if optimum.gradient is not None:
            costs += errors @ optimum.gradient + np.abs(betas) @ penalty.lasso
        for at in self._far(betas):
            costs[at] = self.mean_square(betas[at]) / 2 + penalty.total(betas[at])
        if null.size:  # Redundant columns make a whole plane of optima.
            errors -= errors @ null @ null.T
            if optimum.gradient is not None:  # The plane ends where a sign changes.
                beyond = betas * optimum.gradient * penalty.lasso > 0
                errors = np.where(beyond, np.abs(betas), errors)
        return costs, equations.standardization.gap(errors)

    def at_optimum(self, beta: Floats) -> tuple[float, Floats]:
        """The cost and its smooth part's gradient, at any of the optima."""
        optimum = self.optimum
        cost = optimum.mean_square / 2 + self.equations.penalty.total(optimum.beta)
        return cost, 0 * beta if optimum.gradient is None else optimum.gradient

    @cached_property
    def rounding(self) -> float:
        """The gap that float64 cannot close."""
        return float(8 * EPSILON * self.equations.standardization.gap(self.optimum.beta))

    def mean_square(self, beta: Floats) -> float:
        """Of the residuals. Subtracting the penalty from the cost would cancel."""
        optimum, ridge = self.optimum, self.equations.penalty.ridge
        if len(self._far(beta[None])):
            gram, standardization = self.equations.gram, self.equations.standardization
            slope = gram.gradient(beta) - gram.linear - ridge * beta
            level = beta[0] - gram.linear[0]
            return standardization.y_variance + float(slope[1:] @ beta[1:] + level * level)
        error = beta - optimum.beta
        slope = self.equations.curvature(error) - ridge * (beta + optimum.beta)
        if optimum.gradient is not None:
            slope += 2 * optimum.gradient
        return max(optimum.mean_square + float(slope.dot(error)), 0.0)

    @cached_property
    def _lowest(self) -> float:
        """Twice the smooth cost."""
        beta = self.optimum.beta
        return self.optimum.mean_square + float((self.equations.penalty.ridge * beta).dot(beta))

    @cached_property
    def _size(self) -> float:
        return self.equations.standardization.size(self.optimum.beta)

    def _far(self, betas: Floats) -> Sequence[int]:
        """Which are so much nearer zero than a vast optimum that it is the coarser origin."""
        standardization = self.equations.standardization
        if (size := self._size) < 1e6 * standardization.y_unit:
            return ()
        return np.flatnonzero(
            np.vecdot(betas[:, 1:], betas[:, 1:]) < size * standardization.y_unit / 100
        ).tolist()

    def nearest(self, beta: Floats) -> Floats:
        """Of the optima that redundant columns allow, the nearest to `beta`."""
        best, null = self.optimum.beta, self.optimum.factor.null
        if not null.size:
            return best
        along = null @ ((beta - best) @ null)
        return best if self.equations.standardization.gap(along) <= 1e-12 else best + along
