"""Tell what the caller passed, once, for fitting and predicting alike: a matrix or a table."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from gradfit import tables
from gradfit.backends.arrays import Array, is_dask, is_on_device, is_sparse
from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs import matrices, vectors
from gradfit.inputs.records import Records
from gradfit.inputs.vectors import Vectors
from gradfit.options import Options
from gradfit.tables import Chunk, Column, InputTable, Reading, paths_of

T = TypeVar("T")
Columns = Mapping[str, Column]

# A file this small is parsed once, however many passes follow.
_MOST_KEPT_BYTES = 48 << 20
NO_READING = Reading()
_reading_options = attrgetter(*vars(NO_READING))
_NONE_GIVEN = _reading_options(NO_READING)


def reading_of(options: Options) -> Reading:
    given = _reading_options(options)
    return NO_READING if given == _NONE_GIVEN else Reading(*given)


def is_elsewhere(data: Any) -> bool:
    """Whether the rows are on a cluster or a device, where single ones are slow to reach."""
    return is_dask(data) or is_on_device(data)


@dataclass(frozen=True)
class MatrixInput:
    """Columns that are known by position: dense, sparse, on a device or in Dask."""

    X: Array
    names: Sequence[str] = ()

    @property
    def is_sparse(self) -> bool:
        if is_dask(self.X):
            from gradfit.inputs import remote

            return remote.has_sparse_chunks(self.X)
        return is_sparse(self.X)

    @property
    def heights(self) -> Sequence[float] | None:
        """For a Dask array, the rows in each part."""
        return self.X.chunks[0] if is_dask(self.X) else None

    def records(
        self, given: Vectors, growth: int = 1, match_case: bool = False, numbered: bool = False
    ) -> tuple[Parts[Records], Block | None]:
        """The rows in parts, and in one block too if they are in this machine's memory.

        If `numbered`, each row has its number from 1, in the role `row`.
        """
        convert = partial(_block, match_case, numbered)
        if is_dask(self.X):
            from gradfit.inputs import remote

            arrays = {name: v if is_dask(v) else np.asanyarray(v) for name, v in given.items()}
            ranges = remote.row_ranges(self.X, arrays, vectors.require_length)
            return ranges.map(partial(_range_records, convert)), None
        whole = convert(0, self.X, given)
        records = matrices.in_parts(whole, growth)
        if whole.roles:  # Rows without a cluster label are left out, as they are from the parts.
            kept = matrices.records_of(whole)
            whole = Block(kept.numbers, kept.y, kept.weights, kept.roles)
        return records, whole

    def as_table(self, names: Sequence[str], reading: Reading, expect: Any = None) -> "TableInput":
        if not isinstance(self.X, np.ndarray):
            raise DataError(
                "Text, terms, a formula, and options that name columns need a table or a NumPy "
                "array. For a sparse, Dask or GPU matrix, prepare the columns beforehand."
            )
        return _local(dict(zip(names, self.X.T, strict=True)), reading, expect)


def _block(match_case: bool, numbered: bool, before: int, X: Array, given: Vectors) -> Block:
    n_rows = X.shape[0]
    columns = {name: vectors.checked(name, v, n_rows, match_case) for name, v in given.items()}
    if numbered:
        columns["row"] = np.arange(before + 1, before + n_rows + 1)[:, None]
    return matrices.block_of(X, **columns)


def _range_records(convert: Callable[..., Block], part: tuple[int, Any, Vectors]) -> Records:
    before, X, given = part
    return matrices.records_of(convert(before, matrices.as_matrix(X), given), before)


@dataclass(frozen=True)
class TableInput:
    """Columns that are known by name, in files or a frame on this machine."""

    table: Any
    paths: tuple[str, ...] = ()
    is_local = True

    def inspect(self, function: Callable[[InputTable], T]) -> T:
        """Call a function on the table, wherever that is."""
        return function(self.table)

    def with_late_units(self, found: Mapping[str, Any]) -> "TableInput":
        return replace(self, table=self.table.with_late_units(found))

    def stream(self, wanted: Columns, cells: bool = False) -> Parts[Chunk]:
        return Parts(partial(self.table.tasks, wanted, cells=cells))

    def chunks(self, wanted: Columns) -> tuple[Parts[Chunk], int | None]:
        """Chunks for several passes, and the number of rows if all of them are in memory."""
        if not self.is_local:
            return self.stream(wanted), None
        if self.table.n_bytes is None:
            if len(list(islice(self.table.tasks(wanted), 2))) > 1:
                return self.stream(wanted), self.table.n_rows
        elif self.table.n_bytes > _MOST_KEPT_BYTES:
            return self.stream(wanted), None
        kept = list(self.stream(wanted))
        return Parts.of(kept), sum(chunk.n_rows for chunk in kept)


@dataclass(frozen=True)
class _DaskFrame(TableInput):
    frame: Any = None
    is_local = False

    def stream(self, wanted: Columns, cells: bool = False) -> Parts[Chunk]:
        from gradfit.inputs import remote

        return remote.frame_chunks(self.frame, self.table.converter(wanted, cells))


class _WorkerFiles(TableInput):
    """Files that only a scheduler's workers read. `table` is the function that opens them."""

    is_local = False

    def inspect(self, function: Callable[[InputTable], T]) -> T:
        from gradfit.inputs import remote

        return remote.on_a_worker(self.table, function)

    def with_late_units(self, found: Mapping[str, Any]) -> TableInput:
        return replace(self, table=partial(_with_late_units, self.table, found))

    def stream(self, wanted: Columns, cells: bool = False) -> Parts[Chunk]:
        from gradfit.inputs import remote

        return remote.file_chunks(self.table, wanted)


