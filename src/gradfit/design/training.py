"""The rows of a fit, and how a table's chunks become them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.planning import Plan
from gradfit.design.survey import complete
from gradfit.inputs.column_sums import ColumnSums
from gradfit.inputs.records import Records
from gradfit.inputs.summary_rows import kept_note, may_have_totals, without_totals
from gradfit.inputs.vectors import with_vectors
from gradfit.options import Options
from gradfit.tables import Chunk, is_total_label, total_labels


@dataclass(frozen=True)
class Training:
    """The rows of a fit, ready to be screened and encoded."""

    design: Design
    records: Parts[Records]
    notes: list[str]
    sparse: bool
    n_rows: int | None = None
    """How many rows there are, if they are all in this machine's memory."""
    whole: Block | None = None
    """The caller's own matrix, if that is what was given."""
    paths: tuple[str, ...] = ()
    audited: Callable[["Training"], "Training"] | None = None
    """Takes this one's totals out. It is to be called if a pass's ledger suggests any."""

    @property
    def entries_per_row(self) -> float:
        """How many numbers an encoded row holds."""
        if self.sparse and self.whole:
            return float(self.whole.X.nnz / len(self.whole))
        design = self.design
        return (
            len(design.numeric) * design.degree + len(design.levels)
            if self.sparse
            else len(design.terms)
        )


@dataclass(frozen=True)
class PlannedTable:
    """A table whose columns are chosen, and some of whose rows may be totals of the others."""

    plan: Plan
    chunks: Parts[Chunk]
    y: Any
    options: Options
    n_rows: int | None = None
    paths: tuple[str, ...] = ()

    def checked(self) -> Training:
        """Look for totals now, as the rows are at hand."""
        if not (target := self._summed_target()):
            levels = (each.levels for chunk in self.chunks for each in chunk.labels.values())
            return _noting_totals(self._training(), levels)
        ledger = self.chunks.reduce(partial(ColumnSums.of, names=[target]))
        return self._audited(target) if may_have_totals(ledger) else self._training()

    def watched(self) -> Training:
        """Have the fit's own pass look for totals, so that a clean table is read no more often."""
        if not (target := self._summed_target()):
            training = self._training()
            return _noting_totals(training, training.design.levels.values())
        return replace(self._training(watched=target), audited=partial(self._audited, target))

    def _summed_target(self) -> str | None:
        """None if the caller gave a target or weights apart, and so counted all rows as data."""
        return self.plan.design.response if isinstance(self.options.weights, str | None) else None

    def _audited(self, target: str, so_far: Training | None = None) -> Training:
        chunks, n_left_out, notes = without_totals(self.chunks, target)
        training = so_far
        if training is None or n_left_out:
            n_rows = self.n_rows and self.n_rows - n_left_out
            training = replace(self, chunks=chunks, n_rows=n_rows)._training()
        return replace(training, notes=[*notes, *training.notes])

    def _training(self, watched: str | None = None) -> Training:
        records = self.chunks.map(partial(_records, self.plan.design, watched))
        weights = None if isinstance(self.options.weights, str) else self.options.weights
        records = with_vectors(records, self.y, weights, self.n_rows)
        design, notes = complete(self.plan, records, self.options)
        return Training(design, records, notes, design.sparse, self.n_rows, paths=self.paths)


def _noting_totals(training: Training, levels: Iterable[Sequence[str]]) -> Training:
    labels = [
        texts[at] for texts in levels for at in total_labels(texts) if is_total_label(texts[at])
    ]
    return replace(training, notes=[kept_note(labels), *training.notes]) if labels else training


def _records(design: Design, watched: str | None, chunk: Chunk) -> Records:
    records = design.records(chunk)
    return replace(records, ledger=ColumnSums.of(chunk, [watched])) if watched else records
