"""A bounded, uniform sample of the rows, for pictures. Samples of two parts add with `+`."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import entries_per_row, on_host
from gradfit.backends.blocks import Block

MOST_ROWS = 2000
_LEAST_ROWS = 200
_MOST_CELLS = 50_000
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fall evenly between whole numbers. They serve as draws, at far less cost."""
_DRAWS = np.arange(MOST_ROWS) ** 2 * _GOLDEN % 1


@dataclass(frozen=True)
class Sample:
    """A part starts as its own sample, so that only the rows which are drawn are ever copied."""

    rows: Block
    n_drawn_from: int

    def bounded(self) -> "Sample":
        """At most a few thousand rows, in memory of their own, which the caller cannot change."""
        rows, size = self.rows, _capacity(self.rows)
        kept = (
            _drawn(rows, size, self.n_drawn_from).apply(on_host)
            if len(rows) > size
            else rows.apply(lambda array: on_host(array).copy())
        )
        return Sample(kept, self.n_drawn_from)

    def __add__(self, other: "Sample") -> "Sample":
        n_rows = self.n_drawn_from + other.n_drawn_from
        size, mine, theirs = _capacity(self.rows), self.rows, other.rows
        if len(mine) + len(theirs) > size:
            n_mine = int(size * self.n_drawn_from / n_rows + n_rows * _GOLDEN % 1)
            n_mine = min(max(n_mine, size - len(theirs)), len(mine))
            mine, theirs = _drawn(mine, n_mine, n_rows), _drawn(theirs, size - n_mine, n_rows)
        return Sample(Block.join([mine, theirs]), n_rows)


def _drawn(rows: Block, size: int, seed: int) -> Block:
    """One row from each of `size` equal runs, which start from a place that `seed` sets."""
    bounds = np.arange(size + 1) * len(rows) // max(size, 1)
    places = bounds[:-1] + (_DRAWS[:size] * (bounds[1:] - bounds[:-1])).astype(np.intp)
    places += int(seed * 2**0.5 % 1 * len(rows))
    places[places >= len(rows)] -= len(rows)
    return rows.take(places)


def _capacity(block: Block) -> int:
    """Fewer for wide rows."""
    width = entries_per_row(block.X)
    return min(MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // max(width, 1)))
