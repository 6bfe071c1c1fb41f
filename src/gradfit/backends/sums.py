"""Sums of products of a block's shifted columns: the one loop that reads every cell."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import (
    Array,
    Floats,
    as_float,
    asarray_like,
    dot,
    is_on_device,
    is_sparse,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.gpu import fusable, fused_products
from gradfit.backends.kernels.compiling import compilable, csr_arrays, or_empty

_GUESS_ROWS = 64
_SMALL_CELLS, _CACHED_CELLS = 1 << 16, 100_000
_DEVICE_CELLS = 1 << 24
_MOST_TILED_COLUMNS = 200  # Past this, BLAS multiplies faster than our own tiles.


class Sums(NamedTuple):
    """For A = [y, X] − shift: the total weight, Aᵀw, AᵀWA, and [y, X]'s range.

    In the diagonal form, `products` holds only the first row of AᵀWA, and then its diagonal.
    """

    weight: float
    total: Floats
    products: Floats
    low: Floats
    high: Floats


def sums_of(block: Block, shift: Floats, diagonal: bool, compiled: bool) -> Sums:
    """A NaN or an infinity in the block shows as one in `products`."""
    X = block.X
    if is_sparse(X):
        return _sparse_diagonal(block, shift) if diagonal else _sparse(block, shift, compiled)
    if is_on_device(X):
        if not diagonal and fusable(X):
            return _from_lower(*fused_products(block, shift))
        return _on_device(block, shift, diagonal)
    if X.size <= _SMALL_CELLS and not diagonal:
        return _at_once(block, shift)
    compiled = compiled and compilable(X)
    if compiled and not diagonal and X.shape[1] <= _MOST_TILED_COLUMNS:
        return _tiled(block, shift)
    is_long = X.size > _CACHED_CELLS and X.shape[1] <= _MOST_TILED_COLUMNS
    if is_long and X.flags.c_contiguous and not diagonal:
        return _folded(block, shift)
    compiled = compiled and X.flags.c_contiguous
    if compiled and diagonal:
        return _compiled_diagonal(block, shift)
    return _buffered(block, shift, diagonal, compiled)


def guessed_mean(block: Block) -> Floats:
    """Of [y, X], from a few rows."""
    stride = max(1, len(block) // _GUESS_ROWS)
    rows, targets = block.X[::stride, ...], to_host(block.y[::stride])
    guess = np.empty(rows.shape[1] + 1)
    guess[0] = np.add.reduce(targets)
    if is_sparse(rows):
        # A column that is mostly zeros has a mean below its spread, and needs no shift.
        filled = np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
        total = np.bincount(rows.indices, rows.data, minlength=rows.shape[1])
        guess[1:] = total * (2 * filled > len(targets))
    else:
        rows = to_host(as_float(rows)) if is_on_device(rows) else rows
        guess[1:] = np.add.reduce(rows, axis=0, dtype=np.float64)
    return guess / len(targets)


def _empty_range(size: int | tuple[int, int]) -> tuple[Floats, Floats]:
    largest = np.finfo(np.float64).max
    return np.full(size, largest), np.full(size, -largest)


def _bordered(products: Floats, low: Floats, high: Floats) -> Sums:
    """Split the products of [A, 1]."""
    return Sums(float(products[-1, -1]), products[-1, :-1], products[:-1, :-1], low, high)


def _at_once(block: Block, shift: Floats) -> Sums:
    """With the fewest calls, which are all that a small block costs."""
    columns = np.empty((len(shift) + 1, len(block)))
    columns[0], columns[1:-1], columns[-1] = block.y, block.X.T, 1.0
    values = columns[:-1]
    low, high = np.minimum.reduce(values, axis=1), np.maximum.reduce(values, axis=1)
    values -= shift[:, None]
    if block.weights is not None:
        columns *= np.sqrt(block.weights)
    return _bordered(columns.dot(columns.T), low, high)


def _buffered(block: Block, shift: Floats, diagonal: bool, compiled: bool) -> Sums:
    """Shift a few rows at a time into a buffer, and let BLAS multiply it."""
    n_rows, width = len(block), len(shift) + 1
    height = min(n_rows, max(_CACHED_CELLS // width, 16 if diagonal else min(8 * width, 2048)))
    by_rows = compiled or (width > _MOST_TILED_COLUMNS and block.X.flags.c_contiguous)
    buffer = np.empty((height, width), order="C" if by_rows else "F")
    low, high = _empty_range(width - 1)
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
            products += dot(rows.T, rows)
    if diagonal:
        return Sums(float(products[2, -1]), products[2, :-1], products[:2, :-1], low, high)
    return _bordered(products, low, high)


def _folded(block: Block, shift: Floats) -> Sums:
    """Without Numba. Several short rows are read as one long one, on which NumPy is faster."""
    n_columns = block.X.shape[1]
    # NumPy hands the GIL over for any call on more than 500 numbers, so calls are few and large.
    fold = 500 // n_columns
    height = 2 * _CACHED_CELLS // (fold * n_columns) * fold
    buffer, border = np.empty(height * n_columns), np.ones((2, height))
    origin, (low, high) = np.tile(shift[1:], fold), _empty_range(fold * n_columns)
    products = np.zeros((n_columns + 2, n_columns + 2))  # Of [y, X, 1].
    inner, ends = products[1:-1, 1:-1], slice(None, None, n_columns + 1)
    for part in block.split(height):
        width = n_columns * math.gcd(fold, len(part))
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
    low, high = low.reshape(fold, -1).min(axis=0), high.reshape(fold, -1).max(axis=0)
    return _from_lower(products, np.r_[block.y.min(), low], np.r_[block.y.max(), high])


def _tiled(block: Block, shift: Floats) -> Sums:
    from gradfit.backends.kernels.row_kernels import tiled_products

    X, y = block.X, or_empty(block.y)
    flat = X.reshape(-1) if X.flags.c_contiguous else np.empty(0, X.dtype)
    lows, highs = _empty_range((32 if X.shape[1] < 8 else 8, X.shape[1]))
    products = tiled_products(X, flat, y, or_empty(block.weights), shift, lows, highs)
    low, high = np.append(y.min(), lows.min(axis=0)), np.append(y.max(), highs.max(axis=0))
    return _bordered(products, low, high)


def _from_lower(lower: Floats, low: Floats, high: Floats) -> Sums:
    lower = np.tril(lower[: len(low) + 1, : len(low) + 1])
    return _bordered(lower + np.tril(lower, -1).T, low, high)


def _target_alone(block: Block, shift: Floats) -> Sums:
    return _buffered(
        Block(np.empty((len(block), 0)), block.y, block.weights), shift[:1], True, False
    )


def _beside_target(target: Sums, columns: Floats) -> Sums:
    """Join the target's sums to the columns' total, two rows of products, low and high."""
    joined = np.hstack([np.vstack(target[1:]), columns])
    return Sums(target.weight, joined[0], joined[1:3], joined[3], joined[4])


def _compiled_diagonal(block: Block, shift: Floats) -> Sums:
    from gradfit.backends.kernels.row_kernels import dense_column_sums

    columns = np.zeros((5, len(shift) - 1))
    columns[3:] = _empty_range(len(shift) - 1)
    dense_column_sums(block.X, block.y - shift[0], or_empty(block.weights), shift[1:], columns)
    return _beside_target(_target_alone(block, shift), columns)


def _sparse_diagonal(block: Block, shift: Floats) -> Sums:
    from gradfit.backends.kernels.sparse_kernels import column_table, sparse_column_sums

    target, stored = _target_alone(block, shift), column_table(len(shift) - 1, 8)
    stored[:, 3], stored[:, 4] = _empty_range(len(shift) - 1)
    vectors = block.y - shift[0], or_empty(block.weights), shift[1:]
    sparse_column_sums(*csr_arrays(block.X), *vectors, stored)
    sums = _beside_target(target, stored.T[:5])
    has_zeros = stored[:, 7] < len(block)
    np.minimum(sums.low[1:], 0, out=sums.low[1:], where=has_zeros)
    np.maximum(sums.high[1:], 0, out=sums.high[1:], where=has_zeros)
    # Where a column has a shift, its zeros also add to the sums.
    at = np.flatnonzero(has_zeros & (shift[1:] != 0))
    weight, weighted_y = target.weight - stored[at, 5], target.total[0] - stored[at, 6]
    zero = -shift[at + 1]
    sums.total[at + 1] += weight * zero
    sums.products[:, at + 1] += [weighted_y * zero, weight * zero * zero]
    return sums


def _sparse(block: Block, shift: Floats, compiled: bool) -> Sums:
    """Columns with a shift are mostly filled anyway. The others stay sparse."""
    columns = block.X.astype(np.float64, copy=False).tocsc()
    shifted = shift != 0
    shifted[0] = True
    full, thin = np.flatnonzero(shifted), np.flatnonzero(~shifted)
    dense = Block(columns[:, full[1:] - 1].toarray(), block.y, block.weights)
    of_dense = sums_of(dense, shift[full], False, compiled)
    S = columns[:, thin - 1] if len(full) > 1 else columns
    weighted = S if block.weights is None else S.multiply(block.weights[:, None]).tocsc()

    total, products = np.empty(len(shift)), np.empty((len(shift), len(shift)))
    low, high = np.empty((2, len(shift)))
    total[full], low[full], high[full] = of_dense.total, of_dense.low, of_dense.high
    products[np.ix_(full, full)] = of_dense.products
    if len(thin):
        between = weighted.T @ (np.column_stack([block.y, dense.X]) - shift[full])
        products[np.ix_(thin, full)], products[np.ix_(full, thin)] = between, between.T
        products[np.ix_(thin, thin)] = (weighted.T @ S).toarray()
        total[thin] = np.ravel(weighted.sum(axis=0))
        low[thin], high[thin] = S.min(axis=0).toarray().ravel(), S.max(axis=0).toarray().ravel()
    return Sums(of_dense.weight, total, products, low, high)


def _on_device(block: Block, shift: Floats, diagonal: bool) -> Sums:
    xp = namespace(block.X)
    origin = asarray_like(shift, block.X)
    weight = total = products = 0.0
    lows, highs = [], []
    for part in block.split(max(1, _DEVICE_CELLS // len(shift))):
        rows = xp.concat([part.y[:, None], as_float(part.X)], axis=1)
        lows.append(_down_columns(xp.min, rows))
        highs.append(_down_columns(xp.max, rows))
        rows -= origin
        weighted = rows if part.weights is None else rows * part.weights[:, None]
        weight = weight + (len(part) if part.weights is None else xp.sum(part.weights))
        total = total + _down_columns(xp.sum, weighted)
        if diagonal:
            squares = _down_columns(xp.sum, weighted * rows)
            products = products + xp.stack([rows[:, 0] @ weighted, squares])
        else:
            products = products + weighted.T @ rows
    low, high = xp.min(xp.stack(lows), axis=0), xp.max(xp.stack(highs), axis=0)
    return Sums(float(weight), *(np.array(to_host(each)) for each in (total, products, low, high)))


def _down_columns(reduce: Callable[..., Array], rows: Array) -> Array:
    """Reduce in two stages, since a few long columns would leave most of a GPU idle."""
    xp, (height, width) = namespace(rows), rows.shape
    side = math.isqrt(height)
    even = height - height % side
    folded = reduce(xp.reshape(rows[:even, :], (-1, side, width)), axis=0)
    return reduce(xp.concat([folded, rows[even:, :]]) if even < height else folded, axis=0)
