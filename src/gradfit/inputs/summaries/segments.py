"""A table reduced to its candidate rows, and statistics of the runs of rows between them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.tables import Chunk
from gradfit.tables.cells.summary_labels import label_of, labelled_rows

_MOST_COLUMNS, _MOST_SEGMENTS, _LAST_SEGMENTS = 16, 20_000, 50
ROWS, COUNT, SUM, SQUARES, LOW, HIGH = range(6)
"""The statistics of a segment's column. `COUNT` is that of the values that are not missing."""
_MERGES = (np.add, np.add, np.add, np.add, np.fmin, np.fmax)


def labels_in(chunk: Chunk, ignored: Collection[str] = ()) -> tuple[dict[int, str], Counter[str]]:
    """A label for each row that has any, and how many rows each column labels.

    All captions count as one column, named "".
    """
    columns = {"": chunk.captions, **{name: labelled_rows(x) for name, x in chunk.labels.items()}}
    labels: dict[int, str] = {}
    for name, found in columns.items():
        for row, text in found.items() if name not in ignored else ():
            if row not in labels or ((label := label_of(text)) and label.is_certain):
                labels[row] = text
    return labels, Counter({name: len(found) for name, found in columns.items()})


@dataclass(frozen=True)
class Segments:
    """Each labelled row, the first and the last is a segment. Those of two chunks add with `+`."""

    statistics: Floats
    """Shape (6, segments, columns). The first column is the target."""
    texts: NDArray[Any]
    """A segment's label; "" if it has none; None if it holds the candidates past the limit."""
    n_labelled: Counter[str]
    """By column, how many rows have a label."""
    unreadable: frozenset[str]
    """The labels of bad rows, which are left out whether or not they are summaries."""

    @classmethod
    def of(cls, target: str, ignored: Collection[str], chunk: Chunk) -> "Segments | None":
        if not chunk.n_rows:
            return None
        labels, n_labelled = labels_in(chunk, ignored)
        others = [name for name, each in chunk.numbers.items() if each.ndim == 1 and name != target]
        names = [target, *others][:_MOST_COLUMNS]
        values = np.column_stack([chunk.numbers[name] for name in names]).astype(np.float64)
        single = np.array([0, *labels, chunk.n_rows - 1])
        starts = np.union1d(single, single + 1)[:-1]
        filled = np.nan_to_num(values)
        by_row = np.ones_like(values), 1.0 - np.isnan(values), filled, filled**2, values, values
        texts = np.array([labels.get(start, "") for start in starts.tolist()], object)
        unreadable = frozenset(labels[row] for row in labels.keys() & chunk.bad_rows)
        return cls(merged(by_row, starts), texts, n_labelled, unreadable)._bounded()

    def __add__(self, below: "Segments") -> "Segments":
        statistics = np.concatenate([self.statistics, below.statistics], axis=1)
        texts = np.append(self.texts, below.texts)
        # Rows that were set apart only for ending a chunk join their neighbours again.
        is_plain = texts == ""
        starts = np.flatnonzero(np.r_[True, True, ~(is_plain[1:-1] & is_plain[2:])])
        starts = np.union1d(starts, [len(texts) - 1])
        labels = self.n_labelled + below.n_labelled, self.unreadable | below.unreadable
        return Segments(merged(statistics, starts), texts[starts], *labels)._bounded()

    def _bounded(self) -> "Segments":
        n_segments = len(self.texts)
        if n_segments <= _MOST_SEGMENTS + _LAST_SEGMENTS + 1:
            return self
        starts = np.r_[: _MOST_SEGMENTS + 1, n_segments - _LAST_SEGMENTS : n_segments]
        texts = self.texts[starts]
        texts[_MOST_SEGMENTS] = None
        return replace(self, statistics=merged(self.statistics, starts), texts=texts)

    @property
    def sizes(self) -> NDArray[np.intp]:
        return self.statistics[ROWS, :, 0].astype(np.intp)


def merged(statistics: Any, starts: Any) -> Floats:
    """The statistics of the runs of segments that begin at these positions."""
    return np.array([f.reduceat(each, starts) for f, each in zip(_MERGES, statistics, strict=True)])
