"""Decide which rows a fit can use, and keep count of the rest."""

from collections import Counter
from dataclasses import dataclass, field, fields, replace

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import to_host
from gradfit.backends.extent import Extent
from gradfit.cached import cached_property
from gradfit.design.design import Design
from gradfit.errors import DataError
from gradfit.inputs.entries import not_finite
from gradfit.inputs.records import Records
from gradfit.messages import Caution, Message, sentences
from gradfit.tables import Skipped


class TooFewRowsError(DataError):
    """Not enough rows were left to fit."""


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows."""

    n_read: int
    """The rows that reached screening. Those in `left_out` did not."""
    n_incomplete: int = 0
    n_weightless: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    """By column, the missing numbers for which a row was left out."""
    filled: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    """As in `Records`."""
    skipped: Skipped = field(default_factory=Skipped)
    remarks: tuple[Message, ...] = ()
    extent: Extent | None = None
    """The ranges of `Records.indirect` in the rows that were kept."""

    @classmethod
    def all_kept(cls, records: Records) -> "RowCounts":
        return cls(
            len(records),
            left_out=records.left_out,
            skipped=records.skipped,
            remarks=records.notes,
            extent=Extent.of(records.indirect, records.weights),
        )

    def __add__(self, other: "RowCounts") -> "RowCounts":
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        return RowCounts(
            *(left + right if left and right else left or right for left, right in pairs)
        )

    @property
    def n_kept(self) -> int:
        return self.n_read - self.n_incomplete - self.n_weightless

    def left_out_notes(self) -> list[Message]:
        total = self.n_read + self.left_out.total()
        # Sorted, since the order in which reasons were met depends on where the parts are cut.
        reasons = sorted(self.left_out, key=lambda reason: (reason != "where", reason))
        left_out_notes = [
            _left_out_note(reason, self.left_out[reason], total) for reason in reasons
        ]
        if self.n_incomplete:
            left_out_notes.append(
                Caution(
                    "Left out {n} of {total:# row|# rows} for a missing value: {columns:50}.",
                    n=self.n_incomplete,
                    total=total,
                    columns=_by_column(self.gaps),
                )
            )
        if self.n_weightless:
            left_out_notes.append(_left_out_note("weight", self.n_weightless, total))
        return left_out_notes

    def notes(self) -> list[Message]:
        """All notes on the rows. Those about rows that were left out are cautions."""
        if self.n_kept == self.n_read and not (self.remarks or self.left_out or self.filled):
            return [*self._skipped_notes]
        notes = [*self.remarks, *self._skipped_notes, *self.left_out_notes()]
        if columns := _by_column(self.filled):
            notes.append(
                Message("Filled missing values with the mean: {columns:50}.", columns=columns)
            )
        return notes

    @cached_property
    def _skipped_notes(self) -> list[Message]:
        return self.skipped.notes()

    def require(self, n_rows: int) -> None:
        """Raise unless this many rows were kept."""
        if self.n_kept >= n_rows:
            return
        problem = Message(
            "A fit needs at least {least:# row|# rows}, and this has {n}.",
            least=n_rows,
            n=self.n_kept,
        )
        advice = [Message("Exclude the columns with most gaps, or set missing to mean.")]
        left_out_notes = [*self._skipped_notes, *self.left_out_notes()]
        raise TooFewRowsError(sentences([problem, *left_out_notes, *advice * bool(self.gaps)]))


def _left_out_note(reason: str, n: int, total: int) -> Message:
    counts = {"n": n, "total": total}
    if reason == "where":
        return Caution(
            "Left out {n} of {total:# row|# rows} for not meeting the where condition.", **counts
        )
    if reason == "weight":
        return Caution("Left out {n} of {total:# row|# rows} for a weight of zero.", **counts)
    if reason == "unseen":
        return Caution(
            "Left out {n} of {total:# row|# rows} for a level not seen in training.", **counts
        )
    return Caution(
        "Left out {n} of {total:# row|# rows} for a missing label in {role}.", role=reason, **counts
    )


def _by_column(counts: Counter[str]) -> list[Message]:
    return [Message("{n} in {name:q}", n=n, name=name) for name, n in counts.most_common()]


def screen(design: Design, missing: str, records: Records) -> tuple[Records, RowCounts]:
    """Drop the rows with no weight or with gaps. Raise for infinity or a bad weight."""
    keep = np.ones(len(records), dtype=bool)
    if records.weights is not None:
        keep = _has_weight(records)
    n_weightless = len(records) - int(np.count_nonzero(keep))
    gaps: Counter[str] = Counter()
    filled: Counter[str] = Counter()
    has_weight = keep.copy()
    for names, matrix, fills in (
        ([design.target], records.y[:, None], False),
        (design.numeric, records.numbers, missing == "mean"),
    ):
        rows, columns, values = not_finite(matrix)
        fatal = np.flatnonzero((np.isinf(values) | (missing == "error")) & has_weight[rows])
        if len(fatal):
            first = fatal[rows[fatal].argmin()]
            place = records.locate(int(rows[first]))
            raise _bad_value(design, names[columns[first]], place, values[first])
        counts = np.bincount(columns[(keep if fills else has_weight)[rows]])
        found = {names[column]: int(counts[column]) for column in np.flatnonzero(counts).tolist()}
        if fills:
            filled.update({x: n for x, n in found.items() if x not in design.only_in_categories})
        else:
            gaps.update(found)
            keep[rows] = False
    n_left_out = len(records) - int(np.count_nonzero(keep))
    kept = records.take(np.flatnonzero(keep)) if n_left_out else records
    row_counts = replace(
        RowCounts.all_kept(kept),
        n_read=len(records),
        n_incomplete=n_left_out - n_weightless,
        n_weightless=n_weightless,
        gaps=gaps,
        filled=filled,
    )
    return kept, row_counts


def _has_weight(records: Records) -> NDArray[np.bool_]:
    weights = to_host(records.weights)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise bad_weight(records, int(bad[0]))
    return weights > 0


def bad_weight(records: Records, row: int) -> DataError:
    value = float(to_host(records.weights)[row])
    return DataError(
        "The weight in {place} is {value}. Weights must be finite and not negative; a weight of 0 "
        "leaves a row out.",
        place=records.locate(row),
        value=Message("missing") if np.isnan(value) else value,
    )


def _bad_value(design: Design, name: str, place: Message, value: float) -> DataError:
    if np.isnan(value):
        return DataError(
            "Column {name:q} has a missing value (NaN) in {place}. Fill it in, or set missing to "
            "drop or mean.",
            name=name,
            place=place,
        )
    if design.log_target if name == design.target else name not in design.inputs:
        return DataError(
            "The term {name:q} has no finite value in {place}, as with a logarithm of zero or "
            "less, or a division by zero. Correct the row, leave it out with where, or use another "
            "term.",
            name=name,
            place=place,
        )
    return infinite_value(name, place)


def infinite_value(name: str, place: Message) -> DataError:
    return DataError(
        "Column {name:q} has infinity in {place}. Correct or remove the row.",
        name=name,
        place=place,
    )
