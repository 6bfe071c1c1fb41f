"""A bounded, uniform sample of the rows, for pictures. Samples of two parts add with `+`."""

import math
from dataclasses import dataclass
from itertools import count

import numpy as np

from gradfit.backends.arrays import entries_per_row, is_on_device, to_host
from gradfit.backends.blocks import Block

MOST_ROWS = 2000
_LEAST_ROWS = 200
_MOST_CELLS = 50_000


@dataclass(frozen=True)
class Sample:
    """A part starts as its own sample, so that only the rows which are drawn are ever copied."""

    rows: Block
    n_drawn_from: int

    def bounded(self) -> "Sample":
        """At most a few thousand rows, in memory of their own, which the caller cannot change."""
        rows, size = self.rows, _capacity(self.rows)
        if is_on_device(rows.X):
            # Evenly spaced rows need no indices sent to the device. Periods are seldom prime to 30.
            stride = next(k for k in count(-(-len(rows) // size)) if math.gcd(k, 30) == 1)
            rows = on_host(rows.apply(lambda array: array[::stride, ...]))
        elif len(rows) > size:
            rows = _drawn(rows, size, np.random.default_rng(self.n_drawn_from))
        return Sample(rows.apply(lambda array: array.copy()), self.n_drawn_from)

    def __add__(self, other: "Sample") -> "Sample":
        n_rows = self.n_drawn_from + other.n_drawn_from
        size, mine, theirs = _capacity(self.rows), self.rows, other.rows
        if len(mine) + len(theirs) > size:
            rng = np.random.default_rng(n_rows)
            n_mine = rng.binomial(size, self.n_drawn_from / n_rows)
            n_mine = min(max(n_mine, size - len(theirs)), len(mine))
            mine, theirs = _drawn(mine, n_mine, rng), _drawn(theirs, size - n_mine, rng)
        return Sample(Block.join([mine, theirs]), n_rows)


def on_host(rows: Block) -> Block:
    return rows.apply(lambda array: to_host(array) if is_on_device(array) else array)


def _drawn(rows: Block, size: int, rng: np.random.Generator) -> Block:
    return rows.take(rng.choice(len(rows), size, replace=False, shuffle=False))


def _capacity(block: Block) -> int:
    """Fewer for wide rows."""
    width = entries_per_row(block.X)
    return min(MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // width))
