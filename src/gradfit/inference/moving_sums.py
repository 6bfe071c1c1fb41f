"""Newey and West's weighted products of rows, in time that does not grow with the lags.

Two rows that are j apart share lags + 1 − j windows of lags + 1 consecutive rows. So the products
of the windows' sums are the rows' products under Bartlett's weights, times lags + 1.
"""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats


@dataclass(frozen=True)
class MovingSums:
    """Of a run of rows. `a + b` is that of a's rows followed by b's."""

    lags: int
    products: Floats
    """Of the sums over the windows that lie wholly within the run."""
    head: Floats
    tail: Floats
    """The first and the last `lags` rows, or all if there are fewer."""

    @classmethod
    def of(cls, rows: Floats, lags: int) -> "MovingSums":
        head, tail = rows[:lags].copy(), _last(rows, lags).copy()
        return cls(lags, _window_products(rows, lags), head, tail)

    def __add__(self, later: "MovingSums") -> "MovingSums":
        lags = self.lags
        products = _window_products(np.vstack([self.tail, later.head]), lags)
        products += self.products
        products += later.products
        head = np.vstack([self.head, later.head[: lags - len(self.head)]])
        tail = np.vstack([_last(self.tail, lags - len(later.tail)), later.tail])
        return MovingSums(lags, products, head, tail)

    def padded(self) -> "MovingSums":
        """With the windows that reach past the first and the last row."""
        zeros = MovingSums.of(np.zeros((self.lags, len(self.products))), self.lags)
        return zeros + self + zeros


def _last(rows: Floats, count: int) -> Floats:
    return rows[max(len(rows) - count, 0) :]


def _window_products(rows: Floats, lags: int) -> Floats:
    running = np.zeros((rows.shape[1], len(rows) + 1))
    np.cumsum(rows.T, axis=1, out=running[:, 1:])
    sums = running[:, lags + 1 :] - running[:, : max(len(rows) - lags, 0)]
    return sums @ sums.T
