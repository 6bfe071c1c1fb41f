"""What a table's rows add up to, in a form that merges with `+`: enough to tell its totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.arrays import Floats
from gradfit.tables import Chunk, total_labels

_MOST_MARKED_CELLS = 1_000_000


class Marked(NamedTuple):
    """The rows that some text calls a total, in order."""

    rows: NDArray[np.intp]
    labels: NDArray[Any]
    values: Floats
    above: Floats
    """For each, the sum of all unmarked rows above it."""


@dataclass(frozen=True)
class Ledger:
    """Of some consecutive rows. Each sum has an entry for each of `names`, and then counts rows."""

    names: tuple[str, ...]
    first: Floats
    last: Floats
    low: Floats
    total: Floats
    unmarked: Floats
    squares: Floats
    """Of the unmarked rows."""
    marked: Marked
    """Only the first million cells' worth, so that memory is bounded."""

    @classmethod
    def of(cls, chunk: Chunk, names: Sequence[str] = ()) -> "Ledger | None":
        """For these numeric columns, or all. A gap counts as zero. None if there are no rows."""
        if not chunk.n_rows:
            return None
        names = tuple(names or chunk.numbers)
        values = np.ones((chunk.n_rows, len(names) + 1), order="F")
        for position, name in enumerate(names):
            values[:, position] = chunk.numbers[name]
        values[np.isnan(values)] = 0
        first, last, low, total = values[0].copy(), values[-1].copy(), values.min(0), values.sum(0)
        rows, labels = _marked_rows(chunk)
        own = values[rows]
        values[rows] = 0
        marked = Marked(rows, labels, own, values.cumsum(0)[rows] if len(rows) else own)
        squares = np.einsum("ij,ij->j", values, values)
        return cls(names, first, last, low, total, total - own.sum(0), squares, marked)

    def __add__(self, below: "Ledger") -> "Ledger":
        marked, later = self.marked, below.marked
        if len(later.rows) and marked.values.size < _MOST_MARKED_CELLS:
            later = later._replace(rows=later.rows + self.n_rows, above=later.above + self.unmarked)
            marked = Marked(*map(np.concatenate, zip(marked, later, strict=True)))
        return Ledger(
            self.names,
            self.first,
            below.last,
            np.minimum(self.low, below.low),
            self.total + below.total,
            self.unmarked + below.unmarked,
            self.squares + below.squares,
            marked,
        )

    @property
    def n_rows(self) -> int:
        return int(self.total[-1])

    @property
    def n_marked(self) -> int:
        return int(self.total[-1] - self.unmarked[-1])


def _marked_rows(chunk: Chunk) -> tuple[NDArray[np.intp], NDArray[Any]]:
    found: dict[int, str] = {}
    for column in chunk.labels.values():
        if codes := total_labels(column.levels):
            rows = np.flatnonzero(np.isin(column.codes, codes))
            texts = (column.levels[code] for code in column.codes[rows].tolist())
            found.update(zip(rows.tolist(), texts, strict=True))
    order = sorted(found)
    return np.array(order, np.intp), np.array([found[row] for row in order], object)
