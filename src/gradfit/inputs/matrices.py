"""Matrices and vectors from the caller: checked, and cut into parts without a copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Array, asarray_like, is_dask, is_on_device, is_sparse, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.wording import counted, quoted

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
        matrix = _as_array(data, "The features")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise DataError(
            f"The features have shape {tuple(matrix.shape)}. Give one row for each observation "
            "and one column for each feature."
        )
    if "complex" in str(getattr(matrix.dtype, "type", matrix.dtype)):
        raise DataError("The features are complex numbers. Give real ones.")
    return matrix


def is_numeric(matrix: Array) -> bool:
    return is_on_device(matrix) or matrix.dtype.kind in "fiub"


def as_vector(values: Any, what: str, n_rows: int | None = None) -> Array:
    """One number for each row, as the target and the weights must be."""
    if is_dask(values) and n_rows is not None:  # The rows are here, so their values must be.
        values = values.compute()
    vector = _as_array(values.toarray() if is_sparse(values) else values, what)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise DataError(f"{what} must be one value for each row, not shape {tuple(vector.shape)}.")
    if not is_numeric(vector):
        vector = np.array([_number(value, what, row) for row, value in enumerate(vector.tolist())])
    if n_rows is not None and vector.shape[0] != n_rows:
        raise unequal_lengths(what, vector.shape[0], n_rows)
    return vector


def unequal_lengths(what: str, n_values: int, n_rows: int) -> DataError:
    return DataError(
        f"The lengths differ: the features have {counted(n_rows, 'row')}, and {what.lower()} "
        f"{counted(n_values, 'value')}. Give one for each row."
    )


def _number(value: Any, what: str, row: int) -> float:
    try:
        return np.nan if value is None or type(value).__name__ == "NAType" else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(
            f"{what} must be numbers, but row {row + 1:,} has {quoted(str(value))}. Correct it."
        ) from None


def _as_array(data: Any, what: str) -> Array:
    if type(data) is np.ndarray:
        return data
    if is_on_device(data):
        return data.detach() if hasattr(data, "detach") else data
    if is_dask(data):
        return data if hasattr(data, "chunks") else data.to_dask_array()
    if hasattr(data, "filled") and hasattr(data, "mask"):  # Masked entries are missing.
        return data.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError(f"{what} have rows of unequal length. Make them equal.") from None
    # NumPy turns every cell into text if one is, which would hide which one.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def block_of(X: Array, y: Array | None, weights: Array | None) -> Block:
    """Put the target and the weights where `X` is."""
    if y is None:
        xp = namespace(X)
        zero = asarray_like(np.zeros(1), X)
        return Block(X, xp.broadcast_to(zero, (X.shape[0],)))
    return Block(X, asarray_like(y, X), None if weights is None else asarray_like(weights, X))


def records_of(block: Block, first_row: int = 0) -> Records:
    X = block.X
    if is_sparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return Records(X, block.y, block.weights, partial(_row_number, first_row))


def _row_number(first_row: int, row: int) -> str:
    return f"row {first_row + row + 1:,}"


def in_parts(block: Block, growth: int = 1) -> Parts[Records]:
    """Views of row ranges, as many as keep all threads busy. Encoding widens them by `growth`."""
    n_rows, n_columns = block.X.shape
    cells = (block.X.nnz if is_sparse(block.X) else n_rows * n_columns) * growth**2
    if cells < 2 * _LEAST_PART_CELLS or is_on_device(block.X):
        return Parts.of([records_of(block)])
    workers = threads.count()
    # Each part returns up to a number for every pair of columns, so it must be taller than wide.
    rounds = max(1, min(-(-cells // _MOST_PART_CELLS), n_rows // (8 * n_columns)) // workers)
    height = -(-n_rows // min(rounds * workers, cells // _LEAST_PART_CELLS))
    starts = range(0, n_rows, height)
    tasks = [partial(records_of, block.between(at, at + height), at) for at in starts]
    return Parts(lambda: tasks, len(tasks))
