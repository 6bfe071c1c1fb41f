"""Open whatever the caller gave to `fit`, as a design and a source of records."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gradfit import tables
from gradfit.arrays import Array, beside, is_dask, is_sparse
from gradfit.design import matrices
from gradfit.design.blocks import Block, Records
from gradfit.design.design import Design
from gradfit.design.planning import Plan, columns_to_read, plan
from gradfit.design.survey import complete
from gradfit.design.totals import without_total
from gradfit.errors import DataError
from gradfit.options import Options
from gradfit.source import Source
from gradfit.tables import Chunk, Column, Reading, Table

# A file this small is parsed once, however many passes follow.
_MOST_KEPT_BYTES = 16 << 20
_NO_READING = Reading()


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


def reading_of(options: Options) -> Reading:
    return Reading(
        options.encoding,
        options.separator,
        options.decimal,
        options.header,
        options.sheet,
        options.date_format,
    )


def paths_of(data: Any) -> list[str]:
    """The files that `data` names, if it does."""
    given = data if isinstance(data, list | tuple) else [data]
    if given and isinstance(given[0], str | os.PathLike) and tables.is_table(data):
        return [os.fspath(path) for path in given]
    return []


def open_training(data: Any, y: Any, options: Options) -> Training:
    if y is not None and options.target is not None:
        raise DataError("The target is given twice, as y and as target. Give only one.")
    if options.scheduler is not None and (not paths_of(data) or "-" in paths_of(data)):
        raise DataError(
            "scheduler is for files that its workers can read. For a Dask array or frame, "
            "make a distributed.Client, and leave scheduler unset."
        )
    if isinstance(data, matrices.Named):
        return _from_matrix(matrices.as_matrix(data.matrix), y, options, data.names)
    if is_dask(data) and hasattr(data, "columns"):
        return _from_dask_frame(data, y, options)
    is_table = type(data) is not np.ndarray and tables.is_table(data)
    if is_table and (y is None or not is_list_of_cells(data)):
        return _from_table(data, y, options)
    if y is None:
        raise DataError(
            f"There is no target. Give a table (a file, a dict of columns or a frame), or give y "
            f"beside this {type(data).__name__}: fit(X, y)."
        )
    return _from_matrix(matrices.as_matrix(data), y, options)


def is_list_of_cells(data: Any) -> bool:
    """Whether a list that might name files is a column of text instead."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(first, str) and not os.path.exists(first)


def _target_name(y: Any) -> str:
    name = None if is_dask(y) and hasattr(y, "chunks") else getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def as_columns(matrix: Array) -> dict[str, Array]:
    return {f"x{j + 1}": matrix[:, j] for j in range(matrix.shape[1])}


def _from_matrix(X: Array, y: Any, options: Options, names: Sequence[str] = ()) -> Training:
    by_name = options.features is not None or options.exclude or options.categorical
    if by_name or isinstance(options.weights, str) or not matrices.is_numeric(X):
        if not isinstance(X, np.ndarray):
            raise DataError(
                "Text, and choosing columns by name (features, exclude, categorical, a weights "
                "column), need a table or a NumPy array. Prepare the columns before the fit."
            )
        training = _from_table(as_columns(X), y, options)
        return replace(training, design=replace(training.design, named=False))
    if reading_of(options) != _NO_READING:
        raise DataError(
            "encoding, separator, decimal, header, sheet and date_format say how to read a "
            "file, and this is a matrix. Leave them unset."
        )
    if is_sparse(X) and options.degree > 1:
        raise DataError("degree would fill a sparse matrix. Add the powers as columns yourself.")

    name, whole = _target_name(y), None
    n_rows = None if is_dask(X) else X.shape[0]
    y = matrices.as_vector(y, "The target", n_rows)
    weights = options.weights
    if weights is not None:
        weights = matrices.as_vector(weights, "The weights", n_rows)
    if n_rows is None:
        from gradfit.design import cluster

        records: Source[Records] = cluster.array_records(X, y, weights)
    else:
        whole = matrices.block_of(X, y, weights)
        records = matrices.in_parts(whole, options.degree)
    features = names or [f"x{j}" for j in range(1, X.shape[1] + 1)]
    design = Design(name, features, options.fit_intercept, named=bool(names))
    design, notes = complete(Plan(design), records, options)
    sparse = is_sparse(getattr(X, "_meta", X))
    return Training(design, records, notes, sparse, n_rows, whole)


def _from_table(data: Any, y: Any, options: Options) -> Training:
    reading = reading_of(options)
    planner = partial(plan, options=options, given_target=None if y is None else _target_name(y))
    n_rows, paths = None, [os.path.abspath(path) for path in paths_of(data)]
    if options.scheduler is not None:
        from gradfit.design import cluster

        planned = cluster.on_a_worker(cluster.with_table, paths, reading, planner)
        chunks: Source[Chunk] = cluster.file_chunks(paths, reading, columns_to_read(planned.design))
    else:
        table = tables.open_table(data, reading)
        planned = planner(table)
        wanted = columns_to_read(planned.design)
        chunks = Source(partial(table.tasks, wanted))
        if (kept := _read_if_small(table, wanted)) is not None:
            # Weights given apart are one for each row, so the caller has counted them all as data.
            if planned.design.response and isinstance(options.weights, str | None):
                kept = without_total(kept, planned.design.response)
            chunks, n_rows = Source.of(kept), sum(chunk.n_rows for chunk in kept)
        if n_rows is None and table.n_bytes is None:
            n_rows = len(next(iter(data.values())) if isinstance(data, Mapping) else data)
    training = _from_chunks(planned, chunks, y, options, n_rows)
    return replace(training, paths=tuple(paths)) if paths else training


def _from_dask_frame(frame: Any, y: Any, options: Options) -> Training:
    from gradfit.design import cluster

    table = cluster.open_frame(frame, reading_of(options))
    planned = plan(table, options, None if y is None else _target_name(y))
    chunks = cluster.frame_chunks(frame, table, columns_to_read(planned.design))
    return _from_chunks(planned, chunks, y, options, None)


def _read_if_small(table: Table, wanted: Mapping[str, Column]) -> Sequence[Chunk] | None:
    if table.n_bytes is None:
        first = list(islice(table.tasks(wanted), 2))
        return [task() for task in first] if len(first) < 2 else None
    return list(Source(partial(table.tasks, wanted))) if table.n_bytes <= _MOST_KEPT_BYTES else None


def _from_chunks(
    planned: Plan, chunks: Source[Chunk], y: Any, options: Options, n_rows: int | None
) -> Training:
    records = chunks.map(planned.design.records)
    weights = None if isinstance(options.weights, str) else options.weights
    records = with_vectors(records, y, weights, n_rows)
    design, notes = complete(planned, records, options)
    return Training(design, records, notes, design.sparse, n_rows)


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
