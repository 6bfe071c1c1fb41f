"""What a table's rows add up to, in a form that merges with `+`: enough to tell its totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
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
class ColumnSums:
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
    def of(cls, chunk: Chunk, names: Sequence[str] = ()) -> "ColumnSums | None":
        """For these numeric columns, or all. A gap counts as zero. None if there are no rows."""
        if not chunk.n_rows:
            return None
        names = tuple(names or chunk.numbers)
        rows, labels = _marked_rows(chunk)
        figures = [_figures(chunk.numbers[name], rows) for name in names]
        n_rows, ones = chunk.n_rows, np.ones(len(rows))
        counts = [1, 1, 1, n_rows, n_rows - len(rows)], ones, rows - np.arange(len(rows))
        sums, own, above = (np.array(each, float).T for each in zip(*figures, counts, strict=True))
        first, last, low, total, squares = sums
        marked = Marked(rows, labels, own, above)
        return cls(names, first, last, low, total, total - own.sum(axis=0), squares, marked)

    def __add__(self, below: "ColumnSums") -> "ColumnSums":
        marked, later = self.marked, below.marked
        if len(later.rows) and marked.values.size < _MOST_MARKED_CELLS:
            later = later._replace(rows=later.rows + self.n_rows, above=later.above + self.unmarked)
            marked = Marked(*map(np.concatenate, zip(marked, later, strict=True)))
        return ColumnSums(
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


def _figures(column: NDArray[Any], marked: NDArray[np.intp]) -> tuple[list[Any], Floats, Floats]:
    """One column's entries in a ledger's sums, and in the `values` and `above` of `Marked`."""
    values = np.asarray(column, dtype=np.float64)
    if np.isnan(total := values.sum()):
        values = np.nan_to_num(values)
        total = values.sum()
    unmarked = np.delete(values, marked) if len(marked) else values
    own = above = values[marked]
    if len(marked):
        above = np.append(0, unmarked.cumsum())[marked - np.arange(len(marked))]
    return [values[0], values[-1], values.min(), total, unmarked @ unmarked], own, above


def _marked_rows(chunk: Chunk) -> tuple[NDArray[np.intp], NDArray[Any]]:
    found: dict[int, str] = {}
    for column in chunk.labels.values():
        if codes := total_labels(column.levels):
            rows = np.flatnonzero(np.isin(column.codes, codes))
            texts = (column.levels[code] for code in column.codes[rows].tolist())
            found.update(zip(rows.tolist(), texts, strict=True))
    order = sorted(found)
    return np.array(order, np.intp), np.array([found[row] for row in order], object)
