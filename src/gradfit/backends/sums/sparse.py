"""The sums of a sparse block, which is never made dense."""

from functools import partial

import numpy as np

from gradfit.backends.arrays import Floats, as_float
from gradfit.backends.blocks import Block
from gradfit.backends.kernels.compiling import csr_arrays, or_empty
from gradfit.backends.sums.dense import Sums, beside_target, dense_sums, empty_range, target_alone


def sparse_diagonal_sums(block: Block, shift: Floats, compiled: bool) -> Sums:
    target = target_alone(block, shift)
    stored = (_compiled_stored_sums if compiled else _stored_sums)(block, shift)
    sums = beside_target(target, stored.T[:5])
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


def _stored_sums(block: Block, shift: Floats) -> Floats:
    """With a = x − shift, a row for each column, over its stored entries: Σwa, Σway, Σwa², the
    range of x, Σw, Σwy and the count.
    """
    columns, values, per_row = block.X.indices, as_float(block.X.data), np.diff(block.X.indptr)
    total = partial(np.bincount, columns, minlength=len(shift) - 1)
    w = np.ones(len(values)) if block.weights is None else np.repeat(block.weights, per_row)
    a, wy = values - shift[1:][columns], w * np.repeat(block.y - shift[0], per_row)
    low, high = empty_range(len(shift) - 1)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    sums = [total(w * a), total(wy * a), total(w * a * a), low, high, total(w), total(wy), total()]
    return np.array(sums).T


def _compiled_stored_sums(block: Block, shift: Floats) -> Floats:
    from gradfit.backends.kernels.sparse_kernels import column_table, sparse_column_sums

    stored = column_table(len(shift) - 1, 8)
    stored[:, 3], stored[:, 4] = empty_range(len(shift) - 1)
    vectors = block.y - shift[0], or_empty(block.weights), shift[1:]
    sparse_column_sums(*csr_arrays(block.X), *vectors, stored)
    return stored


def sparse_sums(block: Block, shift: Floats, compiled: bool) -> Sums:
    """Columns with a shift are mostly filled anyway. The others stay sparse."""
    columns = block.X.astype(np.float64, copy=False).tocsc()
    shifted = shift != 0
    shifted[0] = True
    full, thin = np.flatnonzero(shifted), np.flatnonzero(~shifted)
    dense = Block(columns[:, full[1:] - 1].toarray(), block.y, block.weights)
    of_dense = dense_sums(dense, shift[full], False, compiled)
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
