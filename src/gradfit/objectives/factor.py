"""Factorise the Hessian, going back to the rows for directions that the moments cannot resolve."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.cached import cached_property
from gradfit.objectives.standardization import Standardization

# An eigenvalue below this share of the largest has lost five digits to rounding in the moments.
_WEAK = 1e-5
# Singular values of the standardised columns. Below the first, a direction is always redundant;
# above the second, never; in between, if rounding the data to floats could account for it.
_ALWAYS_REDUNDANT, _NEVER_REDUNDANT = 1e-12, 1e-7


class RowPasses(Protocol):
    """What can be measured without squaring the condition number. `Rows` has the meanings."""

    def gradient(
        self, origin: Floats, centred: Floats, *, precise: bool = False
    ) -> tuple[float, Floats]: ...

    def projections(self, origin: Floats, centred: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Factor:
    """H = rootᵀ·root, and its pseudo-inverse is whitener·whitenerᵀ."""

    root: Floats
    whitener: Floats
    null: Floats
    """Orthonormal columns: the directions in which the predictions do not change."""
    rank: int
    inflation: Floats
    """The diagonal of the inverse, which holds the variance inflation factors."""
    error: float
    """Roughly the relative error of a solve."""
    redundant: float = _ALWAYS_REDUNDANT
    """Among any of the columns, a singular value below this is rounding."""

    @cached_property
    def sensitivity(self) -> Floats:
        """How far each entry of a solution moves for an error of 1 in every moment."""
        return np.sqrt(self.inflation * sum(self.inflation.tolist()))

    @cached_property
    def most_sensitivity(self) -> float:
        return max(self.sensitivity.tolist())  # type: ignore[no-any-return]

    def solve(self, right: Floats) -> Floats:
        return self.whitener.dot(right.dot(self.whitener))  # type: ignore[no-any-return]


def factorise(
    hessian: Floats,
    free: NDArray[np.bool_],
    most_inflation: float,
    remeasure: "Remeasure | None" = None,
) -> Factor:
    """Factorise the `free` rows and columns, by Cholesky's method if inflation is moderate."""
    entries = free.nonzero()[0]
    all_free = len(entries) == len(free)
    part = hessian if all_free else hessian.take(entries, axis=0).take(entries, axis=1)
    with suppress(np.linalg.LinAlgError):
        root = np.linalg.cholesky(part).T.astype(np.float64, copy=False)
        whitener = inverse_of_upper(root)
        if not all_free:
            embedded = np.zeros((2, len(free), len(entries)))
            embedded[0, entries], embedded[1, entries] = root.T, whitener
            root, whitener = embedded[0].T, embedded[1]
        inflation = np.vecdot(whitener, whitener)
        relative = (inflation * hessian.diagonal()).tolist()
        if sum(relative) < math.inf and max(relative) < most_inflation:
            null = np.empty((len(free), 0))
            return Factor(root, whitener, null, len(root), inflation, EPSILON * sum(relative))
    return _by_spectrum(hessian, free, remeasure)


def inverse_of_upper(upper: Floats) -> Floats:
    """By halves, as fast as LAPACK's dtrtri, and without the time that SciPy takes to load."""
    if len(upper) <= 64:
        return np.linalg.inv(upper).astype(np.float64, copy=False)
    half = len(upper) // 2
    inverse = np.zeros(upper.shape)
    first = inverse[:half, :half] = inverse_of_upper(upper[:half, :half])
    second = inverse[half:, half:] = inverse_of_upper(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


@dataclass(frozen=True)
class Remeasure:
    """Measures the Hessian along a few directions on the rows, where nothing has been squared."""

    rows: RowPasses
    standardization: Standardization
    ridge: Floats
    errors: Floats | float = 0.0

    def along(self, directions: Floats) -> tuple[Floats, Floats]:
        """H·D and Dᵀ·H·D."""
        products, inner = self.rows.projections(
            self.standardization.origin[1:], self.standardization.centred(directions)
        )
        ridged = self.ridge[:, None] * directions
        outer = ridged.copy()
        outer[1:] += (products / self.standardization.scale[1:]).T
        return outer, inner + directions.T @ ridged

    @property
    def noise(self) -> Floats:
        """The rounding in each standardised column's own values."""
        origin, scale = self.standardization.origin, self.standardization.scale
        return EPSILON + (EPSILON * np.abs(origin) + self.errors) / scale


def _by_spectrum(hessian: Floats, free: NDArray[np.bool_], remeasure: Remeasure | None) -> Factor:
    # The constant's entry stands apart already, and must not be mixed with the others by rounding.
    moving = np.flatnonzero(free[1:]) + 1
    size = np.sqrt(hessian.diagonal()[moving])
    embedding = np.zeros((len(free), len(moving)))
    values, vectors = np.linalg.eigh(hessian[np.ix_(moving, moving)] / size / size[:, None])
    floor, redundant = 8 * EPSILON * values[-1], _ALWAYS_REDUNDANT
    if remeasure is None:
        singular = np.sqrt(np.maximum(values, floor))
        kept = values > floor * len(values) ** 0.5
        error = EPSILON / values[kept][0]
    else:
        # Whiten as far as the moments can, then measure what is left of the weak directions.
        lengths = np.sqrt(np.maximum(values, floor))
        embedding[moving] = vectors / lengths / size[:, None]
        whitened = np.eye(len(moving))
        if n_weak := int(np.count_nonzero(values < _WEAK * values[-1])):
            outer, inner = remeasure.along(embedding[:, :n_weak])
            whitened[:, :n_weak] = embedding.T @ outer
            whitened[:n_weak, :n_weak] = inner
        left_over, turn = np.linalg.eigh(whitened, UPLO="L")
        root = np.sqrt(np.maximum(left_over, 0))[:, None] * turn.T @ (vectors * lengths).T
        _, singular, transposed = np.linalg.svd(root)
        vectors = transposed.T
        noise = 2 * np.linalg.norm(transposed * (remeasure.noise[moving] / size), axis=1)
        least = np.clip(noise, _ALWAYS_REDUNDANT * singular[0], _NEVER_REDUNDANT)
        kept = singular > least
        redundant = float(least[~kept].max(initial=redundant))
        error = EPSILON * (singular[0] / singular[kept].min() + 1 / _WEAK)

    def embedded(columns: Floats, constant: bool) -> Floats:
        matrix = np.zeros((len(free), constant + columns.shape[1]))
        matrix[0, :constant], matrix[moving, constant:] = 1.0, columns
        return matrix

    root = embedded(vectors[:, kept] * singular[kept] * size[:, None], bool(free[0])).T
    whitener = embedded(vectors[:, kept] / singular[kept] / size[:, None], bool(free[0]))
    null = embedded(np.linalg.qr(vectors[:, ~kept] / size[:, None])[0], False)
    return Factor(
        root, whitener, null, len(root), (whitener**2).sum(axis=1), float(error), redundant
    )
