"""Rows that add up the others, told by their arithmetic: a first or last row, and subtotals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.arrays import Floats
from gradfit.source import Source
from gradfit.tables import Chunk, Labels, total_labels
from gradfit.wording import counted, listed, quoted

# Among fewer values than this, as in 1, 2, 3, a sum can be chance.
_LEAST_SUMMANDS = 4
# A sheet adds up numbers that it then shows rounded. A label earns more benefit of the doubt.
_ROUNDING, _LABELLED_ROUNDING = 1e-4, 1e-3
_MOST_LEVELS = 3  # Of subtotals within subtotals.
_NAMED_LABELS = 3


@dataclass(frozen=True)
class Ledger:
    """What some consecutive rows add up to. The arrays have an entry for each of `names`.

    The three sums have one more, at the end, which counts their rows.
    """

    names: tuple[str, ...]
    first: Floats
    last: Floats
    low: Floats
    n_nonzero: NDArray[np.intp]
    labelled: Floats
    """The sum of the rows that are labelled as totals."""
    plain: Floats
    """The sum of the others."""
    tail: Floats
    """The part of `plain` that is below the last labelled row."""
    labels: tuple[str, ...]
    """The first few labels."""

    @classmethod
    def of(cls, chunk: Chunk, names: Sequence[str] = ()) -> "Ledger | None":
        """For these numeric columns, or all. None if there are no rows."""
        if not chunk.n_rows:
            return None
        names = tuple(names or chunk.numbers)
        values = np.ones((len(names) + 1, chunk.n_rows))
        for row, name in zip(values, names, strict=False):
            row[:] = chunk.numbers[name]
        values[np.isnan(values)] = 0
        marked, labels = _labelled(chunk)
        total, labelled = values.sum(axis=1), values[:, marked].sum(axis=1)
        tail = values[:, marked[-1] + 1 :].sum(axis=1) if len(marked) else total
        columns = values[:-1]
        ends = columns[:, 0].copy(), columns[:, -1].copy()
        spread = columns.min(axis=1), (columns != 0).sum(axis=1)
        return cls(names, *ends, *spread, labelled, total - labelled, tail, labels)

    def __add__(self, below: "Ledger") -> "Ledger":
        return Ledger(
            self.names,
            self.first,
            below.last,
            np.minimum(self.low, below.low),
            self.n_nonzero + below.n_nonzero,
            self.labelled + below.labelled,
            self.plain + below.plain,
            below.tail if below.labels else self.tail + below.tail,
            tuple(dict.fromkeys(self.labels + below.labels))[: _NAMED_LABELS + 1],
        )

    @property
    def n_rows(self) -> int:
        return int(self.plain[-1] + self.labelled[-1])

    @property
    def suggests_totals(self) -> bool:
        return bool(self.labels or self.summed_by(self.first) or self.summed_by(self.last))

    def summed_by(self, row: Floats) -> list[str]:
        """The columns in which this row is the sum of all others, or of the unlabelled others.

        Only amounts count: with signs mixed, a sum is no larger than any other value.
        """
        plain, margin = self.plain[:-1] - 2 * row, _ROUNDING * row
        equal = (abs(plain) < margin) | (abs(plain + self.labelled[:-1]) < margin)
        return self._named(equal & (self.low >= 0) & (self.n_nonzero > _LEAST_SUMMANDS))

    def summed_by_labelled(self) -> list[str]:
        """The columns in which the labelled rows hold every other row once for each level.

        The last group may have none: the reader has left it out if it closed the table.
        """
        found = np.zeros(len(self.names), bool)
        for covered in (self.plain, self.plain - self.tail):
            for n_levels in range(1, _MOST_LEVELS + 1):
                expected = n_levels * covered
                # Equally many ordinary rows would have the same sum too, in a column of years.
                if covered[-1] >= _LEAST_SUMMANDS and self.labelled[-1] <= 0.75 * expected[-1]:
                    found |= (abs(self.labelled - expected) < _LABELLED_ROUNDING * abs(expected))[
                        :-1
                    ]
        return self._named(found)

    def _named(self, chosen: NDArray[np.bool_]) -> list[str]:
        return [name for name, is_chosen in zip(self.names, chosen, strict=True) if is_chosen]


class Audit(NamedTuple):
    """A table's rows without its totals."""

    chunks: Source[Chunk]
    n_left_out: int = 0
    notes: tuple[str, ...] = ()


def without_totals(chunks: Source[Chunk], target: str) -> Audit:
    """It takes a pass over the rows, and another if the first or the last is a total."""
    ledger = chunks.reduce(Ledger.of)
    assert ledger is not None
    n_ends = 0
    for at, row in ((ledger.n_rows - 1, ledger.last), (0, ledger.first)):
        summed = ledger.summed_by(row)
        if target in summed and len(summed) > 1 and not n_ends:
            chunks = chunks.numbered(_n_rows).map(partial(_without_row, at, summed))
            n_ends = 1
    if n_ends and ledger.labels:
        ledger = chunks.reduce(Ledger.of) or ledger
    if not ledger.labels:
        return Audit(chunks, n_ends)
    n_labelled, summed = int(ledger.labelled[-1]), ledger.summed_by_labelled()
    labels = [*map(quoted, ledger.labels[:_NAMED_LABELS])]
    labels += ["the like"] * (len(ledger.labels) > _NAMED_LABELS)
    rows = f"{counted(n_labelled, 'row')} labelled {listed(labels)}"
    if target not in summed and len(summed) < 2:
        note = (
            f"Kept {rows} as data, since the other rows do not add up to that. Remove any totals."
        )
        return Audit(chunks, n_ends, (note,))
    note = (
        f"Left out {rows} as totals: the other rows add up to that in "
        f"{listed([*map(quoted, summed)])}. To keep such a row as data, change its label."
    )
    return Audit(chunks.map(_without_labelled), n_ends + n_labelled, (note,))


def _labelled(chunk: Chunk) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """The rows that some text calls a total, and the first few such texts."""
    marked, labels = np.empty(0, np.intp), list[str]()
    for column in chunk.labels.values():
        if codes := total_labels(column.levels):
            rows = np.flatnonzero(np.isin(column.codes, codes))
            marked = np.union1d(marked, rows)
            labels += [column.levels[code] for code in dict.fromkeys(column.codes[rows].tolist())]
    return marked, tuple(dict.fromkeys(labels))[: _NAMED_LABELS + 1]


def _n_rows(chunk: Chunk) -> int:
    return chunk.n_rows


def _without_row(at: int, summed: Sequence[str], numbered: tuple[int, Chunk]) -> Chunk:
    start, chunk = numbered
    if not start <= at < start + chunk.n_rows:
        return chunk
    note = (
        f"Left out {chunk.locate(at - start)} as a totals row: it is the sum of the other rows in "
        f"{listed([*map(quoted, summed)])}. If it is data, move it among them."
    )
    return _without(replace(chunk, notes=(note, *chunk.notes)), np.array([at - start]))


def _without_labelled(chunk: Chunk) -> Chunk:
    return _without(chunk, _labelled(chunk)[0])


def _without(chunk: Chunk, rows: NDArray[np.intp]) -> Chunk:
    kept = np.delete(np.arange(chunk.n_rows), rows)
    return replace(
        chunk,
        n_rows=len(kept),
        numbers={name: values[kept] for name, values in chunk.numbers.items()},
        labels={name: Labels(each.codes[kept], each.levels) for name, each in chunk.labels.items()},
        locate=lambda row: chunk.locate(int(kept[row])),
    )
