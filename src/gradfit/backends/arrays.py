"""The three homes of a matrix: NumPy, SciPy's sparse rows, and a device such as a GPU."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Array = Any
"""A NumPy array, a CSR matrix, or an array that follows the array API standard."""

EPSILON = float(np.finfo(np.float64).eps)
CACHED_CELLS = 100_000
"""So many floats stay in a core's own cache from one NumPy call to the next."""
NARROW_COLUMNS = 14
"""Up to this width, NumPy and BLAS are faster along columns than along rows, a copy included."""


def is_sparse(value: object) -> bool:
    # Nothing can be sparse before SciPy is imported, and importing it here would be slow.
    sparse = sys.modules.get("scipy.sparse")
    return type(value) is not np.ndarray and hasattr(value, "nnz") and sparse is not None


def is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__")


def is_on_device(value: object) -> bool:
    """Whether this is an array of another library, which must stay where it is."""
    return (
        not isinstance(value, np.ndarray)
        and hasattr(value, "__dlpack__")
        and hasattr(value, "device")
    )


def is_host_float64(array: Array) -> bool:
    return not is_on_device(array) and array.dtype == np.float64


def dot(left: Array, right: Array) -> Array:
    """`left @ right`. NumPy's operator keeps other threads waiting if the result is small."""
    if type(left) is type(right) is np.ndarray and left.flags.forc and right.flags.forc:
        return left.dot(right)
    if is_on_device(left) and not is_on_device(right):
        return right.__rmatmul__(left)  # Some libraries raise an error, and do not defer to it.
    return left @ right


def namespace(array: Array) -> Any:
    """The module whose functions work on this array."""
    if not is_on_device(array):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def to_host(array: Array) -> NDArray[Any]:
    """A small result, as NumPy."""
    if not is_on_device(array):
        return np.asarray(array)
    if hasattr(array, "cpu"):  # PyTorch
        return np.asarray(array.detach().cpu())
    if hasattr(array, "get"):  # CuPy
        return np.asarray(array.get())
    return np.from_dlpack(array)


def asarray_like(values: Array, neighbour: Array) -> Array:
    """`values` in float64, in the library and on the device of `neighbour`."""
    if not is_on_device(neighbour):
        return np.asarray(to_host(values), dtype=np.float64)
    xp = namespace(neighbour)
    if type(values) is not type(neighbour):
        values = np.array(to_host(values), dtype=np.float64)
    return as_float(xp.asarray(values, device=neighbour.device))


def as_float(array: Array) -> Array:
    """The dense array in float64, without a copy if it already is."""
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def row_range(array: Array, start: int, stop: int) -> Array:
    """A view of consecutive rows."""
    stop = min(stop, array.shape[0])
    if not is_sparse(array):
        return array[start:stop, ...]
    # SciPy copies both when it slices and when it is handed views, so these are attached.
    view = type(array)((stop - start, array.shape[1]), dtype=array.dtype)
    first, last = array.indptr[start], array.indptr[stop]
    view.data, view.indices = array.data[first:last], array.indices[first:last]
    view.indptr = array.indptr[start : stop + 1] - first
    return view


def take_rows(array: Array, rows: NDArray[np.integer[Any]]) -> Array:
    """A copy of the rows with these numbers."""
    if is_on_device(array):
        xp = namespace(array)
        return xp.take(array, xp.asarray(rows, device=array.device), axis=0)
    # `take` is the faster, but it first copies the whole of an array in any other order.
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        return array.take(rows, axis=0)
    if isinstance(array, np.ndarray) and array.flags.f_contiguous:
        return array.T.take(rows, axis=-1).T
    return array[rows]


def take_columns(array: Array, columns: NDArray[np.integer[Any]]) -> Array:
    if is_sparse(array):
        return array[:, columns]
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        return array.take(columns, axis=1)
    return take_rows(array.T, columns).T


def plus_row(matrix: Array, row: Floats) -> Array:
    """A sparse matrix with `row` added to each of its rows. It stays sparse where that is zero."""
    n_rows, columns = matrix.shape[0], np.flatnonzero(row)
    entries = np.tile(row[columns], n_rows), np.tile(columns, n_rows)
    return matrix + type(matrix)((*entries, np.arange(n_rows + 1) * len(columns)), matrix.shape)


def dense(array: Array) -> Array:
    return array.toarray() if is_sparse(array) else array


def entries_per_row(array: Array) -> int:
    """How many numbers a row holds, on average. It is at least 1."""
    return int(array.nnz // array.shape[0] + 1 if is_sparse(array) else array.shape[1]) or 1


def stack_rows(arrays: Sequence[Array]) -> Array:
    if is_sparse(arrays[0]):
        return sys.modules["scipy.sparse"].vstack(arrays, format="csr")
    return namespace(arrays[0]).concat(arrays)


def stack_columns(left: Array, right: NDArray[Any]) -> Array:
    if is_sparse(left):
        return sys.modules["scipy.sparse"].hstack([left, right], format="csr")
    return np.hstack([left, right])


def filled(numbers: Array, fill: Floats) -> Array:
    """With each NaN replaced by its column's entry of `fill`."""
    if is_sparse(numbers):
        numbers = numbers.astype(np.float64)
        numbers.data = np.where(np.isnan(numbers.data), fill[numbers.indices], numbers.data)
        return numbers
    xp = namespace(numbers)
    return xp.where(numbers != numbers, asarray_like(fill, numbers), numbers)


def on_host(array: Array) -> Array:
    """A device's array as NumPy. Any other stays as it is."""
    return to_host(array) if is_on_device(array) else array


def frozen(array: Floats) -> Floats:
    array.flags.writeable = False
    return array
