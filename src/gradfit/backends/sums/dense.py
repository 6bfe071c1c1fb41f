"""The sums of a NumPy block, by whichever of NumPy, BLAS and Numba suits its shape."""

import math
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import CACHED_CELLS, NARROW_COLUMNS, Floats, dot
from gradfit.backends.blocks import Block
from gradfit.backends.kernels.compiling import compilable, or_empty

_SMALL_CELLS = 1 << 16
_MOST_TILED_COLUMNS = 200  # Past this, BLAS multiplies faster than our own tiles.
_RUN_ROWS = 500


class Sums(NamedTuple):
    """For A = [y, X] − shift: the total weight, Aᵀw, AᵀWA, and [y, X]'s range.

    In the diagonal form, `products` holds only the first row of AᵀWA, and then its diagonal.
    """

    weight: float
    total: Floats
    products: Floats
    low: Floats
    high: Floats


def dense_sums(block: Block, shift: Floats, diagonal: bool, compiled: bool) -> Sums:
    X = block.X
    if X.size <= _SMALL_CELLS and not diagonal:
        return _at_once(block, shift)
    compiled = compiled and compilable(X)
    if compiled and not diagonal and X.shape[1] <= _MOST_TILED_COLUMNS:
        return _tiled(block, shift)
    is_long = X.size > CACHED_CELLS and NARROW_COLUMNS < X.shape[1] <= _MOST_TILED_COLUMNS
    if is_long and X.flags.c_contiguous and not diagonal:
        return _as_long_rows(block, shift)
    compiled = compiled and X.flags.c_contiguous
    if compiled and diagonal:
        return _compiled_diagonal(block, shift)
    return _buffered(block, shift, diagonal, compiled)


def empty_range(size: int | tuple[int, int]) -> tuple[Floats, Floats]:
    largest = np.finfo(np.float64).max
    return np.full(size, largest), np.full(size, -largest)


def _bordered(products: Floats, low: Floats, high: Floats) -> Sums:
    """Split the products of [A, 1]."""
    return Sums(float(products[-1, -1]), products[-1, :-1], products[:-1, :-1], low, high)


def _gram(columns: Floats) -> Floats:
    """The products of the rows of `columns`, as far as `_bordered` reads them.

    On a few of them, BLAS's symmetric product spends most of its time in packing. A general product
    of short runs skips that, and NumPy calls it only if the two sides differ.
    """
    width, n_rows = columns.shape
    if width > NARROW_COLUMNS + 2 or n_rows < _RUN_ROWS:
        return dot(columns, columns.T)  # type: ignore[no-any-return]
    rest, products = columns[:, n_rows - n_rows % _RUN_ROWS :], np.zeros((width, width))
    runs = columns[:, : n_rows - rest.shape[1]].reshape(width, -1, _RUN_ROWS).swapaxes(0, 1)
    products[:, :-1] = np.add.reduce(runs @ runs[:, :-1].mT) + rest @ rest[:-1].T
    products[-1, -1] = columns[-1].dot(columns[-1])
    return products


def _at_once(block: Block, shift: Floats) -> Sums:
    """With the fewest calls, which are all that a small block costs."""
    columns = np.empty((len(shift) + 1, len(block)))
    columns[0], columns[1:-1], columns[-1] = block.y, block.X.T, 1.0
    values = columns[:-1]
    low, high = np.minimum.reduce(values, axis=1), np.maximum.reduce(values, axis=1)
    values -= shift[:, None]
    if block.weights is not None:
        columns *= np.sqrt(block.weights)
    return _bordered(_gram(columns), low, high)


