"""The scaled columns on which a method takes its steps. They change the path, not the optimum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import Moments
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization


class Objective(Protocol):
    """All that a method may know of a cost whose smooth part is quadratic."""

    @property
    def gradient(self) -> Callable[[Floats], Floats]:
        """Of the smooth part, which is all but the l1 penalty."""

    @property
    def curvature(self) -> Callable[[Floats], Floats]:
        """The Hessian times a direction."""


class ScaledObjective(NamedTuple):
    """An `Objective` in the parameters of scaled columns."""

    gradient: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Scaling:
    """Columns `(x − centre) · factor`, and the linear map from their parameters to `beta`.

    The maps work along the last axis.
    """

    centre: Floats
    factor: Floats
    """Zero for a parameter that cannot move."""
    scale: Floats
    """A scaled column's root mean square about its mean."""
    mean: Floats
    """A scaled column's mean, by which its parameter moves the mean prediction."""
    is_beta: bool = False
    """Whether the parameters are `beta` itself, as they usually are under standard scaling."""

    @classmethod
    def named(cls, name: str, standardization: Standardization, moments: Moments) -> "Scaling":
        if name == "standard":
            return cls.of(standardization, standardization.origin, standardization.scale)
        zero = np.zeros(len(standardization.scale))
        if name == "none":
            return cls.of(standardization, zero, zero + 1)
        centre = moments.low.copy() if standardization.intercept else zero
        reach = np.maximum(moments.high - centre, centre - moments.low)
        unit = np.where(standardization.nonconstant, reach, 1.0)
        centre[0], unit[0] = 0.0, 1.0
        return cls.of(standardization, centre, unit)

    @classmethod
    def standard(cls, standardization: Standardization) -> "Scaling":
        """About the exact means, for a method that does not itself subtract `centre` from rows."""
        origin, scale, size = (
            standardization.origin,
            standardization.scale,
            len(standardization.scale),
        )
        if np.count_nonzero(standardization.nonconstant) < size:
            return cls.of(standardization, origin, scale)
        return cls(origin, 1 / scale, np.zeros(size) + 1, np.zeros(size), True)

    @classmethod
    def balanced(cls, standardization: Standardization, penalty: Penalty) -> "Scaling":
        """Columns on which the cost curves equally, the ridge included."""
        unit = standardization.scale * np.sqrt(1 + penalty.ridge)
        return cls.of(standardization, standardization.origin, unit)

    @classmethod
    def of(cls, standardization: Standardization, centre: Floats, unit: Floats) -> "Scaling":
        factor = standardization.nonconstant / unit
        mean = ((standardization.origin - centre) + standardization.drift) * factor
        return cls(centre, factor, standardization.scale * factor, mean)

    def beta(self, scaled: Floats) -> Floats:
        if self.is_beta:
            return scaled.copy()
        beta = scaled * self.scale
        beta[..., 0] += scaled @ self.mean
        return beta

    def scaled(self, beta: Floats) -> Floats:
        """The inverse of `beta`."""
        if self.is_beta:
            return beta.copy()
        scaled = beta / np.where(self.scale > 0, self.scale, np.inf)
        scaled[..., 0] -= scaled @ self.mean
        return scaled

    def gradient(self, gradient: Floats) -> Floats:
        """The gradient in the scaled parameters, given that in `beta`."""
        scaled: Floats = gradient * self.scale + gradient[..., :1] * self.mean
        return scaled

    def beta_gradient(self, scaled: Floats) -> Floats:
        """The inverse of `gradient`."""
        shifted: Floats = scaled - scaled[0] * self.mean
        return shifted / np.where(self.scale > 0, self.scale, np.inf)

    def applied(self, objective: Objective) -> ScaledObjective:
        return ScaledObjective(
            lambda scaled: self.gradient(objective.gradient(self.beta(scaled))),
            lambda direction: self.gradient(objective.curvature(self.beta(direction))),
        )

    @property
    def disparity(self) -> float:
        """The largest mean square of a scaled column, over the least variance. At best it is 1."""
        moving = self.scale > 0
        squares = self.scale[moving] ** 2
        return float((squares + self.mean[moving] ** 2).max(initial=1) / squares.min(initial=1))
