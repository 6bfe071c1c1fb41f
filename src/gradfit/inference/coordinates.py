"""Coordinates in which the products of the rows keep their digits, and sparse rows stay sparse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Array, Floats, asarray_like
from gradfit.backends.regressors import densified, times

# Products of unwhitened columns lose as many digits as the largest variance inflation has.
_MOST_INFLATION = 1e6
BATCH = 256
"""Rows or columns of a square matrix to work on at a time, so that it is never copied whole."""


@dataclass(frozen=True)
class Coordinates:
    """A row is u = [1, x − shift]. Whitened, it is u·bread, and has an identity Gram matrix."""

    origin: Floats
    shift: Floats
    bread: Floats
    """Its columns are centred at `origin`. The inverse Hessian is bread·breadᵀ."""
    inflation: float

    @classmethod
    def of(cls, origin: Floats, spread: Floats, bread: Floats) -> "Coordinates":
        """`bread` is that of the mean Hessian, and `spread` the columns' standard deviations."""
        # A mostly zero column has a mean below its spread, so it is not shifted, and stays sparse.
        shift = np.where(np.abs(origin) > spread, origin, 0.0)
        inflation = (row_norms(bread[1:]) * spread).max(initial=1.0) ** 2
        return cls(origin, shift, bread, float(inflation))

    @property
    def well_conditioned(self) -> bool:
        """Whether rows may be multiplied together first, and their products whitened after."""
        return self.inflation < _MOST_INFLATION

    @property
    def rounding(self) -> float:
        """A bound on the relative error of a whitened Gram matrix."""
        magnified = self.inflation if self.well_conditioned else 1.0
        return max(1e-13, 4 * EPSILON * (magnified + len(self.bread)))

    def about_shift(self, vectors: Floats) -> Floats:
        """Vectors centred at `origin`, centred at `shift` instead."""
        moved = vectors.copy()
        moved[0] += (self.shift - self.origin) @ vectors[1:]
        return moved

    def whiten(self, rows: Array) -> Array:
        return values_of(rows, self.bread, self.shift - self.origin)

    def whiten_products(self, products: Array) -> Floats:
        """The Gram matrix of whitened rows in Fortran order, given that of the rows u."""
        if not self.well_conditioned:
            return np.asfortranarray(densified(products))
        apart, width = self.shift - self.origin, self.bread.shape[1]
        whitened = np.empty((width, width), order="F")
        for at in range(0, width, BATCH):
            half = products @ self.about_shift(self.bread[:, at : at + BATCH])
            half[1:] += apart[:, None] * half[0]
            below = self.bread[:, at:].T @ half
            whitened[at:, at : at + BATCH], whitened[at : at + BATCH, at:] = below, below.T
        return whitened


def values_of(rows: Array, vectors: Floats, apart: Floats) -> Array:
    """Those of centred vectors on rows [1, x − shift], where `apart` is shift − origin."""
    values = times(rows, vectors)
    values += asarray_like(apart @ vectors[1:], values)
    return values


def row_norms(matrix: Floats) -> Floats:
    """Euclidean norms, even of rows whose squares would overflow."""
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    if len(extreme := np.flatnonzero((norms < 1e-140) | (norms > 1e140))):
        norms[extreme] = np.hypot.reduce(matrix[extreme], axis=1, initial=0.0)
    return norms


def triangular_factor(matrix: Floats) -> Floats:
    """R of the QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, "r"))


def pivoted_cholesky(matrix: Floats, tolerance: float) -> tuple[Floats, NDArray[np.intp]]:
    """L and `order` such that matrix[order][:, order] = L·Lᵀ, but for pivots below `tolerance`.

    L has a column for each pivot that was kept. It overwrites a matrix in Fortran order.
    """
    from scipy.linalg.lapack import dpstrf

    if matrix.diagonal().max(initial=0.0) <= tolerance:  # LAPACK never tests the first pivot.
        return matrix[:, :0], np.arange(len(matrix))
    lower, order, rank, _ = dpstrf(matrix, tolerance, lower=True, overwrite_a=True)
    for column in range(1, rank):
        lower[:column, column] = 0.0
    return lower[:, :rank], order.astype(np.intp) - 1
