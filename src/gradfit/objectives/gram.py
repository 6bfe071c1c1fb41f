"""A quadratic held as a matrix and a vector: a product takes O(p²), however many rows there are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gradfit.backends.arrays import EPSILON, Array, Floats
from gradfit.objectives.updated_factor import UpdatedFactor

_LEAST_UPDATED = 50
"""With fewer entries, a solve from the start takes less time than the calls of an update."""


@dataclass(frozen=True)
class Gram:
    """βᵀ·hessian·β/2 − linear·β. The products work along the last axis."""

    hessian: Floats
    linear: Floats
    root: Floats | None = None
    """The Hessian is rootᵀ·root. It is given where `hessian` has lost weak directions."""
    factor: UpdatedFactor = field(default_factory=UpdatedFactor)

    def curvature(self, direction: Floats) -> Floats:
        if self.root is None:
            return direction.dot(self.hessian)  # type: ignore[no-any-return]
        return direction @ self.root.T @ self.root

    def gradient(self, beta: Floats) -> Floats:
        return self.curvature(beta) - self.linear

    def solve(self, entries: Array, right: Floats) -> Floats:
        """Solve with these rows and columns of the Hessian.

        Redundant columns get a trace of ridge. It makes the solution run far along a flat
        direction, which a lasso then follows until a coefficient reaches zero.
        """
        if self.root is not None:
            # With less ridge, the slope's rounding alone would move redundant columns far.
            weakest = np.linalg.norm(self.root, axis=1).min(initial=1.0)
            damping = min(weakest / 30, (64 * EPSILON) ** 0.5)
            damped = np.vstack([self.root[:, entries], damping * np.eye(len(entries))])
            upper: Any = np.linalg.qr(damped, mode="r")
            return np.linalg.solve(upper, np.linalg.solve(upper.T, right)).astype(np.float64)
        is_large = len(entries) >= _LEAST_UPDATED
        if is_large and (found := self.factor.solve(self.hessian, entries, right)) is not None:
            return found
        face = self.hessian.take(entries, axis=0).take(entries, axis=1)
        face.flat[:: len(entries) + 1] *= 1 + 64 * EPSILON * len(entries) ** 0.5
        return np.linalg.solve(face, right).astype(np.float64, copy=False)
