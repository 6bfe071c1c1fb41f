"""Compiled passes over CSR rows.

Each keeps what it knows of a column in one row of a table, and so in one cache line. It asks for
that line some entries ahead, since the processor cannot guess which column comes next.
"""

from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.backends.kernels.compiling import kernel
from gradfit.backends.kernels.numba_support import CACHE_LINE, prefetch

_ENTRIES_AHEAD = 48


def column_table(n_columns: int, width: int) -> Floats:
    """Zeros that start on a cache line."""
    cells = np.zeros(n_columns * width + CACHE_LINE // 8)
    start = -cells.ctypes.data % CACHE_LINE // 8
    return cells[start : start + n_columns * width].reshape(n_columns, width)


@kernel(fastmath=False)
def sparse_column_sums(
    data: Any, indices: Any, indptr: Any, y: Floats, weights: Floats, shift: Floats, table: Floats
) -> None:
    """Gather in `table` what `sums.sparse._stored_sums` gives."""
    for i in range(len(indptr) - 1):
        weight = weights[i] if len(weights) else 1.0
        weighted_y = weight * y[i]
        for entry in range(indptr[i], indptr[i + 1]):
            coming = _column_ahead(indices, entry)
            prefetch(np.int64(table.ctypes.data) + 64 * coming)
            prefetch(np.int64(shift.ctypes.data) + 8 * coming)
            sums, value = table[indices[entry]], np.float64(data[entry])
            shifted = value - shift[indices[entry]]
            sums[0] += weight * shifted
            sums[1] += weighted_y * shifted
            sums[2] += weight * shifted * shifted
            sums[3], sums[4] = min(sums[3], value), max(sums[4], value)
            sums[5] += weight
            sums[6] += weighted_y
            sums[7] += 1.0


@kernel(fastmath=False)
def sparse_gradient(
    data: Any, indices: Any, indptr: Any, y: Floats, weights: Floats, level: float, table: Floats
) -> tuple[float, float]:
    """With r = level + X·coef − y, give Σwr² and Σwr. `y` is empty to stand for zero.

    The table's first column is `coef`, and XᵀWr is added to its second.
    """
    squares = total = 0.0
    pairs = table.reshape(-1, 2)  # With its width known, the compiler finds a row by a shift.
    for i in range(len(indptr) - 1):
        residual = level - y[i] if len(y) else level
        for entry in range(indptr[i], indptr[i + 1]):
            residual += data[entry] * pairs[indices[entry], 0]
        score = residual * weights[i] if len(weights) else residual
        squares += score * residual
        total += score
        for entry in range(indptr[i], indptr[i + 1]):
            pairs[indices[entry], 1] += score * data[entry]
            prefetch(np.int64(table.ctypes.data) + 16 * _column_ahead(indices, entry))
    return squares, total


@kernel()
def _column_ahead(indices: Any, entry: int) -> Any:
    ahead: Any = np.int64(entry) + _ENTRIES_AHEAD
    return np.int64(indices[np.uint64(min(ahead, len(indices) - 1))])
