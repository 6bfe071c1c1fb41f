"""Dask arrays and frames, and files that a scheduler's workers read, as parts that stay remote."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import dask
import dask.array
import numpy as np

from gradfit.backends.arrays import asarray_like
from gradfit.backends.dask_parts import DaskParts
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.matrices import as_matrix, as_vector, block_of, records_of, unequal_lengths
from gradfit.inputs.records import Records
from gradfit.inputs.vectors import with_vectors
from gradfit.tables import Chunk, Column, InputTable, Reading, open_partitions, open_table

T = TypeVar("T")
_HEAD_ROWS = 1000


def array_records(X: Any, y: Any, weights: Any) -> DaskParts[Records]:
    """One part for each range of rows of a Dask array."""
    X = _sized(X).rechunk({1: -1})
    columns = [_aligned(y, "The target", X), _aligned(weights, "The weights", X)]
    starts = accumulate(X.chunks[0], initial=0)
    parts = zip(starts, X.to_delayed().ravel(), *columns, strict=False)
    return DaskParts([dask.delayed(part) for part in parts], (_array_part,))


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _aligned(vector: Any, what: str, X: Any) -> list[Any]:
    """The vector's pieces, cut where the rows of X are."""
    if vector is None:
        return [None] * X.numblocks[0]
    vector = _sized(dask.array.asarray(vector))
    if vector.shape[0] != X.shape[0]:
        raise unequal_lengths(what, vector.shape[0], X.shape[0])
    if vector.chunks[0] == X.chunks[0]:
        return list(vector.to_delayed())
    bounds = pairwise(accumulate(X.chunks[0], initial=0))
    return [vector[start:stop] for start, stop in bounds]


def _array_part(part: tuple[int, Any, Any, Any]) -> Records:
    first_row, X, y, weights = part
    y = y if y is None else as_vector(y, "The target")
    return records_of(block_of(as_matrix(X), y, weights), first_row)


def with_vector(records: Parts[Records], field: str, what: str, vector: Any) -> Parts[Records]:
    """Pair the parts with those of a Dask series or array, by position as local data is paired."""
    pieces = list(vector.to_delayed())
    if not isinstance(records, DaskParts) or len(pieces) != len(parts := records.delayed()):
        raise DataError(
            f"{what} must be partitioned as the features are. Put it in the same frame and name "
            "its column, or compute it first."
        )
    paired = dask.delayed(partial(_with_piece, field, what))
    return DaskParts([paired(*pair) for pair in zip(parts, pieces, strict=True)])


def _with_piece(field: str, what: str, records: Any, piece: Any) -> Any:
    if isinstance(records, Parts):
        return with_vectors(records, **{"y": None, "weights": None, field: piece})
    return replace(
        records, **{field: asarray_like(as_vector(piece, what, len(records)), records.y)}
    )


def open_frame(frame: Any, reading: Reading) -> InputTable:
    """A Dask frame, described from the first rows of as few partitions as will do."""

    def heads() -> Iterator[Any]:
        for part in frame.to_delayed():
            yield part.head(_HEAD_ROWS).compute()

    return open_partitions(heads, reading)


def frame_chunks(
    frame: Any, table: Any, wanted: Mapping[str, Column], *, keep_total: bool
) -> DaskParts[Chunk]:
    parts = [dask.delayed((part, number)) for number, part in enumerate(frame.to_delayed())]
    convert = table.converter(wanted, closing=None if keep_total else len(parts) - 1)
    return DaskParts(parts, (partial(_unpacked, convert),))


def _unpacked(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(*arguments)


def on_a_worker(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function where the files are, which need not be here."""
    return dask.delayed(partial(function, *arguments))().compute()  # type: ignore[no-any-return]


def with_table(paths: Any, reading: Reading, function: Callable[[InputTable], T]) -> T:
    return function(open_table(paths, reading))


def file_chunks(paths: Any, reading: Reading, wanted: Mapping[str, Column]) -> DaskParts[Chunk]:
    runs = on_a_worker(with_table, paths, reading, partial(_portable_runs, wanted))
    return DaskParts([dask.delayed(partial(Parts, run))() for run in runs])


def _portable_runs(wanted: Mapping[str, Column], table: Any) -> Any:
    return table.portable_runs(wanted)
