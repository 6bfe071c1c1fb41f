"""Newey and West's weighted products of rows, in time that does not grow with the lags.

Two rows that are j apart share lags + 1 − j windows of lags + 1 consecutive rows. So the products
of the windows' sums are the rows' products under Bartlett's weights, times lags + 1.
"""

from dataclasses import dataclass

from gradfit.backends.arrays import Array, stack_rows
from gradfit.backends.regressors import gram, window_sums


@dataclass(frozen=True)
class MovingSums:
    """Of a run of rows. `a + b` is that of a's rows followed by b's."""

    lags: int
    products: Array
    """Of the sums over the windows that lie wholly within the run."""
    head: Array
    tail: Array
    """The first and the last `lags` rows, or all if there are fewer."""

    @classmethod
    def of(cls, rows: Array, lags: int) -> "MovingSums":
        products = gram(window_sums(rows, lags + 1))
        return cls(lags, products, rows[:lags].copy(), _last(rows, lags).copy())

    def __add__(self, later: "MovingSums") -> "MovingSums":
        lags = self.lags
        across = gram(window_sums(stack_rows([self.tail, later.head]), lags + 1))
        head = stack_rows([self.head, later.head[: lags - self.head.shape[0]]])
        tail = stack_rows([_last(self.tail, lags - later.tail.shape[0]), later.tail])
        return MovingSums(lags, self.products + (later.products + across), head, tail)

    def padded(self) -> "MovingSums":
        """With the windows that reach past both ends. The run must have `lags` rows or more."""
        zeros = MovingSums.of(0 * self.head, self.lags)
        return zeros + self + zeros


def _last(rows: Array, count: int) -> Array:
    return rows[max(rows.shape[0] - count, 0) :]
