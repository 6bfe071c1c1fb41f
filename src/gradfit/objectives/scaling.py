"""The scaled columns on which a method takes its steps. They change the path, not the optimum."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import Moments
from gradfit.objectives.objective import Penalty
from gradfit.objectives.standardization import Standardization


@dataclass(frozen=True)
class Scaling:
    """Columns `(x − centre) · factor`, and the linear map from their parameters to `beta`."""

    centre: Floats
    factor: Floats
    """Zero for a parameter that cannot move."""
    stretch: Floats
    """A scaled column's scale."""
    lean: Floats
    """A scaled column's mean, by which its parameter moves the mean prediction."""

    @classmethod
    def named(cls, name: str, standardization: Standardization, moments: Moments) -> "Scaling":
        zero = np.zeros(len(standardization.scale))
        if name == "standard":
            return cls.of(standardization, standardization.origin, standardization.scale)
        if name == "none":
            return cls.of(standardization, zero, zero + 1)
        centre = moments.low.copy() if standardization.intercept else zero
        unit = np.where(
            standardization.nonconstant,
            np.maximum(moments.high - centre, centre - moments.low),
            1.0,
        )
        centre[0], unit[0] = 0.0, 1.0
        return cls.of(standardization, centre, unit)

    @classmethod
    def balanced(cls, standardization: Standardization, penalty: Penalty) -> "Scaling":
        """Columns on which the cost curves equally, the ridge included."""
        return cls.of(
            standardization,
            standardization.origin,
            standardization.scale * np.sqrt(1 + penalty.ridge),
        )

    @classmethod
    def of(cls, standardization: Standardization, centre: Floats, unit: Floats) -> "Scaling":
        factor = standardization.nonconstant / unit
        lean = ((standardization.origin - centre) + standardization.drift) * factor
        return cls(centre, factor, standardization.scale * factor, lean)

    def beta(self, scaled: Floats) -> Floats:
        beta = scaled * self.stretch
        beta[0] += self.lean @ scaled
        return beta

    def scaled(self, beta: Floats) -> Floats:
        """The inverse of `beta`. It works along the last axis."""
        scaled = beta / np.where(self.stretch > 0, self.stretch, np.inf)
        scaled[..., 0] -= scaled @ self.lean
        return scaled

    def gradient(self, gradient: Floats) -> Floats:
        """The gradient in the scaled parameters, given that in `beta`."""
        scaled: Floats = gradient * self.stretch + gradient[0] * self.lean
        return scaled
