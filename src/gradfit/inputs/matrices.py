"""Matrices and vectors from the caller: checked, and cut into parts without a copy."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import (
    Array,
    asarray_like,
    is_dask,
    is_on_device,
    is_sparse,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.keys import MISSING
from gradfit.inputs.records import Records
from gradfit.messages import Message
from gradfit.tables import as_days

_LEAST_PART_CELLS = 1 << 17  # Below this, a thread costs more than it saves.
_MOST_PART_CELLS = 1 << 23


@dataclass(frozen=True)
class Named:
    """A numeric matrix whose columns have names."""

    matrix: Array
    names: Sequence[str]


def as_matrix(data: Any) -> Array:
    """Rows and columns, where they are. Cells that are not numbers give an array of objects."""
    if is_sparse(data):
        matrix = (data.reshape(-1, 1) if data.ndim == 1 else data).tocsr()
    else:
        matrix = _as_array(data, "X")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise DataError(
            "The features have shape {shape}. Give one row for each observation and one column "
            "for each feature.",
            shape=str(tuple(matrix.shape)),
        )
    if "complex" in str(getattr(matrix.dtype, "type", matrix.dtype)):
        raise DataError("The features are complex numbers. Give real ones.")
    return matrix


def is_numeric(matrix: Array) -> bool:
    return is_on_device(matrix) or matrix.dtype.kind in "fiub"


def is_dask_array(value: object) -> bool:
    # A frame has an attribute for each column, so only its type can be asked.
    return is_dask(value) and hasattr(type(value), "chunks")


def as_vector(values: Any, name: str) -> Array:
    """One number for each row. `name` is that of the argument: `y` or `weights`."""
    vector = _as_array(values.toarray() if is_sparse(values) else values, name)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise DataError(
            "{name} must be one value for each row, not shape {shape}.",
            name=name,
            shape=str(tuple(vector.shape)),
        )
    if isinstance(vector, np.ndarray) and vector.dtype.kind in "mM":
        return as_days(vector)
    if is_dask(vector) or is_numeric(vector):
        return vector
    return np.array([_number(value, name, row) for row, value in enumerate(vector.tolist())])


def _number(value: Any, name: str, row: int) -> float:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return np.nan
    try:
        return value / timedelta(days=1) if isinstance(value, timedelta) else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(
            "{name} must be numbers, but row {row} has {value:q}. Correct it.",
            name=name,
            row=row + 1,
            value=str(value),
        ) from None


def _as_array(data: Any, name: str) -> Array:
    if type(data) is np.ndarray:
        return data
    if is_on_device(data):
        data = data.detach() if hasattr(data, "detach") else data
        return data if _holds_float64(data) else to_host(data)
    if is_dask(data):
        return data if is_dask_array(data) else data.to_dask_array()
    if isinstance(data, np.ma.MaskedArray):  # Masked entries are missing.
        values = as_days(np.asarray(data))
        return np.where(data.mask, np.nan if is_numeric(values) else None, values)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError("{name} has rows of unequal length. Make them equal.", name=name) from None
    # NumPy turns every cell into text if one is, which would hide which one.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def _holds_float64(array: Array) -> bool:
    """Apple's GPUs refuse float64, and JAX by default gives float32 in its place."""
    xp = namespace(array)
    if array.dtype == xp.float64:
        return True
    with warnings.catch_warnings(action="ignore"):
        try:
            return bool(xp.zeros(1, dtype=xp.float64, device=array.device).dtype == xp.float64)
        except (TypeError, ValueError, RuntimeError):
            return False


def block_of(
    X: Array, y: Array | None = None, weights: Array | None = None, **roles: Array
) -> Block:
    """Put the other columns where `X` is. Without a target, `y` is zero."""
    xp = namespace(X)
    if y is None:
        y = xp.broadcast_to(asarray_like(np.zeros(1), X), (X.shape[0],))
    if xp is not np:
        roles = {role: xp.asarray(keys, device=X.device) for role, keys in roles.items()}
    weights = None if weights is None else asarray_like(weights, X)
    return Block(X, asarray_like(y, X), weights, roles)


def records_of(block: Block, first_row: int = 0) -> Records:
    X = block.X
    if is_sparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    locate = partial(_row_number, first_row)
    return with_all_keys(Records(X, block.y, block.weights, locate, roles=block.roles))


def with_all_keys(records: Records) -> Records:
    """Leave out the rows whose label for a role, such as their cluster, is missing."""
    for role in records.roles:
        records = records.only((to_host(records.roles[role]) != MISSING).all(axis=1), role)
    return records


def _row_number(first_row: int, row: int) -> Message:
    return Message("row {row}", row=first_row + row + 1)


def in_parts(block: Block, growth: int = 1) -> Parts[Records]:
    """Views of row ranges, as many as keep all threads busy. Encoding widens them by `growth`."""
    n_rows, n_columns = block.X.shape
    cells = (block.X.nnz if is_sparse(block.X) else n_rows * n_columns) * growth**2
    if cells < 2 * _LEAST_PART_CELLS or is_on_device(block.X):
        return Parts.of([records_of(block)])
    workers = threads.count()
    # A part's moments have a number for each pair of columns, so it must be taller than wide.
    rounds = max(1, min(-(-cells // _MOST_PART_CELLS), n_rows // (8 * n_columns)) // workers)
    height = -(-n_rows // min(rounds * workers, cells // _LEAST_PART_CELLS))
    starts = range(0, n_rows, height)
    tasks = [partial(records_of, block.between(at, at + height), at) for at in starts]
    return Parts(lambda: tasks, len(tasks))
