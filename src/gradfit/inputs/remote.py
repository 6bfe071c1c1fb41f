"""Dask arrays and frames, and files that a scheduler's workers read, as parts that stay remote."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from operator import methodcaller
from typing import Any, TypeVar

import dask
import dask.array
import numpy as np
from dask.array.utils import meta_from_array

from gradfit.backends.arrays import is_dask, is_sparse
from gradfit.backends.dask_parts import DaskParts
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.matrices import is_dask_array
from gradfit.tables import Chunk, Column

T = TypeVar("T")


def has_sparse_chunks(array: Any) -> bool:
    return is_sparse(meta_from_array(array))


def row_ranges(
    X: Any, vectors: Mapping[str, Any], check_length: Callable[[str, int, int], None]
) -> DaskParts[tuple[int, Any, dict[str, Any]]]:
    """For each range of a Dask array's rows: where it starts, its rows, and the vectors' pieces."""
    X = _sized(X).rechunk({1: -1})
    bounds = list(accumulate(X.chunks[0], initial=0))
    pieces = {}
    for name, given in vectors.items():
        if is_dask(given):
            vector = _sized(given if is_dask_array(given) else given.to_dask_array())
        else:
            vector = dask.array.from_array(given, (max(*X.chunks[0], 1), *given.shape[1:]))
        check_length(name, vector.shape[0], X.shape[0])
        # All pieces must be `Delayed`: Dask 2026.11 swaps the items of a task that mixes kinds.
        aligned = vector.rechunk((X.chunks[0], *vector.shape[1:]))
        pieces[name] = aligned.to_delayed().ravel()
    return DaskParts(
        [
            dask.delayed((bounds[at], rows, {name: each[at] for name, each in pieces.items()}))
            for at, rows in enumerate(X.to_delayed().ravel())
        ]
    )


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def paired(parts: Any, name: str, vector: Any, join: Callable[[str, Any, Any], T]) -> DaskParts[T]:
    """Join each part with the one of a Dask series or array that has the same position."""
    pieces = np.ravel(vector.to_delayed()) if is_dask_array(vector) else vector.to_delayed()
    if len(pieces) != len(tasks := parts.delayed()):
        raise DataError(
            "{name} must be partitioned as the features are. Put it in the same frame and name "
            "its column, or compute it first.",
            name=name,
        )
    joined = dask.delayed(partial(join, name))
    return DaskParts([joined(*pair) for pair in zip(tasks, pieces, strict=True)])


def heads(frame: Any, n_rows: int) -> Any:
    """The first rows of each partition, computed as they are reached."""
    return (part.head(n_rows).compute() for part in frame.to_delayed())


def frame_chunks(frame: Any, convert: Callable[[Any, int], Chunk]) -> DaskParts[Chunk]:
    parts = [dask.delayed((part, number)) for number, part in enumerate(frame.to_delayed())]
    return DaskParts(parts, (partial(_unpacked, convert),))


def _unpacked(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(*arguments)


def on_a_worker(opener: Callable[[], Any], function: Callable[[Any], T]) -> T:
    """Open a table where its files are, which need not be here, and call a function on it."""
    return dask.delayed(partial(_opened, opener, function))().compute()  # type: ignore[no-any-return]


def _opened(opener: Callable[[], Any], function: Callable[[Any], T]) -> T:
    return function(opener())


def file_chunks(opener: Callable[[], Any], wanted: Mapping[str, Column]) -> DaskParts[Chunk]:
    runs = on_a_worker(opener, methodcaller("portable_runs", wanted))
    return DaskParts([dask.delayed(partial(Parts, run))() for run in runs])
