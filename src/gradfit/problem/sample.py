"""A bounded, uniform sample of the rows, for pictures. Samples of two parts add with `+`."""

from dataclasses import dataclass

import numpy as np

from gradfit.arrays import is_on_device, is_sparse, to_host
from gradfit.design.blocks import Block

MOST_ROWS = 2000
_LEAST_ROWS = 200
_MOST_CELLS = 50_000


@dataclass(frozen=True)
class Sample:
    rows: Block
    n_drawn_from: int

    @classmethod
    def of(cls, block: Block) -> "Sample":
        n_rows, size = len(block), _capacity(block)
        if n_rows > size:
            block = block.take(np.random.default_rng(n_rows).choice(n_rows, size, replace=False))
        if is_on_device(block.X):
            block = block.apply(to_host)
        # A copy, since the caller may change their array after the fit.
        return cls(block.apply(lambda array: array.copy()), n_rows)

    def __add__(self, other: "Sample") -> "Sample":
        n_rows = self.n_drawn_from + other.n_drawn_from
        size, mine, theirs = _capacity(self.rows), self.rows, other.rows
        if len(mine) + len(theirs) > size:
            rng = np.random.default_rng(n_rows)
            drawn = rng.binomial(size, self.n_drawn_from / n_rows)
            drawn = min(max(drawn, size - len(theirs)), len(mine))
            mine = mine.take(rng.permutation(len(mine))[:drawn])
            theirs = theirs.take(rng.permutation(len(theirs))[: size - drawn])
        return Sample(Block.join([mine, theirs]), n_rows)


def _capacity(block: Block) -> int:
    if is_sparse(block.X):
        return MOST_ROWS
    return min(MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // int(block.X.shape[1])))
