"""Compiled passes over dense rows. Tests compare each with its twin in `sums` or `gradients`."""

from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.backends.kernels.compiling import kernel
from gradfit.backends.kernels.numba_support import CACHE_LINE, prefetch


@kernel()
def tiled_products(
    X: Any, flat: Any, y: Floats, weights: Floats, shift: Floats, low: Floats, high: Floats
) -> Floats:
    """AᵀWA for A = [y − shift, X − shift, 1].

    `flat` is X as a vector, or empty if its rows are not contiguous; `weights` is empty if there
    are none. Between them, the rows of `low` and of `high` are widened to hold X.
    """
    n_rows, n_columns = X.shape
    width = (n_columns + 5) // 4 * 4
    products = np.zeros((width, width))
    # Each tile ends in sixteen sums across a vector, so many tiles want more rows than cache does.
    tile_rows = 128 if n_columns < 40 else 256
    # A transposed block that stays in cache. The extra 8 keeps its rows off one cache set.
    block = np.zeros((width, tile_rows + 8))
    root = block[n_columns + 1]
    root[:] = 1.0
    # Either way, the next block is a run of bytes for each column, so far apart.
    run = tile_rows * X.itemsize
    apart = run if len(flat) else X.strides[1]
    for start in range(0, n_rows, tile_rows):
        height = min(tile_rows, n_rows - start)
        rows, targets = X[start : start + height], y[start : start + height]
        # The range goes first, in the order of memory, which also brings the rows into cache.
        if len(flat):
            values = flat[start * n_columns : (start + height) * n_columns]
            _widen_by_rows(values, low.reshape(-1), high.reshape(-1))
        else:
            _widen_by_columns(rows, low[0], high[0])
        if len(weights):
            given = weights[start : start + height]
            for i in range(height):
                root[i] = np.sqrt(given[i])
        for i in range(height):
            block[0, i] = _less(targets[i], shift[0]) * root[i]
        for j in range(n_columns):
            origin, shifted = shift[j + 1], block[j + 1]
            if len(weights):
                for i in range(height):
                    shifted[i] = _less(rows[i, j], origin) * root[i]
            else:
                for i in range(height):
                    shifted[i] = _less(rows[i, j], origin)
        coming = np.int64(rows.ctypes.data) + tile_rows * X.strides[0]
        _add_products(block, height, products, coming, run, n_columns, apart)
    for j in range(width):
        for k in range(j):
            products[k, j] = products[j, k]
    return products[: n_columns + 2, : n_columns + 2]


# These two may assume that there is no NaN, to vectorise. One that is there spoils the products.
@kernel(fastmath=True)
def _widen_by_rows(values: Any, low: Floats, high: Floats) -> None:
    for start in range(0, len(values), len(low)):
        run = values[start : start + len(low)]
        for k in range(len(run)):
            low[k], high[k] = min(low[k], np.float64(run[k])), max(high[k], np.float64(run[k]))


@kernel(fastmath=True)
def _widen_by_columns(rows: Any, low: Floats, high: Floats) -> None:
    for j in range(len(low)):
        least, most = low[j], high[j]
        for i in range(len(rows)):
            least, most = min(least, np.float64(rows[i, j])), max(most, np.float64(rows[i, j]))
        low[j], high[j] = least, most


