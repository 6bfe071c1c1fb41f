"""Dask: the same functions on each part and the same merge, scheduled on its workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from gradfit.arrays import beside
from gradfit.design.blocks import Records
from gradfit.design.matrices import as_matrix, as_vector, block_of, records_of, unequal_lengths
from gradfit.design.training import with_vectors
from gradfit.errors import DataError
from gradfit.source import Source, combine
from gradfit.tables import Chunk, Column, Reading, Table, open_partitions, open_table
from gradfit.threads import quietly
from gradfit.wording import printable

try:
    import dask
    import dask.array
except ImportError as error:
    raise DataError('This needs Dask. Install gradfit with its "dask" extra.') from error

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 4
_HEAD_ROWS = 1000
_PATIENCE_SECONDS = 5


class DaskSource(Source[T]):
    """Parts that stay on the workers. Only the sum of a pass comes back.

    A part may itself be a `Source`, which its worker then streams, as it must a gzipped file.
    """

    remote = True

    def __init__(self, parts: Sequence[Any], steps: tuple[Callable[[Any], Any], ...] = ()) -> None:
        self._parts = parts
        self._steps = steps

    def delayed(self) -> list[Any]:
        """One task for each part, with all steps fused, so that no rows wait between them."""
        return self._each(_Steps.run)

    def _each(self, method: Callable[["_Steps", Any], Any]) -> list[Any]:
        steps = dask.delayed(_Steps(self._steps), traverse=False)
        return [dask.delayed(method)(steps, part) for part in self._parts]

    def map(self, function: Callable[[T], U]) -> "DaskSource[U]":
        return DaskSource(self._parts, (*self._steps, function))

    def numbered(self, size: Callable[[T], int], start: int = 0) -> "DaskSource[tuple[int, T]]":
        sizes = dask.compute(*self.map(size)._each(_Steps.total))
        before = accumulate((each or 0 for each in sizes), initial=start)
        numbered = dask.delayed(partial(_numbered, size))
        return DaskSource([numbered(*pair) for pair in zip(before, self.delayed(), strict=False)])

    def reduce(self, function: Callable[[T], U], stage: str | None = None) -> U:
        # The tree is fixed, so the sum does not depend on which worker finishes first.
        level = self.map(function)._each(_Steps.total)
        while len(level) > 1:
            groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_merge)(*group) for group in groups]
        return level[0].compute() if level else None  # type: ignore[return-value]


class _Steps:
    def __init__(self, functions: Sequence[Callable[[Any], Any]]) -> None:
        self.functions = functions

    def run(self, part: Any) -> Any:
        if isinstance(part, Source):
            return part.map(self.run)
        for function in self.functions:
            part = quietly(function, part)
        return part

    def total(self, part: Any) -> Any:
        return part.reduce(self.run) if isinstance(part, Source) else self.run(part)


def _numbered(size: Callable[[Any], int], before: int, part: Any) -> Any:
    return part.numbered(size, before) if isinstance(part, Source) else (before, part)


def _merge(total: Any, *others: Any) -> Any:
    for other in others:
        total = quietly(combine, total, other)
    return total


def array_records(X: Any, y: Any, weights: Any) -> DaskSource[Records]:
    """One part for each range of rows of a Dask array."""
    X = _sized(X).rechunk({1: -1})
    columns = [_aligned(y, "The target", X), _aligned(weights, "The weights", X)]
    starts = accumulate(X.chunks[0], initial=0)
    parts = zip(starts, X.to_delayed().ravel(), *columns, strict=False)
    return DaskSource([dask.delayed(part) for part in parts], (_array_part,))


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


def with_vector(records: Source[Records], field: str, what: str, vector: Any) -> Source[Records]:
    """Pair the parts with those of a Dask series or array, by position as local data is paired."""
    pieces = list(vector.to_delayed())
    if not isinstance(records, DaskSource) or len(pieces) != len(parts := records.delayed()):
        raise DataError(
            f"{what} must be partitioned as the features are. Put it in the same frame and name "
            "its column, or compute it first."
        )
    paired = dask.delayed(partial(_with_piece, field, what))
    return DaskSource([paired(*pair) for pair in zip(parts, pieces, strict=True)])


def _with_piece(field: str, what: str, records: Any, piece: Any) -> Any:
    if isinstance(records, Source):
        return with_vectors(records, **{"y": None, "weights": None, field: piece})
    return replace(records, **{field: beside(as_vector(piece, what, len(records)), records.y)})


def as_array(source: Any, heights: Sequence[float] | None, row_shape: tuple[int, ...]) -> Any:
    """The parts of a `DaskSource` of arrays, as one lazy Dask array."""
    parts = source.delayed()
    sized = zip(parts, heights or [np.nan] * len(parts), strict=True)
    arrays = [dask.array.from_delayed(part, (n, *row_shape), np.float64) for part, n in sized]
    return dask.array.concatenate(arrays)


def open_frame(frame: Any, reading: Reading) -> Table:
    """A Dask frame, described from the first rows of as few partitions as will do."""

    def heads() -> Iterator[Any]:
        for part in frame.to_delayed():
            yield part.head(_HEAD_ROWS).compute()

    return open_partitions(heads, reading)


def frame_chunks(
    frame: Any, table: Any, wanted: Mapping[str, Column], *, keep_total: bool
) -> DaskSource[Chunk]:
    parts = [dask.delayed((part, number)) for number, part in enumerate(frame.to_delayed())]
    convert = table.converter(wanted, closing=None if keep_total else len(parts) - 1)
    return DaskSource(parts, (partial(_unpacked, convert),))


def _unpacked(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(*arguments)


def on_a_worker(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function where the files are, which need not be here."""
    return dask.delayed(partial(function, *arguments))().compute()  # type: ignore[no-any-return]


def with_table(paths: Any, reading: Reading, function: Callable[[Table], T]) -> T:
    return function(open_table(paths, reading))


def file_chunks(paths: Any, reading: Reading, wanted: Mapping[str, Column]) -> DaskSource[Chunk]:
    runs = on_a_worker(with_table, paths, reading, partial(_portable_runs, wanted))
    return DaskSource([dask.delayed(partial(Source, run))() for run in runs])


def _portable_runs(wanted: Mapping[str, Column], table: Any) -> Any:
    return table.portable_runs(wanted)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send all Dask work to the scheduler at this address."""
    from distributed import Client

    shown = printable(address)
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {shown}. Check the address, which looks like "
            "tcp://host:8786, or start one with `dask scheduler`."
        ) from error
    with client, client.as_current():
        try:
            client.wait_for_workers(1, timeout=2 * _PATIENCE_SECONDS)
        except TimeoutError as error:
            raise DataError(
                f"The scheduler at {shown} has no workers. Start some with `dask worker {shown}`."
            ) from error
        yield
