"""The matrix [1, X − shift], a few rows at a time, and its products, whatever holds `X`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import (
    CACHED_CELLS,
    Array,
    Floats,
    as_float,
    asarray_like,
    dot,
    is_on_device,
    is_sparse,
    namespace,
    plus_row,
    stack_rows,
    to_host,
)
from gradfit.backends.blocks import Block

_LARGE_CELLS = 1 << 22
# BLAS does about a hundred dense multiplications in the time of a sparse one.
_SPARSE_SHARE = 0.1


def regressors(block: Block, shift: Floats, *, dense: bool, least_rows: int = 1) -> Iterator[Block]:
    """Blocks whose `X` is a new float64 matrix, [1, X − shift].

    Sparse rows stay sparse where the shift is zero. `dense` says that the caller will make them
    dense, so that fewer must come at a time.
    """
    X, width = block.X, len(shift) + 1
    if is_sparse(X):
        cells_per_row = width if dense else 2 + X.nnz // max(len(block), 1)
        height, build = _LARGE_CELLS // cells_per_row, _sparse
    elif is_on_device(X):
        height, build = _LARGE_CELLS // width, _on_device
    else:
        height, build = max(CACHED_CELLS // width, min(width, 1024)), _by_columns
    for part in block.split(max(height, least_rows, 1)):
        yield replace(part, X=build(part.X, shift))


def _by_columns(X: Array, shift: Floats) -> Floats:
    """In Fortran order, which makes NumPy's inner loops long even if the rows are short."""
    columns = np.empty((len(shift) + 1, len(X)))
    columns[0], columns[1:] = 1.0, X.T
    columns[1:] -= shift[:, None]
    return columns.T


def _on_device(X: Array, shift: Floats) -> Array:
    ones = asarray_like(np.ones((1, 1)), X)
    xp = namespace(X)
    rows = as_float(X) - asarray_like(shift, X)
    return xp.concat([xp.broadcast_to(ones, (X.shape[0], 1)), rows], axis=1)


def _sparse(X: Array, shift: Floats) -> Array:
    from scipy.sparse import csr_array

    shape = X.shape[0], len(shift) + 1
    widened = csr_array((X.data.astype(np.float64), X.indices + 1, X.indptr), shape)
    return plus_row(widened, np.r_[1.0, -shift])


def scale_rows(matrix: Array, factors: Array) -> Array:
    """Multiply each row by its factor, in place where the library allows."""
    if is_sparse(matrix):
        matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
    else:
        matrix *= factors[:, None]
    return matrix


def times(matrix: Array, right: Floats) -> Array:
    """`matrix @ right`, which is dense."""
    if isinstance(matrix, np.ndarray):
        return (right.T @ matrix.T).T  # This keeps the Fortran order.
    return matrix @ asarray_like(right, matrix)


def squared_norms(matrix: Array) -> Array:
    """Of the rows of a dense matrix."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return namespace(matrix).sum(matrix * matrix, axis=1)


def densified(matrix: Array) -> Floats:
    """On the host, and in Fortran order if it was sparse."""
    return to_host(matrix.toarray(order="F") if is_sparse(matrix) else matrix)


def like_rows(rows: Floats, neighbour: Array) -> Array:
    """Dense rows, made sparse if `neighbour` is, so that the two can be stacked."""
    return type(neighbour)(rows) if is_sparse(neighbour) else rows


def gram(matrix: Array) -> Array:
    """matrixᵀ·matrix on the host. It is sparse if the matrix is, unless that would be slower."""
    if not is_sparse(matrix):
        return to_host(dot(matrix.T, matrix))
    n_rows, width = matrix.shape
    if matrix.nnz <= _SPARSE_SHARE * n_rows * width:
        return dot(matrix.T, matrix)
    height, matrix = max(1, _LARGE_CELLS // width), matrix.tocsr()
    return sum(gram(matrix[at : at + height].toarray()) for at in range(0, n_rows, height))


def window_sums(matrix: Array, length: int) -> Array:
    """The sum of each run of `length` consecutive rows of a matrix on the host."""
    n_rows, width = matrix.shape
    n_windows = max(n_rows - length + 1, 0)
    if is_sparse(matrix) and (
        not n_windows or length * matrix.nnz <= _SPARSE_SHARE * n_rows * width
    ):
        from scipy.sparse import csr_array

        members = (np.arange(n_windows)[:, None] + np.arange(length)).ravel()
        bounds = np.arange(n_windows + 1) * length
        return csr_array((np.ones(len(members)), members, bounds), (n_windows, n_rows)) @ matrix
    running = np.zeros((width, n_rows + 1))
    np.cumsum(densified(matrix).T, axis=1, out=running[:, 1:])
    return (running[:, length:] - running[:, :n_windows]).T


def sums_by_group(pieces: Sequence[Array], groups: NDArray[np.integer[Any]], size: int) -> Array:
    """Add up the rows of the pieces, taken as one matrix, by their groups from 0 to size − 1."""
    if is_sparse(pieces[0]):
        from scipy.sparse import csr_array

        rows = np.arange(len(groups))
        members = csr_array((np.ones(len(groups)), (groups, rows)), (size, len(groups)))
        return members @ stack_rows(pieces)
    if "numba" in sys.modules and len(groups) * pieces[0].shape[1] > CACHED_CELLS:
        from gradfit.backends.kernels.key_kernels import add_by_group

        sums, start = np.zeros((size, pieces[0].shape[1])), 0
        for piece in pieces:
            add_by_group(piece, groups[start : (start := start + len(piece))], sums)
        return sums
    sums = np.empty((size, pieces[0].shape[1]), order="F")
    for column in range(sums.shape[1]):
        values = np.concatenate([piece[:, column] for piece in pieces])
        sums[:, column] = np.bincount(groups, values, size)
    return sums
