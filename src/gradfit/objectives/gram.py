"""A quadratic held as a matrix and a vector: a product takes O(p²), however many rows there are."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradfit.backends.arrays import EPSILON, Array, Floats

_WORTH_LOADING_SCIPY = 300
"""From this size on, its Cholesky solve, which NumPy lacks, saves more than the import takes."""


@dataclass(frozen=True)
class Gram:
    """βᵀ·hessian·β/2 − linear·β. The products work along the last axis."""

    hessian: Floats
    linear: Floats
    root: Floats | None = None
    """The Hessian is rootᵀ·root. It is given where `hessian` has lost weak directions."""

    def curvature(self, direction: Floats) -> Floats:
        if self.root is None:
            return direction.dot(self.hessian)  # type: ignore[no-any-return]
        return direction @ self.root.T @ self.root

    def gradient(self, beta: Floats) -> Floats:
        return self.curvature(beta) - self.linear

    def solve(self, entries: Array, right: Floats) -> Floats:
        """Solve with these rows and columns of the Hessian.

        A trace of ridge is added. With redundant columns, it makes the solution run far along a
        flat direction, which a lasso then follows until a coefficient reaches zero.
        """
        solution: Floats
        if self.root is None:
            face = self.hessian.take(entries, axis=0).take(entries, axis=1)
            face.flat[:: len(entries) + 1] *= 1 + 64 * EPSILON * len(entries) ** 0.5
            if len(entries) > (0 if "scipy.linalg" in sys.modules else _WORTH_LOADING_SCIPY):
                from scipy.linalg.lapack import dposv

                _, solution, failed = dposv(face.T, right, lower=True)
                if not failed:
                    return solution
            solution = np.linalg.solve(face, right).astype(np.float64, copy=False)
            return solution
        damped = np.vstack([self.root[:, entries], 1e-13 * np.eye(len(entries))])
        upper: Any = np.linalg.qr(damped, mode="r")
        solution = np.linalg.solve(upper, np.linalg.solve(upper.T, right)).astype(np.float64)
        return solution
