"""The rows of a fit, and how a table's chunks become them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.inputs.expressions import Term
from gradfit.inputs.records import Records
from gradfit.inputs.selection import Selection
from gradfit.inputs.summaries import summary_rows
from gradfit.inputs.summaries.summary_rows import SummaryRows, SummaryRowsSuspectedError
from gradfit.inputs.vectors import length
from gradfit.messages import Message
from gradfit.tables import Chunk

_MOST_PIECE_CELLS, _LEAST_PIECE_ROWS = 1 << 22, 256


@dataclass(frozen=True)
class Training:
    """Rows with their target, ready to be screened and encoded."""

    design: Design
    records: Parts[Records]
    notes: list[Message]
    sparse: bool
    n_rows: int | None = None
    """How many rows there are, if they are all in this machine's memory."""
    whole: Block | None = None
    """The caller's own matrix, if that is what was given."""
    paths: tuple[str, ...] = ()
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns of each role that was given by name."""
    identifier: str | None = None
    """A column of the records' labels that names each row, if one was asked for."""

    @property
    def entries_per_row(self) -> float:
        """How many numbers an encoded row holds."""
        if self.sparse and self.whole:
            return float(self.whole.X.nnz / max(len(self.whole), 1))
        return self.design.entries_per_row


@dataclass(frozen=True)
class TableRows:
    """A table's chunks, and what makes records of them."""

    chunks: Parts[Chunk]
    selection: Selection
    build: Callable[[Chunk], Records]
    target: str
    """The target's name among a chunk's numbers."""

    def watched(self) -> "TableRows":
        """The same rows. A pass over them stops with `SummaryRowsSuspectedError` at a candidate."""
        return replace(self, chunks=self.chunks.map(partial(summary_rows.watch, self.target)))

    def summary_rows(self) -> SummaryRows:
        """Rows that `where` asks for by their label are not among them."""
        return summary_rows.find(self.chunks, self.target, [*_levels_in(self.selection.where)])

    def are_suspect(self) -> bool:
        """Make a pass only to see whether some row may be a summary."""
        with suppress(SummaryRowsSuspectedError):
            self.watched().chunks.reduce(length)
            return False
        return True

    def without(self, summaries: SummaryRows | None, numbered: bool = False) -> Parts[Records]:
        """The records of the other rows. If `numbered`, the role `row` has each one's number."""
        if not numbered and (summaries is None or not len(summaries.rows)):
            return self.chunks.map(partial(self.selection.records, self.build))
        convert = partial(_records, self.selection, self.build, summaries, numbered)
        return self.chunks.numbered(length).map(convert)


def cut_for_encoding(design: Design, records: Parts[Records]) -> Parts[Records]:
    """Cut the parts, if interactions or powers would make them many times larger."""
    width = design.entries_per_row
    if records.remote or width <= 4 * (len(design.numeric) + len(design.levels)):
        return records
    n_rows = max(_LEAST_PIECE_ROWS, _MOST_PIECE_CELLS // width)
    return Parts(
        lambda: (
            partial(part.piece, start, n_rows)
            for part in records
            for start in range(0, max(len(part), 1), n_rows)
        )
    )


def _records(
    selection: Selection,
    build: Callable[[Chunk], Records],
    summaries: SummaryRows | None,
    numbered: bool,
    part: tuple[int, Chunk],
) -> Records:
    start, chunk = part
    dropped = summaries.within(start, chunk) if summaries else ()
    return selection.records(build, chunk, dropped, start + 1 if numbered else 0)


def _levels_in(term: "Term | None") -> Iterator[str]:
    """The levels that a condition names."""
    match term:
        case ("level", _, _, *levels):
            yield from levels
        case (_, *operands):
            for operand in operands:
                yield from _levels_in(operand)
