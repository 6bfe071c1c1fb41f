"""Rows on their way to a fit: first as records of features, then as encoded blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.arrays import Array, row_range, stack_rows, take_rows
from gradfit.design.ledger import Ledger
from gradfit.tables.table import Labels


@dataclass(frozen=True)
class Block:
    """Rows as a regression sees them: `X` of any real type, `y` and `weights` in float64."""

    X: Array
    y: Array
    weights: Array | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def apply(self, function: Callable[[Array], Array]) -> "Block":
        weights = None if self.weights is None else function(self.weights)
        return Block(function(self.X), function(self.y), weights)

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
        )


@dataclass(frozen=True)
class Records:
    """Rows before encoding. `numbers` has a column for each numeric feature, and may have gaps."""

    numbers: Array
    y: Array
    weights: Array | None
    locate: Callable[[int], str]
    labels: Mapping[str, Labels] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cells: Any = None
    ledger: Ledger | None = None

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def take(self, rows: NDArray[np.integer[Any]]) -> "Records":
        kept = Block(self.numbers, self.y, self.weights).take(rows)
        labels = {name: Labels(each.codes[rows], each.levels) for name, each in self.labels.items()}
        return Records(kept.X, kept.y, kept.weights, lambda row: self.locate(rows[row]), labels)
