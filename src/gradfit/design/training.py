"""The rows of a fit, and how a table's chunks become them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gradfit.arrays import Array, beside, is_dask
from gradfit.design import matrices
from gradfit.design.blocks import Block, Records
from gradfit.design.design import Design
from gradfit.design.planning import Plan
from gradfit.design.survey import complete
from gradfit.design.totals import Ledger, without_totals
from gradfit.options import Options
from gradfit.source import Source
from gradfit.tables import Chunk


@dataclass(frozen=True)
class Training:
    """The rows of a fit, ready to be screened and encoded."""

    design: Design
    records: Source[Records]
    notes: list[str]
    sparse: bool
    n_rows: int | None = None
    """How many rows there are, if they are all in this machine's memory."""
    whole: Block | None = None
    """The caller's own matrix, if that is what was given."""
    paths: tuple[str, ...] = ()
    audited: Callable[[], "Training"] | None = None
    """The same rows without totals, to turn to if a pass's ledger suggests that there are some."""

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
    chunks: Source[Chunk]
    y: Any
    options: Options
    n_rows: int | None = None
    paths: tuple[str, ...] = ()

    def checked(self) -> Training:
        """Look for totals now, as the rows are at hand."""
        target = self._summed_target()
        ledger = self.chunks.reduce(partial(Ledger.of, names=[target])) if target else None
        return self._audited() if ledger and ledger.suggests_totals else self._training()

    def watched(self) -> Training:
        """Have the fit's own pass look for totals, so that a clean table is read no more often."""
        if target := self._summed_target():
            return replace(self._training(watched=target), audited=self._audited)
        return self._training()

    def _summed_target(self) -> str | None:
        """None if the caller gave a target or weights apart, and so counted all rows as data."""
        return self.plan.design.response if isinstance(self.options.weights, str | None) else None

    def _audited(self) -> Training:
        chunks, n_left_out, notes = without_totals(self.chunks, self.plan.design.response or "")
        noted = replace(self.plan, notes=(*self.plan.notes, *notes))
        n_rows = self.n_rows and self.n_rows - n_left_out
        return replace(self, plan=noted, chunks=chunks, n_rows=n_rows)._training()

    def _training(self, watched: str | None = None) -> Training:
        records = self.chunks.map(partial(_records, self.plan.design, watched))
        weights = None if isinstance(self.options.weights, str) else self.options.weights
        records = with_vectors(records, self.y, weights, self.n_rows)
        design, notes = complete(self.plan, records, self.options)
        return Training(design, records, notes, design.sparse, self.n_rows, paths=self.paths)


def _records(design: Design, watched: str | None, chunk: Chunk) -> Records:
    records = design.records(chunk)
    return replace(records, ledger=Ledger.of(chunk, [watched])) if watched else records


def with_vectors(
    records: Source[Records], y: Any, weights: Any, n_rows: int | None = None
) -> Source[Records]:
    """Give the records a target or weights that the caller holds apart from the table."""
    given_vectors = {"y": ("The target", y), "weights": ("The weights", weights)}
    for field, (what, given) in list(given_vectors.items()):
        if is_dask(given):
            from gradfit.design import cluster

            records = cluster.with_vector(records, field, what, given)
        if is_dask(given) or given is None:
            del given_vectors[field]
    if not given_vectors:
        return records
    if n_rows is None:
        n_rows = records.reduce(len) or 0
    vectors = {
        field: matrices.as_vector(given, what, n_rows)
        for field, (what, given) in given_vectors.items()
    }
    return records.numbered(len).map(partial(_with_pieces, vectors))


def _with_pieces(vectors: Mapping[str, Array], numbered: tuple[int, Records]) -> Records:
    start, records = numbered
    stop = start + len(records)
    pieces = {name: beside(vector[start:stop], records.y) for name, vector in vectors.items()}
    return replace(records, **pieces)
