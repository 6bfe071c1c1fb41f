"""Watch a pass for rows that may summarise others, find them, and say what was left out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.names import level_key
from gradfit.inputs.summaries.evidence import UNLABELLED_BITS, Mask, are_summaries, could_be_sum
from gradfit.inputs.summaries.segments import Segments, labels_in
from gradfit.messages import Caution, Message, Private
from gradfit.tables import Chunk
from gradfit.tables.cells.summary_labels import Label, label_of

Indices = NDArray[np.intp]


class SummaryRowsSuspectedError(DataError):
    """Ends a pass that may have met a summary row. It never reaches the user."""


def watch(target: str, chunk: Chunk) -> Chunk:
    """The chunk, unless it has a label, or a first or last row that could be the table's sum."""
    values = np.asarray(chunk.numbers[target], np.float64)
    squares: Any = values @ values
    if np.isnan(squares):
        squares = np.nansum(values**2)
    ends = values[[0, -1]] if chunk.n_rows else values
    if could_be_sum(ends, squares - ends**2).any() or labels_in(chunk)[0]:
        raise SummaryRowsSuspectedError("Some rows may summarise others.")
    return chunk


def _label(text: str | None) -> Label:
    return label_of(text or "") or Label("", False, UNLABELLED_BITS)


@dataclass(frozen=True)
class SummaryRows:
    """The rows to leave out."""

    rows: Indices
    notes: tuple[Message, ...] = ()
    unchecked: float = np.inf
    """In a table with too many candidates, the row from which labels alone decide."""
    statistics: frozenset[str] = frozenset()
    """The statistics whose labels proved right in the rows before that."""
    ignored: frozenset[str] = frozenset()
    """The columns whose labels do not count."""

    def within(self, start: int, chunk: Chunk) -> Indices:
        """The positions of those in a chunk that starts at this row of the table."""
        first, last = self.rows.searchsorted([start, start + chunk.n_rows])
        rows = self.rows[first:last] - start
        if self.unchecked < start + chunk.n_rows:
            further = [
                row
                for row, text in labels_in(chunk, self.ignored)[0].items()
                if start + row >= self.unchecked
                and ((label := _label(text)).is_certain or label.statistic in self.statistics)
            ]
            rows = np.union1d(rows, further).astype(np.intp)
        return rows


def find(chunks: Parts[Chunk], target: str, spared: Collection[str] = ()) -> SummaryRows:
    """Read the table for its summary rows. Those with a `spared` label are left in."""
    segments = chunks.reduce(partial(Segments.of, target, ()))
    if segments is None:
        return SummaryRows(np.empty(0, np.intp))
    # A label that nearly every row has, as when a whole column says "All", marks no summary.
    n_rows = segments.sizes.sum()
    if ignored := frozenset(name for name, n in segments.n_labelled.items() if n > 0.75 * n_rows):
        segments = chunks.reduce(partial(Segments.of, target, ignored))
        assert segments is not None
    texts, sizes = segments.texts, segments.sizes
    labels: Any = Label._make(map(np.array, zip(*map(_label, texts), strict=True)))
    with np.errstate(all="ignore"):
        found = are_summaries(segments.statistics, texts, labels)
    is_spared = np.isin([level_key(text or "") for text in texts], [*map(level_key, spared)])
    found, doubted = found & ~is_spared, ~found & ~is_spared & (labels.statistic != "")
    starts = sizes.cumsum() - sizes
    summary = SummaryRows(starts[found], ignored=ignored)
    n_labelled = int(np.count_nonzero(texts[found]))
    if len(unchecked := np.flatnonzero(np.equal(texts, None))):  # type: ignore[call-overload]
        checked, held = labels.statistic[: unchecked[0]], found[: unchecked[0]]
        proved = {name for name in set(checked) if name and held[checked == name].mean() > 0.9}
        summary = replace(summary, unchecked=starts[unchecked[0]], statistics=frozenset(proved))
        doubted[unchecked[0] :] = False
        numbered = chunks.numbered(lambda chunk: chunk.n_rows)
        n_labelled += numbered.reduce(lambda pair: len(summary.within(*pair))) - len(summary.rows)
    # `Total knee` or `Average` needs no remark, unless others like it proved to be summaries.
    is_likely = np.isin(labels.statistic, labels.statistic[found])
    is_likely[-1] |= labels.is_bare[-1] and np.count_nonzero(texts == texts[-1]) == 1
    doubted &= is_likely | (labels.is_bare & (labels.statistic == "sum"))
    doubted &= [text not in segments.unreadable for text in texts]
    notes = [*_notes(texts, found, n_labelled)]
    if doubted.any():
        note = Message(
            "Kept as data the rows labelled {labels:q4}, whose numbers do not match those of the "
            "rows around them. If they are summaries, leave them out with where.",
            labels=Private([*dict.fromkeys(texts[doubted])]),
        )
        notes.append(note.as_caution() if is_likely[doubted].any() else note)
    return replace(summary, notes=tuple(notes))


def _notes(texts: NDArray[Any], found: Mask, n_labelled: int) -> Iterator[Message]:
    if n_labelled:
        yield Caution(
            "Left out {n:# row that summarises|# rows that summarise} others: {labels:q4}. To fit "
            "every row, set totals to keep.",
            n=n_labelled,
            labels=Private([*dict.fromkeys(filter(None, texts[found]))]),
        )
    if found[0] and not texts[0]:
        yield Caution(
            "Left out the first row, which is the total of the others. To fit every row, set "
            "totals to keep."
        )
    if found[-1] and not texts[-1]:
        yield Caution(
            "Left out the last row, which is the total of the others. To fit every row, set "
            "totals to keep."
        )
