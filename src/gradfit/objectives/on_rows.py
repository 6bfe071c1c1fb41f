"""Least squares held as rows, for data too wide for moments: a gradient takes one fused pass."""

from dataclasses import dataclass, field

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.rows import Rows
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization


@dataclass(frozen=True)
class OnRows:
    standardization: Standardization
    penalty: Penalty
    rows: Rows
    _last: list[tuple[Floats, float, Floats]] = field(default_factory=list)

    def evaluate(self, beta: Floats) -> tuple[float, Floats]:
        """The mean squared residual, and the smooth cost's gradient. The last pass is kept."""
        standardization = self.standardization
        # The mean prediction's error stands apart, and would only add rounding to the pass.
        levelled = beta.copy()
        levelled[0] = standardization.y_mean * standardization.intercept
        if not (self._last and np.array_equal(self._last[0][0], levelled)):
            self._last[:] = [(levelled, *self._unpenalised(levelled))]
        _, mean_square, unpenalised = self._last[0]
        gradient = unpenalised + self.penalty.ridge * beta
        gradient[0] = beta[0] - levelled[0]
        return mean_square + float(gradient[0]) ** 2, gradient

    def _unpenalised(self, beta: Floats) -> tuple[float, Floats]:
        standardization = self.standardization
        if not beta[1:].any():  # Here, where most descents start, the first pass has the answer.
            products = standardization.target_products(self.rows.moments)
            return float(products[0]), -products
        origin, centred = standardization.origin[1:], standardization.centred(beta)
        mean_square, sums = self.rows.gradient(origin, centred)
        return mean_square, standardization.gradient(sums)

    def cost(self, beta: Floats) -> float:
        return self.evaluate(beta)[0] / 2 + self.penalty.total(beta)

    def gradient(self, beta: Floats) -> Floats:
        return self.evaluate(beta)[1]

    def at_optimum(self, beta: Floats) -> tuple[float, Floats]:
        return self.cost(beta), self.gradient(beta)

    def along(self, direction: Floats) -> tuple[float, Floats]:
        """dᵀ·H·d as a sum of squares, which is precise even if it is tiny; and H·d."""
        standardization, ridged = self.standardization, self.penalty.ridge * direction
        mean_square, sums = self.rows.gradient(
            standardization.origin[1:], standardization.centred(direction), target=False
        )
        curvature = standardization.gradient(sums) + ridged
        curvature[0] = direction[0]
        return mean_square + float(ridged @ direction), curvature

    def curvature(self, direction: Floats) -> Floats:
        return self.along(direction)[1]

    def duality_gap(self, beta: Floats) -> float | None:
        """A proven bound on how far a lasso's cost is above its minimum.

        The residuals, shrunk until no column's gradient exceeds its l1 weight, are a dual point.
        """
        penalty = self.penalty
        if not penalty.lasso.any():
            return None
        mean_square, gradient = self.evaluate(beta)
        level, gradient = float(gradient[0]) ** 2, gradient[1:]
        outward = -gradient if penalty.positive else np.abs(gradient)
        share = 1 / float((outward / penalty.lasso[1:]).max(initial=1))
        squares = mean_square - level + float((penalty.ridge * beta) @ beta)
        slack = penalty.l1_term(beta) + share * float(gradient @ beta[1:])
        return max((level + squares * (1 - share) ** 2) / 2 + slack, 0.0)
