"""Find and replace single entries of a matrix, be it dense, sparse or on a device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import (
    CACHED_CELLS,
    Array,
    Floats,
    as_float,
    asarray_like,
    is_sparse,
    namespace,
    to_host,
)
from gradfit.backends.extent import column_range

Indices = NDArray[np.integer[Any]]


def not_finite(matrix: Array) -> tuple[Indices, Indices, NDArray[Any]]:
    """The row, column and value of each entry that is NaN or infinite."""
    if is_sparse(matrix):
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        rows: Indices = np.searchsorted(matrix.indptr, entries, side="right") - 1
        return rows, matrix.indices[entries], matrix.data[entries]
    if isinstance(matrix, np.ndarray):
        rows, columns = _places(~np.isfinite(matrix))
        return rows, columns, matrix[rows, columns].astype(np.float64)
    xp, matrix = namespace(matrix), as_float(matrix)
    (bad_rows,) = xp.nonzero(~xp.all(xp.isfinite(matrix), axis=1))
    among_bad, *found = not_finite(to_host(xp.take(matrix, bad_rows, axis=0)))
    return to_host(bad_rows)[among_bad], found[0], found[1]


def _places(mask: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """`np.nonzero`, but in the order of memory, which is many times faster."""
    order: Any = "F" if mask.flags.f_contiguous else "C"
    rows, columns = np.unravel_index(np.flatnonzero(mask.ravel(order)), mask.shape, order)
    return rows, columns


def made_finite(matrix: Array, values: Floats) -> Array:
    """A copy in which each entry that is not finite has its column's value."""
    if is_sparse(matrix):
        matrix = matrix.astype(np.float64)
        matrix.data = np.where(np.isfinite(matrix.data), matrix.data, values[matrix.indices])
        return matrix
    xp, matrix = namespace(matrix), as_float(matrix)
    return xp.where(xp.isfinite(matrix), matrix, asarray_like(values, matrix))


def outside(matrix: Array, low: Floats, high: Floats) -> tuple[Indices, Indices]:
    """The row and column of each finite entry past its column's bounds, unless those are NaN.

    A sparse matrix has none: most of its columns are too thinly filled to have a known range.
    """
    if not is_sparse(matrix) and _may_be_outside(matrix, low, high):
        xp = namespace(matrix)
        matrix = matrix if xp is np else as_float(matrix)
        found = matrix < asarray_like(low, matrix)
        found |= matrix > asarray_like(high, matrix)
        if found.any() if xp is np else xp.any(found):
            return _places(to_host(found & xp.isfinite(matrix)))
    return np.empty(0, np.intp), np.empty(0, np.intp)


def _may_be_outside(matrix: Array, low: Floats, high: Floats) -> bool:
    """On many rows, the columns' ranges rule it out sooner than a test of each cell."""
    if not isinstance(matrix, np.ndarray) or matrix.size <= CACHED_CELLS:
        return True
    least, most = column_range(matrix)
    return bool(((least < low) | (most > high)).any())
