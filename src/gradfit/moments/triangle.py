"""A triangular factor of the rows, kept by QR as biglm does: it does not square the condition."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats, as_float, dense
from gradfit.backends.blocks import Block
from gradfit.moments.moments import FullMoments

_WELL_CONDITIONED = 1e-3
"""The least share of a column's variance that the columns before it leave unexplained."""


@dataclass(frozen=True)
class Triangle:
    """It answers as `Rows` does, from p + 2 rows that have the products of all."""

    shift: Floats
    """Of [y, X]."""
    factor: Floats
    """R, where RᵀR = AᵀWA for A = [1, y − shift, X − shift]."""

    @classmethod
    def of_moments(cls, moments: FullMoments) -> "Triangle":
        """Only as precise as they are. What they cannot tell from zero is taken as zero."""
        size = np.sqrt(moments.squares + (moments.squares == 0))
        values, vectors = np.linalg.eigh(moments.cross / size / size[:, None])
        kept = values > 8 * EPSILON * len(values) ** 0.5 * values[-1]
        root = (vectors[:, kept] * np.sqrt(values[kept])).T * size * (moments.squares > 0)
        return cls._of_root(moments, root)

    @classmethod
    def of(cls, moments: FullMoments, blocks: Iterable[Block]) -> "Triangle":
        """From the moments if they are well conditioned, and else from the rows themselves."""
        with suppress(np.linalg.LinAlgError):
            root = np.linalg.cholesky(moments.cross).T.astype(np.float64)
            if (root.diagonal() ** 2 > _WELL_CONDITIONED * moments.squares).all():
                return cls._of_root(moments, root)
        width = len(moments.shift) + 1
        found = cls(moments.shift, np.empty((0, width)))
        for part in (part for block in blocks for part in block.split(max(4 * width, 2048))):
            rows = np.ones((len(part), width))
            rows[:, 1], rows[:, 2:] = part.y, as_float(dense(part.X))
            rows[:, 1:] -= moments.shift
            if part.weights is not None:
                rows *= np.sqrt(part.weights)[:, None]
            found += cls(moments.shift, rows)
        return found

    @classmethod
    def _of_root(cls, moments: FullMoments, root: Floats) -> "Triangle":
        first = moments.weight**0.5 * np.concatenate([[1.0], moments.offset])
        return cls(moments.shift, np.vstack([first, np.pad(root, ((0, 0), (1, 0)))]))

    def __add__(self, other: "Triangle") -> "Triangle":
        moved = other.factor + np.outer(other.factor[:, 0], np.r_[0.0, other.shift - self.shift])
        factor: Any = np.linalg.qr(np.vstack([self.factor, moved]), mode="r")
        return Triangle(self.shift, factor)

    def gradient(
        self, origin: Floats, centred: Floats, *, precise: bool = False
    ) -> tuple[float, Floats]:
        one, y, X = self._about(origin)
        residuals = X @ centred[1:] + ((centred[0] - self.shift[0]) * one - y)
        return float(residuals @ residuals), np.concatenate([[residuals @ one], residuals @ X])

    def projections(self, origin: Floats, centred: Floats) -> tuple[Floats, Floats]:
        one, _, X = self._about(origin)
        predictions = X @ centred[1:] + np.outer(one, centred[0])
        return predictions.T @ X, predictions.T @ predictions

    def _about(self, origin: Floats) -> tuple[Floats, Floats, Floats]:
        """The columns of 1, y − shift and X − origin, per unit of weight."""
        factor = self.factor / np.linalg.norm(self.factor[:, 0])
        one = factor[:, 0]
        return one, factor[:, 1], factor[:, 2:] + np.outer(one, self.shift[1:] - origin)
