"""Rows between the input and the encoding: their numbers and labels, gaps included."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array
from gradfit.backends.blocks import Block
from gradfit.inputs.column_sums import ColumnSums
from gradfit.tables.chunks import Labels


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
    ledger: ColumnSums | None = None
    roles: Mapping[str, Array] = field(default_factory=dict)
    """As in `Block`."""

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def take(self, rows: NDArray[np.integer[Any]]) -> "Records":
        kept = Block(self.numbers, self.y, self.weights, self.roles).take(rows)
        labels = {name: Labels(each.codes[rows], each.levels) for name, each in self.labels.items()}
        return Records(
            kept.X,
            kept.y,
            kept.weights,
            lambda row: self.locate(rows[row]),
            labels,
            roles=kept.roles,
        )
