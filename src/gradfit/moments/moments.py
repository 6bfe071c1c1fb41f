"""Count, means and centred cross-products: all that least squares needs to know of the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from gradfit.backends.arrays import Array, Floats, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.sums import guessed_mean, sums_of


@dataclass(frozen=True)
class Moments:
    """Weighted moments of [y, X], with the target first. Two of one type add with `+`."""

    n_rows: int
    weight: float
    shift: Floats
    offset: Floats
    """The mean is `shift + offset`. One float is too coarse for the mean of timestamps."""
    cross: Floats
    """In either type, its first row is Σ w (y − mean)(a − mean) for each column a."""
    low: Floats
    high: Floats
    heaviest: float = 1.0
    log_weights: float = 0.0

    @property
    def squares(self) -> Floats:
        """Σ w (a − mean)² for each column a."""
        raise NotImplementedError

    @staticmethod
    def product(left: Floats, right: Floats) -> Floats:
        """The products of two vectors' entries, in the shape of `cross`."""
        raise NotImplementedError

    def narrowed(self, columns: Array) -> "DiagonalMoments":
        """Of the target and these columns of X."""
        kept = np.concatenate([[0], columns + 1])
        cross = np.array([self.cross[0, kept], self.squares[kept]])
        return DiagonalMoments(**{**self._at(kept), "cross": cross})

    def _at(self, places: Array) -> dict[str, Any]:
        own = vars(self)
        return own | {name: own[name][places] for name in ("shift", "offset", "low", "high")}

    def __add__(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's pairwise update."""
        if type(other) is not type(self):
            return NotImplemented
        if other.weight > self.weight:  # The mean stays nearest the heavier side's shift.
            return other + self
        weight = self.weight + other.weight
        share = other.weight / weight
        apart = (other.shift - self.shift) + (other.offset - self.offset)
        cross = self.product(apart, apart * (self.weight * share))
        cross += self.cross
        cross += other.cross
        return type(self)(
            self.n_rows + other.n_rows,
            weight,
            self.shift,
            self.offset + apart * share,
            cross,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            max(self.heaviest, other.heaviest),
            self.log_weights + other.log_weights,
        )


class FullMoments(Moments):
    """`cross` is the matrix Σ w (a − mean)(a − mean)ᵀ."""

    @property
    def squares(self) -> Floats:
        return self.cross.diagonal()

    @staticmethod
    def product(left: Floats, right: Floats) -> Floats:
        return left[:, None] * right

    def of_columns(self, places: Array) -> "FullMoments":
        """Of these columns of [y, X], the first of which becomes the target."""
        cross = self.cross.take(places, axis=0).take(places, axis=1)
        return FullMoments(**{**self._at(places), "cross": cross})


class DiagonalMoments(Moments):
    """`cross` is that matrix's first row and its diagonal, for data that is too wide for more."""

    @property
    def squares(self) -> Floats:
        return self.cross[1]  # type: ignore[no-any-return]

    @staticmethod
    def product(left: Floats, right: Floats) -> Floats:
        return np.array([left[0] * right, left * right])


M = TypeVar("M", bound=Moments)


def moments_of(kind: type[M], block: Block, *, compiled: bool = False) -> M | None:
    """The moments of a block with positive weights, or None if it has no rows.

    Raw products cancel, so each column is first shifted by a guess at its mean. If the guess
    proves poor, the block is read again with the mean that was found.
    """
    if not len(block):
        return None
    shift, diagonal = guessed_mean(block), kind is DiagonalMoments
    for attempts_left in (2, 1, 0):
        weight, total, cross, low, high = sums_of(block, shift, diagonal, compiled)
        offset = total / weight
        squares = cross[1] if diagonal else cross.diagonal()
        varies = low != high
        poor = (total * offset > 0.9 * squares) & varies
        if not (attempts_left and np.count_nonzero(poor)):
            break
        shift = shift + poor * offset
    cross -= kind.product(total, offset)
    if np.count_nonzero(varies) < len(varies):
        # Exactly constant, not nearly. Multiplying keeps any NaN, which the range may have missed.
        shift, offset = np.where(varies, shift, low), offset * varies
        cross *= kind.product(varies, varies)
    if block.weights is None:
        return kind(len(block), weight, shift, offset, cross, low, high)
    xp = namespace(block.weights)
    heaviest, log_weights = float(xp.max(block.weights)), float(xp.sum(xp.log(block.weights)))
    return kind(len(block), weight, shift, offset, cross, low, high, heaviest, log_weights)


full_moments = partial(moments_of, FullMoments)
