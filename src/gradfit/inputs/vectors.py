"""What the caller holds apart from the features: `y`, `weights`, and the labels of a role."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import Array, is_dask, is_on_device, to_host
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.keys import Keys, keys_of, number_keys
from gradfit.inputs.matrices import as_vector, is_dask_array
from gradfit.tables import Chunk, Column, Reading, as_days, open_table
from gradfit.tables.cells.values import without_markers

Vectors = Mapping[str, Any]
"""Arrays by the name of their argument, such as `y`."""


def column_of(name: str) -> str:
    """What a vector is called among a chunk's numbers. No table has such a name."""
    return f"\0{name}"


def target_name(y: Any) -> str:
    name = None if is_dask_array(y) else getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def refuse_reordered(data: Any, vectors: Vectors) -> None:
    """Rows are paired by position, so refuse pandas indexes that put them in different orders."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    given = [*(data.items() if isinstance(data, Mapping) else [("X", data)]), *vectors.items()]
    indexed = [pair for pair in given if isinstance(pair[1], pandas.Series | pandas.DataFrame)]
    for name, each in indexed[1:]:
        first, index = indexed[0][1].index, each.index
        is_other_order = len(index) == len(first) and not index.equals(first)
        if is_other_order and index.isin(first).all() and first.isin(index).all():
            raise DataError(
                "The pandas indexes of {first:q} and {name:q} have the same labels in another "
                "order, so their rows would be paired wrongly. Align them, as with "
                "y.loc[X.index], or pair them by position with .to_numpy().",
                first=str(indexed[0][0]),
                name=str(name),
            )


def checked(name: str, given: Any, n_rows: int, match_case: bool = False) -> Array:
    """A vector as a local array of the right length: numbers, or keys if it is a role."""
    given = given.compute() if is_dask(given) else given
    values = as_vector(given, name) if name in ("y", "weights") else _keys(name, given, match_case)
    require_length(name, values.shape[0], n_rows)
    return values


def require_length(name: str, n_values: int, n_rows: int) -> None:
    if n_values != n_rows:
        raise DataError(
            "The lengths differ: the features have {n_rows:# row|# rows}, and {name} has "
            "{n_values:# value|# values}. Give one for each row.",
            n_rows=n_rows,
            name=name,
            n_values=n_values,
        )


def _keys(role: str, given: Any, match_case: bool) -> Keys:
    if hasattr(type(given), "columns"):
        columns = [given[name] for name in given.columns]
    else:
        given = to_host(given) if is_on_device(given) else given
        columns = [given] if np.ndim(given) == 1 else list(np.transpose(given))
    if not 0 < len(columns) <= 2 or np.ndim(columns[0]) != 1:
        raise DataError("{role} must have one or two labels for each row.", role=role)
    return np.column_stack([_column_keys(column, match_case) for column in columns])


def _column_keys(column: Any, match_case: bool) -> Keys:
    if not np.ma.is_masked(column) and (array := np.asarray(column)).dtype.kind in "biufmM":
        return number_keys(as_days(array))
    tasks = open_table({"labels": column}, Reading()).tasks({"labels": Column("text")})
    keys = [keys_of(task(), "labels", match_case) for task in tasks]
    return np.concatenate(keys) if keys else np.empty(0, np.int64)


def with_vectors(
    chunks: Parts[Chunk], vectors: Vectors, n_rows: int | None, match_case: bool
) -> Parts[Chunk]:
    """Add each vector to the chunks' numbers, under `column_of` its name."""
    lazy = [name for name in vectors if chunks.remote and is_dask(vectors[name])]
    for name in lazy:
        from gradfit.inputs import remote

        chunks = remote.paired(chunks, name, vectors[name], partial(_with_piece, match_case))
    if len(lazy) == len(vectors):
        return chunks
    if n_rows is None:
        n_rows = chunks.reduce(length) or 0
    columns = {
        column_of(name): to_host(checked(name, given, n_rows, match_case))
        for name, given in vectors.items()
        if name not in lazy
    }
    return chunks.numbered(length).map(partial(_with_columns, columns))


def length(chunk: Chunk) -> int:
    return chunk.n_rows


def _with_piece(match_case: bool, name: str, part: Chunk | Parts[Chunk], piece: Any) -> Any:
    if isinstance(part, Parts):
        return with_vectors(part, {name: piece}, None, match_case)
    column = checked(name, piece, part.n_rows, match_case)
    return _with_columns({column_of(name): column}, (0, part))


def _with_columns(columns: Mapping[str, Array], numbered: tuple[int, Chunk]) -> Chunk:
    start, chunk = numbered
    pieces = {name: values[start : start + chunk.n_rows] for name, values in columns.items()}
    return replace(chunk, numbers={**chunk.numbers, **pieces})


def with_missing_target(na_values: Sequence[Any], chunk: Chunk) -> Chunk:
    """The table's reader never saw `y`, so it has not applied `na_values` to it."""
    y = without_markers(chunk.numbers[column_of("y")], na_values)
    return replace(chunk, numbers={**chunk.numbers, column_of("y"): y})
