"""Open whatever the caller gave to `fit`, as a design and a source of records."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gradfit import tables
from gradfit.backends.arrays import Array, is_dask, is_sparse
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.planning import Plan, plan
from gradfit.design.survey import complete
from gradfit.design.training import PlannedTable, Training
from gradfit.errors import DataError
from gradfit.inputs import matrices
from gradfit.inputs.records import Records
from gradfit.options import Options
from gradfit.tables import Chunk, Column, InputTable, Reading

# A file this small is parsed once, however many passes follow.
_MOST_KEPT_BYTES = 16 << 20
_NO_READING = Reading()


def reading_of(options: Options) -> Reading:
    return Reading(**{name: getattr(options, name) for name in vars(_NO_READING)})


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
        from gradfit.inputs import remote

        records: Parts[Records] = remote.array_records(X, y, weights)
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
    paths = tuple(os.path.abspath(path) for path in paths_of(data))
    if options.scheduler is not None:
        from gradfit.inputs import remote

        planned = remote.on_a_worker(remote.with_table, paths, reading, planner)
        chunks = remote.file_chunks(paths, reading, planned.wanted)
        return PlannedTable(planned, chunks, y, options, None, paths).watched()
    table = tables.open_table(data, reading)
    planned = planner(table)
    if (kept := _read_if_small(table, planned.wanted)) is not None:
        n_kept = sum(chunk.n_rows for chunk in kept)
        return PlannedTable(planned, Parts.of(kept), y, options, n_kept, paths).checked()
    n_rows = None
    if table.n_bytes is None:
        n_rows = len(next(iter(data.values())) if isinstance(data, Mapping) else data)
    streamed = Parts(partial(table.tasks, planned.wanted))
    return PlannedTable(planned, streamed, y, options, n_rows, paths).watched()


def _from_dask_frame(frame: Any, y: Any, options: Options) -> Training:
    from gradfit.inputs import remote

    table = remote.open_frame(frame, reading_of(options))
    planned = plan(table, options, None if y is None else _target_name(y))
    return PlannedTable(
        planned, remote.frame_chunks(frame, table, planned.wanted, keep_total=False), y, options
    ).watched()


def _read_if_small(table: InputTable, wanted: Mapping[str, Column]) -> Sequence[Chunk] | None:
    if table.n_bytes is None:
        first = list(islice(table.tasks(wanted), 2))
        return [task() for task in first] if len(first) < 2 else None
    return list(Parts(partial(table.tasks, wanted))) if table.n_bytes <= _MOST_KEPT_BYTES else None
