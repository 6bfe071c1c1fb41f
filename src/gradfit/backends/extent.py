"""The range and mean of some columns, over the values that are there. Parts add with `+`."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import (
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
        total = to_host(weights @ X)
        if not np.isnan(total).any():
            low, high = to_host(xp.min(X, axis=0)), to_host(xp.max(X, axis=0))
            return cls(total, np.full_like(total, float(xp.sum(weights))), low, high)
        there = X == X
        return cls(
            to_host(weights @ xp.where(there, X, 0.0)),
            to_host(weights @ as_float(there)),
            to_host(xp.min(xp.where(there, X, xp.inf), axis=0)),
            to_host(xp.max(xp.where(there, X, -xp.inf), axis=0)),
        )

    def __add__(self, other: "Extent") -> "Extent":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Extent(self.total + other.total, self.weight + other.weight, low, high)

    @property
    def mean(self) -> Floats:
        return np.clip(self.total / self.weight, self.low, self.high)
