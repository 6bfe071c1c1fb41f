"""The range and mean of some columns, over the values that are there. Parts add with `+`."""

from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class Extent:
    total: Floats
    weight: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, X: Array | None, weights: Array | None) -> "Extent | None":
        """None if there are no rows."""
        if X is None or not X.shape[0]:
            return None
        if is_sparse(X):
            weights = np.ones(X.shape[0]) if weights is None else weights
            values, gaps = X.astype(np.float64), X.astype(np.float64)
            values.data, gaps.data = np.nan_to_num(X.data), np.isnan(X.data)
            low, high = values.min(axis=0).toarray(), values.max(axis=0).toarray()
            return cls(weights @ values, weights.sum() - weights @ gaps, low.ravel(), high.ravel())
        X, xp = as_float(X), namespace(X)
        weights = asarray_like(np.ones(X.shape[0]), X) if weights is None else weights
        low, high = column_range(X)
        if not np.isnan(total := to_host(weights @ X)).any():
            return cls(total, np.full_like(total, float(xp.sum(weights))), low, high)
        there = X == X
        total = to_host(weights @ xp.where(there, X, 0.0))
        return cls(total, to_host(weights @ as_float(there)), low, high)

    def __add__(self, other: "Extent") -> "Extent":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Extent(self.total + other.total, self.weight + other.weight, low, high)

    @property
    def mean(self) -> Floats:
        return np.clip(self.total / self.weight, self.low, self.high)


def column_range(X: Array) -> tuple[Floats, Floats]:
    """The least and the greatest value in each column of a dense matrix, passing over NaN."""
    if not X.shape[1]:
        return np.empty(0), np.empty(0)
    if (xp := namespace(X)) is not np:
        low = xp.min(xp.where(X == X, X, xp.inf), axis=0)
        return to_host(low), to_host(xp.max(xp.where(X == X, X, -xp.inf), axis=0))
    n_rows, n_columns = X.shape
    # NumPy is faster on long rows, so several short ones are read as one.
    n_joined = max(1, 500 // n_columns) if X.flags.c_contiguous else 1
    n_even, height = n_rows - n_rows % n_joined, max(1, 2 * CACHED_CELLS // (n_joined * n_columns))
    long_rows, ends = X[:n_even].reshape(-1, n_joined * n_columns), [X[n_even:]]
    for start in range(0, len(long_rows), height):
        rows = long_rows[start : start + height]
        ends += [each.reduce(rows).reshape(-1, n_columns) for each in (np.fmin, np.fmax)]
    candidates = np.concatenate(ends)
    return np.fmin(np.fmin.reduce(candidates), np.inf), np.fmax(np.fmax.reduce(candidates), -np.inf)
