"""The lasso's and the ridge's terms of a cost, and the sign constraint."""

from dataclasses import dataclass, replace

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.objectives.standardization import Standardization

_BOUNDING_L1 = 1e-6
"""As a share of the target's deviation."""


@dataclass(frozen=True)
class Penalty:
    """Σ lasso·|beta| + Σ ridge·beta²/2, perhaps with the coefficients kept non-negative."""

    lasso: Floats
    ridge: Floats
    positive: bool
    smooth: bool
    """Whether there is neither an l1 penalty nor a constraint."""

    @classmethod
    def of(
        cls,
        standardization: Standardization,
        l1: float,
        l2: float,
        standardize: bool,
        positive: bool,
    ) -> "Penalty":
        unit = (standardization.deviation if standardize else 1.0) / standardization.scale
        unit[0] = 0.0
        return cls(l1 * unit, l2 * unit * unit, positive, not (l1 or positive))

    def bounds(self, standardization: Standardization) -> bool:
        """Whether the l1 weights keep the coefficients small enough for the moments to resolve."""
        weights = self.lasso[1:][standardization.nonconstant[1:]]
        return bool(weights.min(initial=np.inf) > _BOUNDING_L1 * standardization.y_unit)

    def l1_term(self, beta: Floats) -> float:
        """The part of the cost that has no gradient."""
        return 0.0 if self.smooth else float(self.lasso @ np.abs(beta))

    def total(self, beta: Floats) -> float:
        return self.l1_term(beta) + float((self.ridge * beta) @ beta) / 2

    def shrink(self, values: Floats, threshold: Floats | float) -> Floats:
        """Move towards zero by `threshold`, and on to the allowed side: the proximal map."""
        shrunk = np.maximum(values - threshold, 0)
        if not self.positive:
            shrunk += np.minimum(values + threshold, 0)
        shrunk[0] = values[0]
        return shrunk

    def steepest(self, beta: Floats, gradient: Floats) -> Floats:
        """The smallest subgradient of the whole cost. It is zero at the optimum, and only there."""
        if self.smooth:
            return gradient
        at_zero = -self.shrink(-gradient, self.lasso)
        return np.where(beta == 0, at_zero, gradient + self.lasso * np.sign(beta))

    def excess(self, beta: Floats, gradient: Floats, moving: Array) -> Floats:
        """By how much each gradient passes its l1 weight; infinite for the entries in use."""
        excess: Floats = (-gradient if self.positive else np.abs(gradient)) - self.lasso
        excess[(beta != 0) | self.smooth] = np.inf
        excess[~moving] = -np.inf
        excess[0] = np.inf
        return excess

    def narrowed(self, entries: Array) -> "Penalty":
        return replace(self, lasso=self.lasso[entries], ridge=self.ridge[entries])
