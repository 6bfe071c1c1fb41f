"""Rows between the input and the encoding: their numbers and labels, gaps included."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array
from gradfit.backends.blocks import Block
from gradfit.messages import Message
from gradfit.tables import Labels, Skipped


@dataclass(frozen=True)
class Records:
    """Rows before encoding. `numbers` has a column for each numeric variable, and may have gaps."""

    numbers: Array
    y: Array
    weights: Array | None
    locate: Callable[[int], Message]
    labels: Mapping[str, Labels] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()
    cells: Any = None
    roles: Mapping[str, Array] = field(default_factory=dict)
    """As in `Block`."""
    indirect: Array | None = None
    """A column for each of `Design.indirect`: the numbers that the terms are worked out from."""
    skipped: Skipped = field(default_factory=Skipped)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many rows are already gone, by reason: `where`, `unseen`, or the role that they lack."""
    unread: NDArray[np.bool_] | None = None
    """Among new rows, those that could not be read. They keep their place, and are never filled."""

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def take(self, rows: NDArray[np.integer[Any]]) -> "Records":
        kept = Block(self.numbers, self.y, self.weights, self.roles).take(rows)
        labels = {name: Labels(each.codes[rows], each.levels) for name, each in self.labels.items()}
        locate = self.locate
        return replace(
            self,
            numbers=kept.X,
            y=kept.y,
            weights=kept.weights,
            locate=lambda row: locate(int(rows[row])),
            labels=labels,
            cells=None,
            indirect=None if self.indirect is None else self.indirect[rows],
            roles=kept.roles,
            unread=None if self.unread is None else self.unread[rows],
        )

    def piece(self, start: int, n_rows: int) -> "Records":
        """Consecutive rows. Only the first piece keeps the notes and counts."""
        piece = self.take(np.arange(start, min(start + n_rows, len(self))))
        if self.cells is not None:
            piece = replace(piece, cells=self.cells.slice(start, n_rows))
        return replace(piece, notes=(), skipped=Skipped(), left_out=Counter()) if start else piece

    def only(self, keep: NDArray[np.bool_], reason: str) -> "Records":
        """These rows, with the others counted as left out."""
        if keep.all():
            return self
        kept = self.take(np.flatnonzero(keep))
        return replace(kept, left_out=self.left_out + Counter({reason: len(self) - len(kept)}))
