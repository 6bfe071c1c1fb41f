"""Rows that add up others, told by their arithmetic: a first or last row, and subtotals."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.parts import Parts
from gradfit.inputs.column_sums import ColumnSums
from gradfit.tables import Chunk, Labels, is_total_label
from gradfit.wording import counted, listed, quoted

# A sheet adds up numbers that it then shows rounded. A label earns more benefit of the doubt.
_ROUNDING, _LABELLED_ROUNDING = 1e-4, 5e-3
# By (Σv)² / Σv². Each of 1, 2, 4, 8, … is nearly the sum of those before, which count as 3.
_LEAST_SUMMANDS = 3.2
_SMALL_COUNTS = np.arange(20)  # These are too often equal to be evidence alone.
# A row that merely equals its neighbour may be a rival's price. It counts among real sums only.
_MOST_PER_PROOF = 4
_MOST_LEVELS = 4  # Of subtotals within subtotals.


class Audit(NamedTuple):
    """A table's rows without its totals."""

    chunks: Parts[Chunk]
    n_left_out: int
    notes: list[str]


def may_have_totals(ledger: ColumnSums | None) -> bool:
    """Going by a ledger of the target alone."""
    return ledger is not None and bool(
        ledger.n_marked or _summed_by(ledger.first, ledger) or _summed_by(ledger.last, ledger)
    )


def without_totals(chunks: Parts[Chunk], target: str) -> Audit:
    ledger, n_ends = chunks.reduce(ColumnSums.of), 0
    if ledger is None:
        return Audit(chunks, 0, [])
    for at, row in ((ledger.n_rows - 1, ledger.last), (0, ledger.first)):
        summed = _summed_by(row, ledger)
        if target in summed and _differ([*summed.values()]):
            chunks, n_ends = chunks.numbered(_n_rows).map(partial(_without_end, at, [*summed])), 1
            break
    if n_ends and ledger.n_marked:
        ledger = chunks.reduce(ColumnSums.of) or ledger
    is_total, notes = _subtotals(ledger, ledger.names.index(target)), []
    rows, labels = ledger.marked.rows[is_total], ledger.marked.labels
    if len(rows):
        chunks = chunks.numbered(_n_rows).map(partial(_without, rows))
        notes.append(
            f"Left out {counted(len(rows), 'row')} labelled {_listed(labels[is_total])}, as totals "
            "of the neighbouring rows. To keep such a row as data, change its label."
        )
    # A label such as `Total knee` needs no remark, unless others like it proved to be totals.
    doubted = [label for label in set(labels[~is_total]) if len(rows) or is_total_label(label)]
    if doubted or (len(rows) and ledger.n_marked > len(labels)):
        notes.append(kept_note(sorted(doubted or set(labels))))
    return Audit(chunks, n_ends + len(rows), notes)


def kept_note(labels: Sequence[str]) -> str:
    return f"Kept as data the rows labelled {_listed(labels)}. Remove any that sum up others."


def _listed(texts: Iterable[str]) -> str:
    return listed([*map(quoted, dict.fromkeys(texts))], 4)


def _summed_by(row: Floats, ledger: ColumnSums) -> dict[str, float]:
    """The columns in which this row is the sum of all others, or of the unmarked others.

    Each comes with a figure for its shape, which no unit changes. Only amounts count: with signs
    mixed, a sum is no larger than any other value.
    """
    miss = np.minimum(abs(ledger.total - 2 * row), abs(ledger.unmarked - 2 * row))
    is_spread = row**2 > _LEAST_SUMMANDS * (ledger.squares - row**2)
    is_sum = (miss < _ROUNDING * row) & (ledger.low >= 0) & is_spread
    return {ledger.names[j]: ledger.squares[j] / row[j] ** 2 for j in np.flatnonzero(is_sum[:-1])}


def _differ(shapes: Sequence[float]) -> bool:
    """Whether some column is no multiple of another, and so a second witness."""
    return max(shapes) - min(shapes) > 1e-13


def _subtotals(ledger: ColumnSums, target: int) -> NDArray[np.bool_]:
    """Which marked rows are the sum of the group above them, or of the group below.

    A group ends at a marked row. Once the innermost subtotals are known they end no group, and so
    on outwards. Among many rows some match by chance, so at least half of them have to.
    """
    marked = ledger.marked
    is_total, is_proved = np.zeros((2, len(marked.rows)), bool)
    evidence = 0.0
    for _ in range(_MOST_LEVELS):
        left = np.flatnonzero(~is_total)
        own, above = marked.values[left, :-1], marked.above[left]
        bounds = np.vstack([np.zeros_like(ledger.unmarked), above, ledger.unmarked])
        # The nearest bounds that have unmarked rows between them and this row.
        before = np.maximum(bounds[:, -1].searchsorted(above[:, -1], "left") - 1, 0)
        after = np.minimum(bounds[:, -1].searchsorted(above[:, -1], "right"), len(bounds) - 1)
        for group in (above - bounds[before], bounds[after] - above):
            equal = abs(own - group[:, :-1]) < _LABELLED_ROUNDING * abs(own)
            # A group of one row proves nothing: its year and month are its neighbour's too.
            is_group, is_twice = group[:, -1] > 1, equal.sum(axis=1) > 1
            by_target = equal[:, target] & (is_twice | ~np.isin(own[:, target], _SMALL_COUNTS))
            found = (by_target | (is_twice & is_group)) & ~is_total[left]
            evidence += (group[:, -1] + is_twice)[found & is_group].sum()
            is_total[left[found]] = is_proved[left[found & is_group]] = True
    if is_total.sum() > _MOST_PER_PROOF * is_proved.sum():
        is_total = is_proved
    return is_total & (evidence >= 4 and 2 * is_total.sum() >= len(is_total))


def _n_rows(chunk: Chunk) -> int:
    return chunk.n_rows


def _without_end(at: int, summed: Sequence[str], numbered: tuple[int, Chunk]) -> Chunk:
    start, chunk = numbered
    if not start <= at < start + chunk.n_rows:
        return chunk
    note = (
        f"Left out {chunk.locate(at - start)} as a totals row: it is the sum of the other rows in "
        f"{_listed(summed)}. If it is data, move it among them."
    )
    return _without(np.array([at]), (start, replace(chunk, notes=(note, *chunk.notes))))


def _without(rows: NDArray[np.intp], numbered: tuple[int, Chunk]) -> Chunk:
    start, chunk = numbered
    first, stop = rows.searchsorted([start, start + chunk.n_rows])
    kept = np.delete(np.arange(chunk.n_rows), rows[first:stop] - start)
    return replace(
        chunk,
        n_rows=len(kept),
        numbers={name: values[kept] for name, values in chunk.numbers.items()},
        labels={name: Labels(each.codes[kept], each.levels) for name, each in chunk.labels.items()},
        locate=lambda row: chunk.locate(int(kept[row])),
    )
