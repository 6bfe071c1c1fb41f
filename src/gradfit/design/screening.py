"""Decide which rows a fit can use, and keep count of the rest."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, as_float, is_sparse, namespace, to_host
from gradfit.backends.parts import combine
from gradfit.design.design import Design
from gradfit.errors import DataError
from gradfit.inputs.column_sums import ColumnSums
from gradfit.inputs.records import Records
from gradfit.wording import counted, listed, quoted

Indices = NDArray[np.integer[Any]]


class TooFewRowsError(DataError):
    """Not enough rows were left to fit."""


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows."""

    n_read: int
    n_incomplete: int = 0
    n_weightless: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    """By column, the missing numbers that cost a row."""
    filled: Counter[str] = field(default_factory=Counter)
    skipped: tuple[str, ...] = ()
    ledger: ColumnSums | None = None
    """What the target adds up to, where the rows are too many to have been checked for totals."""

    @classmethod
    def all_kept(cls, records: Records) -> "RowCounts":
        return cls(len(records), skipped=records.notes, ledger=records.ledger)

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.n_read + other.n_read,
            self.n_incomplete + other.n_incomplete,
            self.n_weightless + other.n_weightless,
            self.gaps + other.gaps,
            self.filled + other.filled,
            self.skipped + other.skipped,
            combine(self.ledger, other.ledger),
        )

    @property
    def n_kept(self) -> int:
        return self.n_read - self.n_incomplete - self.n_weightless

    def losses(self) -> list[str]:
        """Sentences on the rows that were left out."""
        of_all = f"of {counted(self.n_read, 'row')}"
        sentences = []
        if self.n_incomplete:
            sentences.append(
                f"Left out {self.n_incomplete:,} {of_all} for a missing value: "
                f"{_by_column(self.gaps)}."
            )
        if self.n_weightless:
            sentences.append(f"Left out {self.n_weightless:,} {of_all} for a weight of zero.")
        return sentences

    def notes(self) -> list[str]:
        notes = [*self.skipped, *self.losses()]
        if self.filled:
            notes.append(f"Filled missing values with the mean: {_by_column(self.filled)}.")
        return notes

    def require(self, n_rows: int) -> None:
        """Raise unless this many rows were kept."""
        if self.n_kept >= n_rows:
            return
        problem = f"A fit needs at least {counted(n_rows, 'row')}, and this has {self.n_kept}."
        advice = ["Exclude the columns with most gaps, or set missing to mean."] * bool(self.gaps)
        raise TooFewRowsError(" ".join([problem, *self.losses(), *advice]))


def _by_column(counts: Counter[str]) -> str:
    return listed([f"{count:,} in {quoted(name)}" for name, count in counts.most_common()], 50)


def screen(design: Design, missing: str, records: Records) -> tuple[Records, RowCounts]:
    """Drop the rows without weight, and those with gaps. Raise for a value that cannot be."""
    keep = np.ones(len(records), dtype=bool)
    if records.weights is not None:
        keep = _weighty(records)
    n_weightless = len(records) - int(np.count_nonzero(keep))
    gaps: Counter[str] = Counter()
    filled: Counter[str] = Counter()
    weighty = keep.copy()
    for names, matrix, fills in (
        ([design.target], records.y[:, None], False),
        (design.numeric, records.numbers, missing == "mean"),
    ):
        rows, columns, values = not_finite(matrix)
        fatal = np.flatnonzero((np.isinf(values) | (missing == "error")) & weighty[rows])
        if len(fatal):
            first = fatal[rows[fatal].argmin()]
            place = records.locate(int(rows[first]))
            raise _bad_value(design, names[columns[first]], place, values[first])
        counts = np.bincount(columns[(keep if fills else weighty)[rows]])
        found = {names[column]: int(counts[column]) for column in np.flatnonzero(counts).tolist()}
        (filled if fills else gaps).update(found)
        if not fills:
            keep[rows] = False
    n_left_out = len(records) - int(np.count_nonzero(keep))
    counts_of_rows = len(records), n_left_out - n_weightless, n_weightless
    row_counts = RowCounts(*counts_of_rows, gaps, filled, records.notes, records.ledger)
    return records.take(np.flatnonzero(keep)) if n_left_out else records, row_counts


def not_finite(matrix: Array) -> tuple[Indices, Indices, NDArray[Any]]:
    """The row, column and value of each entry that is NaN or infinite."""
    if is_sparse(matrix):
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        rows = np.searchsorted(matrix.indptr, entries, side="right") - 1
        return rows, matrix.indices[entries], matrix.data[entries]
    xp = namespace(matrix)
    finite = xp.isfinite(matrix if xp is np else as_float(matrix))
    if xp.all(finite):
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    (spoilt,) = xp.nonzero(~xp.all(finite, axis=1))
    found = matrix[spoilt] if xp is np else xp.take(matrix, spoilt, axis=0)
    values = to_host(as_float(found))
    rows, columns = np.nonzero(~np.isfinite(values))
    return to_host(spoilt)[rows], columns, values[rows, columns]


def _weighty(records: Records) -> NDArray[np.bool_]:
    weights = to_host(records.weights)
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(bad):
        value = "missing" if np.isnan(weights[bad[0]]) else f"{weights[bad[0]]:g}"
        raise DataError(
            f"The weight in {records.locate(int(bad[0]))} is {value}. Weights must be finite and "
            "not negative; a weight of 0 leaves a row out."
        )
    return weights > 0


def _bad_value(design: Design, name: str, place: str, value: float) -> DataError:
    if np.isnan(value):
        return DataError(
            f"Column {quoted(name)} has a missing value (NaN) in {place}. Fill it in, or set "
            "missing to drop or mean."
        )
    if design.log_target if name == design.target else name not in design.inputs:
        return DataError(
            f"The term {quoted(name)} has no finite value in {place}, as with a logarithm of "
            "zero or less, or a division by zero. Correct the row, or use another term."
        )
    return DataError(f"Column {quoted(name)} has infinity in {place}. Correct or remove the row.")
