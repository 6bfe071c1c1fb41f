"""The exact linear relations among the training columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.backends.arrays import EPSILON, Floats
from gradfit.objectives.standardization import Standardization

NEGLIGIBLE = 1e-7
"""An entry of a null vector that is this small beside the others is rounding."""


@dataclass(frozen=True, eq=False)
class NullSpace:
    """Each vector here has the constant's entry first, and then one for each term."""

    basis: Floats
    """Orthonormal columns v, with [1, x − origin] / scale · v = 0 in every training row."""
    scale: Floats
    tolerance: Floats
    """For each column of `basis`, how far from zero rounding alone can take that product."""
    constant: NDArray[np.bool_]
    """The terms that were at their origin in every training row."""

    @classmethod
    def of(cls, standardization: Standardization, basis: Floats) -> "NullSpace | None":
        constant = ~standardization.nonconstant
        constant[0] = False
        if not basis.size and not constant.any():
            return None
        scale = standardization.scale.copy()
        size = np.abs(standardization.origin) / scale
        size[0] = 0.0
        return cls(basis, scale, NEGLIGIBLE + 100 * EPSILON * (size @ np.abs(basis)), constant)

    @property
    def directions(self) -> Floats:
        """Centred vectors whose values lie within ±1 on any row that keeps the relations."""
        return self.basis / self.scale[:, None] / self.tolerance

    def require_shapes(self, size: int) -> None:
        n_relations = len(self.tolerance)
        schema.require(schema.all_finite((size, n_relations), self.basis), "null_space")
        schema.require(self.scale.shape == self.constant.shape == (size,), "null_space")
        schema.require(self.tolerance.ndim == 1 and (self.tolerance > 0).all(), "null_space")
        schema.require((self.scale > 0).all(), "null_space")


NULL_SPACE = schema.section(
    NullSpace,
    basis=schema.NUMBERS,
    scale=schema.NUMBERS,
    tolerance=schema.NUMBERS,
    constant=schema.BOOLEANS,
)
