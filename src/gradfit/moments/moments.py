"""Count, means and centred cross-products: all that least squares needs to know of the rows."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats, as_float, is_sparse, namespace, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.sums import sums_of

_GUESS_ROWS = 64


@dataclass(frozen=True)
class Moments:
    """Weighted moments of [y, X], with the target first. Those of two blocks add with `+`."""

    n_rows: int
    weight: float
    shift: Floats
    offset: Floats
    """The mean is `shift + offset`. One float is too coarse for the mean of timestamps."""
    cross: Floats
    """Σ w (a − mean)(a − mean)ᵀ, or only its diagonal where the data is too wide for more."""
    low: Floats
    high: Floats
    heaviest: float = 1.0
    log_weights: float = 0.0

    @property
    def diagonal(self) -> bool:
        return self.cross.ndim == 1

    @property
    def squares(self) -> Floats:
        return self.cross if self.diagonal else self.cross.diagonal()

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's pairwise update."""
        if other.weight > self.weight:  # The mean stays nearest the heavier side's shift.
            return other + self
        weight = self.weight + other.weight
        share = other.weight / weight
        apart = (other.shift - self.shift) + (other.offset - self.offset)
        cross = _outer(apart, apart * (self.weight * share), self.diagonal)
        cross += self.cross
        cross += other.cross
        return Moments(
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


def _outer(left: Floats, right: Floats, diagonal: bool) -> Floats:
    return left * right if diagonal else left[:, None] * right


def moments_of(block: Block, *, diagonal: bool = False, compiled: bool = False) -> Moments | None:
    """The moments of a block with positive weights, or None if it has no rows.

    Raw products cancel, so each column is first shifted by a guess at its mean. If the guess
    proves poor, the block is read again with the mean that was found.
    """
    if not len(block):
        return None
    shift = _guess_mean(block)
    for attempts_left in (2, 1, 0):
        weight, total, cross, low, high = sums_of(block, shift, diagonal, compiled)
        offset = total / weight
        squares = cross if diagonal else cross.diagonal()
        varies = low != high
        poor = (total * offset > 0.9 * squares) & varies
        if not (attempts_left and poor.any()):
            break
        shift = shift + poor * offset
    cross -= _outer(total, offset, diagonal)
    if not varies.all():
        # Exactly constant, not nearly. Multiplying keeps any NaN, which the range may have missed.
        shift, offset = np.where(varies, shift, low), offset * varies
        cross *= _outer(varies, varies, diagonal)
    if block.weights is None:
        return Moments(len(block), weight, shift, offset, cross, low, high)
    xp = namespace(block.weights)
    heaviest, log_weights = float(xp.max(block.weights)), float(xp.sum(xp.log(block.weights)))
    return Moments(len(block), weight, shift, offset, cross, low, high, heaviest, log_weights)


def _guess_mean(block: Block) -> Floats:
    stride = max(1, len(block) // _GUESS_ROWS)
    rows, targets = block.X[::stride, ...], to_host(block.y[::stride])
    guess = np.empty(rows.shape[1] + 1)
    guess[0] = targets.sum()
    if is_sparse(rows):
        # A column that is mostly zeros has a mean below its spread, and needs no shift.
        filled = np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
        total = np.bincount(rows.indices, rows.data, minlength=rows.shape[1])
        guess[1:] = total * (2 * filled > len(targets))
    else:
        guess[1:] = to_host(as_float(rows)).sum(axis=0)
    return guess / len(targets)
