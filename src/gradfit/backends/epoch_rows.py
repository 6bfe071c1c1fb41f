"""Rows in the order of an epoch, in a form that its kernels can read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import Array, Floats, dense, is_sparse, row_range
from gradfit.backends.blocks import Block
from gradfit.backends.kernels.compiling import compilable, csr_arrays


class EpochRows(NamedTuple):
    """The rows `X[order]`, with their targets and weights. A sparse `X` is in order already."""

    X: Array
    order: Array
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, block: Block, order: Array, *, densify: bool, mean_weight: float) -> "EpochRows":
        X, y, weights = block.X, block.y[order], np.empty(0)
        if block.weights is not None:
            weights = block.weights[order] / mean_weight
        if compilable(X):
            return cls(X, order, y, weights)
        X = X[order].astype(np.float64, copy=False)
        return cls(dense(X) if densify else X, np.arange(len(order)), y, weights)

    def pieces(self, size: int, count: int) -> Iterator["EpochRows"]:
        """Up to `count` pieces of `size` rows, and then the rest."""
        starts = range(0, len(self.y), size)[: count + 1]
        for start, stop in zip(starts, [*starts[1:], len(self.y)], strict=True):
            X = row_range(self.X, start, stop) if is_sparse(self.X) else self.X
            yield EpochRows(X, self.order[start:stop], self.y[start:stop], self.weights[start:stop])

    def descend(
        self,
        settings: tuple[Any, ...],
        ridge: Floats,
        state: Floats,
        centre: Floats,
        factor: Floats,
    ) -> None:
        from gradfit.backends.kernels.epoch_kernels import dense_steps, sparse_steps

        shared: Any = self.y, self.weights, tuple(settings), ridge, state, centre[1:], factor[1:]
        if is_sparse(self.X):
            sparse_steps(*csr_arrays(self.X), *shared)
        else:
            dense_steps(self.X, self.order, *shared)
