"""The cost at any point, from all residuals at once and at the scale that suits them best."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.interface import ResidualSummary
from gradfit.losses.piecewise.target_quantile import constant_loss
from gradfit.losses.regression import Point, Regression
from gradfit.losses.standard_matrix import StandardMatrix


@dataclass(frozen=True)
class WholeCost:
    regression: Regression
    matrix: StandardMatrix

    def residuals(self, beta: Floats) -> Floats:
        """The target and the level, which may be large, cancel first."""
        found: Floats = self.matrix.y - beta[0]
        return found - self.matrix.times(np.concatenate([[0.0], beta[1:]]))

    def point(
        self,
        kind: str,
        beta: Floats,
        residuals: Floats | None = None,
        downhill: Floats | None = None,
    ) -> Point:
        """`downhill` is minus the loss's gradient. It and the residuals, if given, spare a pass."""
        regression, shares = self.regression, self.matrix.shares
        loss, penalty, rounding = regression.loss, regression.penalty, regression.rounding(beta)
        residuals = self.residuals(beta) if residuals is None else residuals
        scale = max(loss.best_scale(residuals, shares), rounding)
        u = residuals / scale
        found = ResidualSummary(
            scale * float(shares @ loss.value(u)),
            scale,
            len(u),
            int(np.count_nonzero(loss.curvature(u) == 0)),
            float(shares @ (residuals < -4 * rounding)),
            partial(constant_loss, regression) if loss.piecewise_linear else None,
        )
        downhill = self.matrix.sums(shares * loss.slope(u)) if downhill is None else downhill
        cost = found.mean_loss + penalty.total(beta)
        return Point(kind, beta, cost, penalty.ridge * beta - downhill, found)

    def stiffness(self, point: Point, residuals: Floats) -> float:
        """Roughly the loss's curvature, as a multiple of the squared loss's.

        At a corner, that is the change in the slope, times the density of the residuals.
        """
        loss, scale, sizes = self.regression.loss, point.residuals.scale, np.abs(residuals)
        # A path's fits are good to about eight digits, and less than that counts as zero.
        least = 1e6 * self.regression.rounding(point.beta)
        if scale > least:
            return float(self.matrix.shares @ loss.curvature(residuals / scale)) / scale
        sizes = sizes[sizes > least]
        spread = np.median(sizes) if len(sizes) else self.regression.standardization.y_unit
        return sum(loss.steepest) / (4 * float(spread))