def _buffered(block: Block, shift: Floats, diagonal: bool, compiled: bool) -> Sums:
    """Shift a few rows at a time into a buffer, and let BLAS multiply it."""
    n_rows, width = len(block), len(shift) + 1
    least = 16 if diagonal else max(2 * CACHED_CELLS // width, min(8 * width, 2048))
    height = min(n_rows, max(CACHED_CELLS // width, least))
    by_rows = compiled or (width > _MOST_TILED_COLUMNS and block.X.flags.c_contiguous)
    buffer = np.empty((height, width), order="C" if by_rows else "F")
    low, high = empty_range(width - 1)
    products = np.zeros((3 if diagonal else width, width))
    for part in block.split(height):
        rows = buffer[: len(part)]
        rows[:, 0], rows[:, -1] = part.y, 1.0
        if compiled:
            from gradfit.backends.kernels.row_kernels import shifted_rows

            shifted_rows(part.X, shift[1:], low[1:], high[1:], rows)
        else:
            rows[:, 1:-1] = part.X
        left = slice(1 if compiled else width - 1)
        values = rows[:, left]
        np.minimum(low[left], values.min(axis=0), out=low[left])
        np.maximum(high[left], values.max(axis=0), out=high[left])
        values -= shift[left]
        if part.weights is not None:
            rows *= np.sqrt(part.weights)[:, None]
        if diagonal:
            products[::2] += dot(rows[:, [0, -1]].T, rows)
            products[1] += np.einsum("ij,ij->j", rows, rows)
        else:
            products += _gram(rows.T)
    if diagonal:
        return Sums(float(products[2, -1]), products[2, :-1], products[:2, :-1], low, high)
    return _bordered(products, low, high)


def _as_long_rows(block: Block, shift: Floats) -> Sums:
    """Without Numba. Several short rows are read as one long one, on which NumPy is faster."""
    n_columns = block.X.shape[1]
    # NumPy hands the GIL over for any call on more than 500 numbers, so calls are few and large.
    n_joined = 500 // n_columns
    height = 2 * CACHED_CELLS // (n_joined * n_columns) * n_joined
    buffer, border = np.empty(height * n_columns), np.ones((2, height))
    origin, (low, high) = np.tile(shift[1:], n_joined), empty_range(n_joined * n_columns)
    products = np.zeros((n_columns + 2, n_columns + 2))  # Of [y, X, 1].
    inner, ends = products[1:-1, 1:-1], slice(None, None, n_columns + 1)
    for part in block.split(height):
        width = n_columns * math.gcd(n_joined, len(part))
        cells, rows = part.X.reshape(-1, width), buffer[: part.X.size].reshape(part.X.shape)
        np.subtract(cells, origin[:width], out=rows.reshape(cells.shape))
        np.minimum(low[:width], cells.min(axis=0), out=low[:width])
        np.maximum(high[:width], cells.max(axis=0), out=high[:width])
        sides = border[:, : len(part)]
        np.subtract(part.y, shift[0], out=sides[0])
        if part.weights is not None:
            sides[0] *= np.sqrt(part.weights, out=sides[1])
            rows *= sides[1][:, None]
        inner += dot(rows.T, rows)
        products[ends, 1:-1] += dot(sides, rows)
        products[ends, ends] += np.vecdot(sides[:, None], sides)
    products[1:-1, 0] = products[0, 1:-1]
    low, high = low.reshape(n_joined, -1).min(axis=0), high.reshape(n_joined, -1).max(axis=0)
    return from_lower(products, np.r_[block.y.min(), low], np.r_[block.y.max(), high])


def _tiled(block: Block, shift: Floats) -> Sums:
    from gradfit.backends.kernels.row_kernels import tiled_products

    X, y = block.X, or_empty(block.y)
    flat = X.reshape(-1) if X.flags.c_contiguous else np.empty(0, X.dtype)
    lows, highs = empty_range((32 if X.shape[1] < 8 else 8, X.shape[1]))
    products = tiled_products(X, flat, y, or_empty(block.weights), shift, lows, highs)
    low, high = np.append(y.min(), lows.min(axis=0)), np.append(y.max(), highs.max(axis=0))
    return _bordered(products, low, high)


def from_lower(lower: Floats, low: Floats, high: Floats) -> Sums:
    lower = np.tril(lower[: len(low) + 1, : len(low) + 1])
    return _bordered(lower + np.tril(lower, -1).T, low, high)


def target_alone(block: Block, shift: Floats) -> Sums:
    return _buffered(
        Block(np.empty((len(block), 0)), block.y, block.weights), shift[:1], True, False
    )


def beside_target(target: Sums, columns: Floats) -> Sums:
    """Join the target's sums to the columns' total, two rows of products, low and high."""
    joined = np.hstack([np.vstack(target[1:]), columns])
    return Sums(target.weight, joined[0], joined[1:3], joined[3], joined[4])


def _compiled_diagonal(block: Block, shift: Floats) -> Sums:
    from gradfit.backends.kernels.row_kernels import dense_column_sums

    columns = np.zeros((5, len(shift) - 1))
    columns[3:] = empty_range(len(shift) - 1)
    dense_column_sums(block.X, block.y - shift[0], or_empty(block.weights), shift[1:], columns)
    return beside_target(target_alone(block, shift), columns)
