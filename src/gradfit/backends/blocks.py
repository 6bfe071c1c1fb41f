"""Encoded rows: a matrix, its target, its weights, and further columns by role."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, row_range, stack_rows, take_rows


@dataclass(frozen=True)
class Block:
    """Rows as a regression sees them: `X` of any real type, `y` and `weights` in float64."""

    X: Array
    y: Array
    weights: Array | None = None
    roles: Mapping[str, Array] = field(default_factory=dict)
    """Columns that are not features, such as `cluster`: int64 keys, shape (rows, columns)."""

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def apply(self, function: Callable[[Array], Array]) -> "Block":
        weights = None if self.weights is None else function(self.weights)
        roles = {role: function(keys) for role, keys in self.roles.items()}
        return Block(function(self.X), function(self.y), weights, roles)

    def take(self, rows: NDArray[np.integer[Any]]) -> "Block":
        return self.apply(lambda array: take_rows(array, rows))

    def between(self, start: int, stop: int) -> "Block":
        return self.apply(lambda array: row_range(array, start, stop))

    def split(self, n_rows: int) -> Iterator["Block"]:
        """Views of at most `n_rows` rows each."""
        if len(self) > n_rows:
            yield from (self.between(at, at + n_rows) for at in range(0, len(self), n_rows))
        elif len(self):
            yield self

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        weighted = blocks[0].weights is not None
        return Block(
            stack_rows([block.X for block in blocks]),
            stack_rows([block.y for block in blocks]),
            stack_rows([block.weights for block in blocks]) if weighted else None,
            {role: stack_rows([each.roles[role] for each in blocks]) for role in blocks[0].roles},
        )
