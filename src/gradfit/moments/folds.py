"""Assign rows to folds, the same way however the data is cut into parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import asarray_like, entries_per_row
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import Parts, combine
from gradfit.errors import DataError
from gradfit.moments.moments import Moments
from gradfit.moments.rows import Rows

_GATHERED_CELLS = 1 << 18
Indexes = NDArray[np.integer[Any]]


class Split(NamedTuple):
    training: Moments
    held: Moments


class Folds(Protocol):
    @property
    def splits(self) -> Sequence[Split]: ...

    def training_rows(self, rows: Rows, fold: int) -> Rows:
        """Rows that are held out may stay among them, with a weight of zero."""

    def held_out(self, rows: Rows, functions: Sequence[Callable[[Block], Any]]) -> Any:
        """In one pass, the sum of each fold's function over the rows that it holds out."""


@dataclass(frozen=True)
class FoldAssignment:
    """Each run of `n_folds` rows gives one row to each fold, in an order drawn for that run."""

    n_folds: int
    seed: int

    def folds_of(self, first_row: int, n_rows: int) -> Indexes:
        first_run, skipped = divmod(first_row, self.n_folds)
        n_runs = -(-(skipped + n_rows) // self.n_folds)
        # One random number for each row, from a stream that can be entered at any row.
        stream = np.random.PCG64(self.seed).advance(first_run * self.n_folds)
        draws = stream.random_raw(n_runs * self.n_folds).reshape(n_runs, self.n_folds)
        return draws.argsort(axis=1).ravel()[skipped : skipped + n_rows]

    def by_fold(
        self, functions: Sequence[Callable[[Block], Any]], numbered: tuple[int, Block]
    ) -> tuple[Any, ...]:
        """Each fold's function, summed over its rows of this block, a few at a time."""
        first_row, block = numbered
        folds = self.folds_of(first_row, len(block))
        order = np.argsort(folds.astype(np.min_scalar_type(self.n_folds)), kind="stable")
        bounds = np.cumsum(np.bincount(folds, minlength=self.n_folds))[:-1]
        width = entries_per_row(block.X) if len(block) else 1
        height = max(_GATHERED_CELLS // width, min(8 * width, 32 * _GATHERED_CELLS // width), 1)

        def summed(function: Callable[[Block], Any], rows: Indexes) -> Any:
            total = None
            for start in range(0, len(rows), height):
                total = combine(total, function(block.take(rows[start : start + height])))
            return total

        return tuple(map(summed, functions, np.split(order, bounds)))

    def without(self, fold: int, numbered: tuple[int, Block]) -> Block:
        first_row, block = numbered
        kept = asarray_like(self.folds_of(first_row, len(block)) != fold, block.y)
        return replace(block, weights=weighted(kept, block))


@dataclass(frozen=True)
class RandomFolds:
    assignment: FoldAssignment
    numbers: Sequence[int]
    """The folds that got a row."""
    splits: Sequence[Split]

    @classmethod
    def of(
        cls, assignment: FoldAssignment, moments: Sequence[Moments | None], asked: bool
    ) -> "RandomFolds":
        """With fewer rows than folds, only a count that was not `asked` for may shrink."""
        found = {number: fold for number, fold in enumerate(moments) if fold is not None}
        if len(found) < len(moments) and asked:
            raise DataError(
                "cv asks for {n_folds} folds, but there are only {n_rows} rows. Use at most one "
                "fold for each row.",
                n_folds=len(moments), n_rows=len(found),
            )  # fmt: skip
        # The others are added up, since subtracting a fold from the whole would cancel.
        held = list(found.values())
        before = [None, *accumulate(held[:-1], combine)]
        after = [*reversed([*accumulate(reversed(held[1:]), combine)]), None]
        return cls(assignment, list(found), list(map(Split, map(combine, before, after), held)))

    def training_rows(self, rows: Rows, fold: int) -> Rows:
        blocks = rows.blocks.numbered(len).map(partial(self.assignment.without, self.numbers[fold]))
        if rows.in_memory:  # Then the blocks are views, and only their weights are new.
            blocks = blocks.kept()
        return replace(rows, blocks=blocks, moments=self.splits[fold].training, whole=None)

    def held_out(self, rows: Rows, functions: Sequence[Callable[[Block], Any]]) -> Any:
        by_number = dict(zip(self.numbers, functions, strict=True))
        each = [by_number.get(number, len) for number in range(self.assignment.n_folds)]
        return _total(rows.blocks.numbered(len).reduce(partial(self.assignment.by_fold, each)))


@dataclass(frozen=True)
class GivenFolds:
    """Splits that the caller listed. Each function gives the rows to train on, or to hold out."""

    pairs: Sequence[tuple[Callable[[], Block], Callable[[], Block]]]
    splits: Sequence[Split]

    def training_rows(self, rows: Rows, fold: int) -> Rows:
        blocks = Parts(lambda: [self.pairs[fold][0]], 1).kept()
        return replace(rows, blocks=blocks, moments=self.splits[fold].training, whole=None)

    def held_out(self, rows: Rows, functions: Sequence[Callable[[Block], Any]]) -> Any:
        return _total([each(held()) for each, (_, held) in zip(functions, self.pairs, strict=True)])


def _total(sums: Sequence[Any]) -> Any:
    return [*accumulate(sums, combine)][-1]