def _with_late_units(opener: Callable[[], Any], found: Mapping[str, Any]) -> Any:
    return opener().with_late_units(found)


def open_input(
    data: Any,
    reading: Reading,
    *,
    expect: Columns | None = None,
    may_be_cells: bool = False,
    on_workers: bool = False,
) -> MatrixInput | TableInput:
    """`expect` has a model's columns, if the rows are new to that model.

    With `may_be_cells`, a list of strings is one column of text unless they all name files.
    """
    paths = [] if type(data) is np.ndarray else paths_of(data)
    is_cells = may_be_cells and isinstance(data, list | tuple) and not all(map(_is_file, data))
    if on_workers:
        if not paths or "-" in paths:
            raise DataError(
                "scheduler is for files that its workers can read. For a Dask array or frame, "
                "make a distributed.Client, and leave scheduler unset."
            )
        whole = tuple(map(os.path.abspath, paths))
        return _WorkerFiles(partial(tables.open_table, whole, reading), whole)
    if isinstance(data, matrices.Named):
        return MatrixInput(matrices.as_matrix(data.matrix), data.names)
    if is_dask(data) and hasattr(type(data), "columns") and data.ndim == 2:
        from gradfit.inputs import remote

        table = tables.open_partitions(partial(remote.heads, data), reading, expect)
        return _DaskFrame(table, frame=data)
    if expect and _is_one_row(data, expect):
        return _local({name: [cell] for name, cell in data.items()}, reading, expect)
    if type(data) is np.ndarray or (paths and is_cells) or not tables.is_table(data):
        return MatrixInput(matrices.as_matrix(data))
    return _local(data, reading, expect)


def _local(data: Any, reading: Reading, expect: Columns | None) -> TableInput:
    table = tables.open_table(data, reading, expect)
    return TableInput(table, tuple(map(os.path.abspath, paths_of(data))))


def _is_file(item: Any) -> bool:
    return not isinstance(item, str) or os.path.isfile(item)


def _is_one_row(data: Any, expect: Columns) -> bool:
    """Whether this is a pandas Series that runs across columns, as `frame.iloc[0]` does."""
    if (pandas := sys.modules.get("pandas")) is None or not isinstance(data, pandas.Series):
        return False
    return len(expect) > 1 or (next(iter(expect)) in data.index and data.index.is_unique)
