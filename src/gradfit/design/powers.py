"""Polynomial terms: computed about a centre, and reported as ordinary powers.

A cubic in years has condition 4e11 in raw powers, and 23 in centred ones.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, asarray_like
from gradfit.backends.centring import less


@dataclass(frozen=True)
class Powers:
    """The powers 1 to `degree` of `(x − centre) / unit`, for each numeric feature x."""

    degree: int
    centre: Floats
    unit: Floats

    @classmethod
    def spanning(cls, degree: int, low: Floats, high: Floats, mean: Floats | None) -> "Powers":
        """A basis for features in this range, centred near `mean` if there is one."""
        centre = np.zeros_like(low) if mean is None else mean
        reach = np.maximum(high - centre, centre - low)
        unit = np.exp2(np.ceil(np.log2(np.where(reach > 0, reach, 1))))
        # With a power of two as the unit and a centre of few bits, whole numbers stay exact.
        return cls(degree, np.round(centre / unit * 32) / 32 * unit, unit)

    def of(self, numbers: Array) -> list[Array]:
        """One matrix for each power."""
        powers = [less(numbers, asarray_like(self.centre, numbers))]
        powers[0] /= asarray_like(self.unit, numbers)
        while len(powers) < self.degree:
            powers.append(powers[-1] * powers[0])
        return powers

    def rebased(
        self, theta: NDArray[Any], starts: NDArray[np.intp], inverse: bool = False
    ) -> NDArray[Any]:
        """Parameters of this basis as those of ordinary powers, or the reverse if `inverse`.

        `starts` has each feature's first term, or −1 if it has no term of its own.
        """
        rebased = theta.copy()
        for feature in np.flatnonzero(starts >= 0).tolist():
            span = slice(starts[feature] + 1, starts[feature] + 1 + self.degree)
            expansion = self._expansion(feature, inverse).astype(theta.dtype)
            rebased[0] += expansion[0, 1:] @ theta[span]
            rebased[span] = expansion[1:, 1:] @ theta[span]
        return rebased

    def _expansion(self, feature: int, inverse: bool) -> NDArray[Any]:
        """Exact fractions: entry (i, k) is the coefficient of xⁱ in the basis's power k.

        If `inverse`, it is that of the basis's power i in xᵏ.
        """
        centre, unit = Fraction(self.centre[feature]), Fraction(self.unit[feature])
        if inverse:
            centre, unit = -centre / unit, 1 / unit
        size = self.degree + 1
        matrix = np.full((size, size), Fraction(0))
        for k in range(size):
            for i in range(k + 1):
                matrix[i, k] = comb(k, i) * (-centre) ** (k - i) / unit**k
        return matrix