@kernel()
def _add_products(
    block: Floats, height: int, products: Floats, coming: int, run: int, n_runs: int, apart: int
) -> None:
    """Meanwhile, a few lines to a tile, fetch the next block: runs of bytes from `coming` on."""
    n_tiles = len(block) * (len(block) + 4) // 32
    per_tile, fetched = run * n_runs // CACHE_LINE // n_tiles + 1, 0
    # Sixteen sums at a time stay in registers, so that eight loads feed sixteen multiplications.
    for j in range(0, len(block), 4):
        for k in range(0, j + 1, 4):
            for _ in range(per_tile if n_runs > 0 else 0):
                prefetch(coming + fetched)
                fetched += CACHE_LINE
                if fetched >= run:
                    coming, fetched, n_runs = coming + apart, 0, n_runs - 1
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(height):
                a0, a1, a2, a3 = block[j, i], block[j + 1, i], block[j + 2, i], block[j + 3, i]
                b0, b1, b2, b3 = block[k, i], block[k + 1, i], block[k + 2, i], block[k + 3, i]
                s00, s01, s02, s03 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2, s03 + a0 * b3
                s10, s11, s12, s13 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2, s13 + a1 * b3
                s20, s21, s22, s23 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2, s23 + a2 * b3
                s30, s31, s32, s33 = s30 + a3 * b0, s31 + a3 * b1, s32 + a3 * b2, s33 + a3 * b3
            tile = (s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33)
            for entry in range(16):
                products[j + entry // 4, k + entry % 4] += tile[entry]


@kernel()
def shifted_rows(X: Any, shift: Floats, low: Floats, high: Floats, out: Floats) -> None:
    """Write X − shift after the first column of `out`, and widen `low` and `high` to hold X."""
    for i in range(len(X)):
        shifted = out[i, 1:]
        for j in range(len(shift)):
            value = np.float64(X[i, j])
            shifted[j] = value - shift[j]
            low[j], high[j] = min(low[j], value), max(high[j], value)


@kernel()
def dense_column_sums(X: Any, y: Floats, weights: Floats, shift: Floats, out: Floats) -> None:
    """With a = x − shift, gather in the rows of `out`: Σwa, Σway, Σwa², and the range of x."""
    total, products, squares, low, high = out[0], out[1], out[2], out[3], out[4]
    w = np.zeros(4)
    # Four rows at a time share their loads and stores of the sums. Rows past the end repeat the
    # last, with a weight of 0.
    for i0 in range(0, len(X), 4):
        i1, i2, i3 = min(i0 + 1, len(X) - 1), min(i0 + 2, len(X) - 1), min(i0 + 3, len(X) - 1)
        w[:] = 0.0
        for k in range(min(4, len(X) - i0)):
            w[k] = weights[i0 + k] if len(weights) else 1.0
        x0, x1, x2, x3, w0, w1, w2, w3 = X[i0], X[i1], X[i2], X[i3], w[0], w[1], w[2], w[3]
        y0, y1, y2, y3 = y[i0], y[i1], y[i2], y[i3]
        for j in range(len(shift)):
            v0, v1, v2, v3 = x0[j], x1[j], x2[j], x3[j]
            at = shift[j]
            a0, a1, a2, a3 = _less(v0, at), _less(v1, at), _less(v2, at), _less(v3, at)
            b0, b1, b2, b3 = w0 * a0, w1 * a1, w2 * a2, w3 * a3
            total[j] += b0 + b1 + b2 + b3
            products[j] += b0 * y0 + b1 * y1 + b2 * y2 + b3 * y3
            squares[j] += b0 * a0 + b1 * a1 + b2 * a2 + b3 * a3
        _widen_by_four(x0, x1, x2, x3, low, high)


@kernel(fastmath=True)
def _widen_by_four(x0: Any, x1: Any, x2: Any, x3: Any, low: Floats, high: Floats) -> None:
    for j in range(len(low)):
        v0, v1, v2, v3 = np.float64(x0[j]), np.float64(x1[j]), np.float64(x2[j]), np.float64(x3[j])
        low[j], high[j] = min(low[j], v0, v1, v2, v3), max(high[j], v0, v1, v2, v3)


@kernel()
def dense_gradient(
    X: Any, y: Floats, weights: Floats, origin: Floats, level: float, coef: Floats, out: Floats
) -> tuple[float, float]:
    """With r = level + (X − origin)·coef − y, add (X − origin)ᵀWr to `out`; give Σwr² and Σwr.

    Each row is read from memory once, or not at all if its weight is zero. `y` is empty to stand
    for zero.
    """
    rows = np.flatnonzero(weights) if len(weights) else np.arange(len(X))
    n_rows = len(rows)
    squares = total = 0.0
    scores = np.zeros(4)
    # Four rows at a time share their loads of origin, coef and out. Rows past the end repeat
    # the last, with a score of 0.
    for start in range(0, n_rows, 4):
        i0, i1 = rows[start], rows[min(start + 1, n_rows - 1)]
        i2, i3 = rows[min(start + 2, n_rows - 1)], rows[min(start + 3, n_rows - 1)]
        x0, x1, x2, x3 = X[i0], X[i1], X[i2], X[i3]
        d0 = d1 = d2 = d3 = 0.0
        for j in range(len(coef)):
            at, slope = origin[j], coef[j]
            d0, d1 = d0 + _less(x0[j], at) * slope, d1 + _less(x1[j], at) * slope
            d2, d3 = d2 + _less(x2[j], at) * slope, d3 + _less(x3[j], at) * slope
        dots = (d0, d1, d2, d3)
        scores[:] = 0.0
        for k in range(min(4, n_rows - start)):
            i = rows[start + k]
            residual = dots[k] + (_less(level, y[i]) if len(y) else level)
            scores[k] = residual * (weights[i] if len(weights) else 1.0)
            squares += scores[k] * residual
            total += scores[k]
        p0, p1, p2, p3 = scores[0], scores[1], scores[2], scores[3]
        for j in range(len(coef)):
            at = origin[j]
            out[j] += (
                p0 * _less(x0[j], at)
                + p1 * _less(x1[j], at)
                + p2 * _less(x2[j], at)
                + p3 * _less(x3[j], at)
            )
    return squares, total


@kernel(fastmath=False)
def _less(value: float, origin: float) -> float:
    """A subtraction that the compiler may not move, as it is what keeps a large origin harmless."""
    return value - origin


@kernel()
def values_within(
    X: Any, origin: Floats, level: float, coef: Floats, low: Floats, high: Floats, out: Floats
) -> bool:
    """Write level + (X − origin)·coef to `out`, unless some cell is NaN or past its bounds.

    The bounds are those of several rows laid end to end, which makes the loop over them long.
    """
    height = len(low) // len(coef)
    for start in range(0, len(X), height):
        rows, values, n_within = X[start : start + height], out[start : start + height], 0
        cells = rows.reshape(-1)
        for k in range(len(cells)):
            n_within += (cells[k] >= low[k]) & (cells[k] <= high[k])
        if n_within < len(cells):
            return False
        for i in range(len(rows)):
            total = 0.0
            for j in range(len(coef)):
                total += _less(rows[i, j], origin[j]) * coef[j]
            values[i] = _less(total, -level)
    return True
