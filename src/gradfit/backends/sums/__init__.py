"""Sums of products of a block's shifted columns: the one loop that reads every cell."""

import numpy as np

from gradfit.backends.arrays import Floats, as_float, is_on_device, is_sparse, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.sums.dense import Sums, dense_sums
from gradfit.backends.sums.device import device_sums
from gradfit.backends.sums.sparse import sparse_diagonal_sums, sparse_sums

_GUESS_ROWS = 64


def sums_of(block: Block, shift: Floats, diagonal: bool, compiled: bool) -> Sums:
    """A NaN or an infinity in the block shows as one in `products`."""
    if is_sparse(block.X):
        return (
            sparse_diagonal_sums(block, shift, compiled)
            if diagonal
            else sparse_sums(block, shift, compiled)
        )
    if is_on_device(block.X):
        return device_sums(block, shift, diagonal)
    return dense_sums(block, shift, diagonal, compiled)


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
