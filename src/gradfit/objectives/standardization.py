"""The standard coordinates in which every problem is solved.

One fit has three descriptions, each a vector with the constant's entry first:

- `theta`: the intercept and the coefficients of X's columns;
- `centred`: the prediction at `origin`, near the mean, and the same coefficients. It predicts
  without cancellation;
- `beta`: the mean prediction, and the coefficients of the standardised columns. Costs,
  gradients and gaps are worked out in these.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Array, Floats
from gradfit.moments.moments import FullMoments, Moments


@dataclass(frozen=True)
class Standardization:
    """Each column's centre and scale. Entry 0 of each vector is the constant's."""

    intercept: bool
    mean: Floats
    origin: Floats
    """The mean rounded to a float, or zero without an intercept."""
    drift: Floats
    """What that rounding lost."""
    scale: Floats
    """Root mean square about the origin."""
    deviation: Floats
    """The standard deviation, or `scale` where that is zero."""
    nonconstant: NDArray[np.bool_]
    """Which parameters can move. That of a constant column stays at zero."""
    y_mean: float
    y_variance: float
    """The target's mean square about the origin, which R² compares with."""
    y_unit: float
    """The unit of the gap: the target's standard deviation, or 1 if it is constant."""

    @classmethod
    def of(cls, moments: Moments, intercept: bool) -> "Standardization":
        mean = moments.shift + moments.offset
        variance = moments.squares / moments.weight
        y_mean, y_unit = float(mean[0]), float(variance[0]) ** 0.5 or 1.0
        if intercept:
            origin, drift, square = mean, (moments.shift - mean) + moments.offset, variance
        else:
            origin, drift, square = 0 * mean, 0 * mean, variance + mean * mean
        y_variance = float(square[0])
        mean[0] = drift[0] = 0.0
        variance[0] = square[0] = 1.0
        nonconstant = square > 0
        scale = np.sqrt(square + ~nonconstant)
        nonconstant[0] = intercept
        deviation = scale if intercept else np.where(variance > 0, np.sqrt(variance), scale)
        return cls(
            intercept,
            mean,
            origin,
            drift,
            scale,
            deviation,
            nonconstant,
            y_mean,
            y_variance,
            y_unit,
        )

    @property
    def y_square(self) -> float:
        """The size of the target about zero."""
        return self.y_variance + self.y_mean**2

    def narrowed(self, entries: Array) -> "Standardization":
        own = vars(self).items()
        vectors: dict[str, Any] = {k: v[entries] for k, v in own if isinstance(v, np.ndarray)}
        return replace(self, **vectors)

    def centred(self, beta: Floats) -> Floats:
        """It works along the first axis."""
        centred = (beta.T / self.scale).T
        centred[0] -= self.drift.dot(centred)
        return centred

    def beta(self, centred: Floats) -> Floats:
        beta = centred * self.scale
        beta[0] += self.drift @ centred
        return beta

    def gradient(self, of_centred: Floats) -> Floats:
        """The gradient in `beta`, given that in `centred`."""
        gradient: Floats = (of_centred - self.drift * of_centred[0]) / self.scale * self.nonconstant
        return gradient

    def gap(self, error: Floats) -> Any:
        """The largest error in a standardised coefficient or the mean prediction, in `y_unit`.

        It works along the last axis.
        """
        if self.intercept:
            return np.maximum.reduce(np.abs(error), axis=-1) / self.y_unit
        coef = error / self.scale
        largest = np.abs(coef * self.deviation).max(axis=-1)
        return np.maximum(largest, np.abs(coef @ self.mean)) / self.y_unit

    def size(self, beta: Floats) -> float:
        """The magnitude of what cancels in a residual."""
        return math.sqrt(beta[1:].dot(beta[1:])) + math.sqrt(self.y_variance)

    def pass_error(self, beta: Floats, mean_square: float, inflation: float, n_rows: int) -> float:
        """The gap that the rounding of a float64 pass leaves, which averages out over the rows.

        `inflation` is the size of the Hessian's inverse.
        """
        noise = math.sqrt(inflation) * self.size(beta) + inflation * math.sqrt(mean_square)
        return 10 * EPSILON * noise / math.sqrt(n_rows) / self.y_unit

    def products(self, moments: FullMoments) -> Floats:
        """Mean products of [y, X] about the origin, with X in units of its scale."""
        products, apart = moments.cross / (moments.weight * self.scale), self._apart(moments)
        # About their own means, many columns can spare a term that is below rounding.
        if len(apart) < 100 or (apart * apart * moments.weight > 1e-20 * moments.squares).any():
            products += apart[:, None] * (apart / self.scale)
        products /= self.scale[:, None]
        return products

    def target_products(self, moments: Moments) -> Floats:
        """The first row of `products`, which either type of moments gives."""
        apart = self._apart(moments)
        products: Floats = (moments.cross[0] / moments.weight + apart[0] * apart) / self.scale
        return products

    def _apart(self, moments: Moments) -> Floats:
        """The means of [y, X], less the origin."""
        apart = ((moments.shift - self.origin) - self.drift) + moments.offset
        apart[0] = (moments.shift[0] - self.intercept * self.y_mean) + moments.offset[0]
        return apart

    def normal_equations(self, moments: FullMoments) -> tuple[Floats, Floats]:
        """H and c such that the gradient of the unpenalised cost is H·beta − c."""
        hessian = self.products(moments)
        linear = hessian[0].copy()
        linear[0] = self.y_mean * self.intercept
        hessian[0] = hessian[:, 0] = 0.0
        hessian[0, 0] = 1.0
        return hessian, linear


def theta_of(centred: Floats, origin: Floats) -> Floats:
    """Move the level from `origin` to zero. It works along the first axis."""
    theta = centred.copy()
    theta[0] -= origin[1:].dot(centred[1:])
    return theta
