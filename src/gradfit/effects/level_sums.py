"""All that the effects depend on: sums by level, and the weight of each combination of levels."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import Array, Floats, dense
from gradfit.backends.blocks import Block
from gradfit.design.absorbed import ROLE, Absorbed, Levels, spelt
from gradfit.effects import cell_loops, row_loops
from gradfit.effects.numbering import Codes, Numbering
from gradfit.effects.simd import padded_zeros
from gradfit.effects.spellings import Spellings
from gradfit.errors import DataError
from gradfit.inputs.keys import Keys, combined_keys
from gradfit.inputs.records import Records
from gradfit.moments.scan import Gather
from gradfit.tables import Labels

MOST_LEVELS = 10_000_000
_MOST_TERMS, _MOST_SUMS = 4000, 1 << 29
_PIECE_CELLS = 1 << 21  # Of X, made dense at one time.
_WAITING_CELLS = 1 << 22  # Combinations of levels that are held before repeats are merged.
_MOST_KEPT_CELLS = 1 << 24  # Of rows that are kept in memory, to spare a second reading.


class Cells(NamedTuple):
    """Combinations of levels, which may repeat."""

    codes: Codes
    """A row for each factor."""
    weights: Floats
    """Empty if each is 1."""


class LevelSums:
    """`+` adds rows in place. A copy for each part would take time with the number of levels."""

    def __init__(self, absorbed: Absorbed, shift: Floats, keep: bool = False) -> None:
        self.absorbed, self.shift = absorbed, shift
        self.numberings = [Numbering() for _ in absorbed.factors]
        self.spellings = [Spellings() for _ in absorbed.factors]
        self.cells: list[Cells] = []
        self.kept: list[Block] | None = [] if keep else None
        """The rows, with their levels' numbers as the role, for as long as they are few enough."""
        self._n_rows = 0
        self._sums = [padded_zeros(0, len(shift) + 1) for _ in absorbed.factors]
        self._counts = [np.zeros(0, np.int64) for _ in absorbed.factors]
        self._levels: list[list[list[Levels]]] = [[] for _ in absorbed.factors]
        self._n_cells, self._most_cells = 0, float(_WAITING_CELLS)

    @property
    def sums(self) -> list[Floats]:
        """For each factor, a row for each level: Σ w·([y, x] − shift), Σ w, and padding."""
        return [each[: len(known)] for each, known in zip(self._sums, self.numberings, strict=True)]

    def counts(self, factor: int) -> Array:
        """How many rows each level has."""
        size = len(self.numberings[factor])
        counts = self._counts[factor][:size]
        return counts if counts.any() else self._sums[factor][:size, len(self.shift)]

    def levels(self, factor: int) -> list[Levels]:
        return [np.concatenate(pieces) for pieces in zip(*self._levels[factor], strict=True)]

    def levels_at(self, factor: int, codes: Array) -> list[Levels]:
        return [each[codes] for each in self.levels(factor)]

    def __add__(self, other: "LevelSums | PartRows") -> "LevelSums":
        if isinstance(other, PartRows):
            return self._add_rows(other)
        # Dask may run a task again, so neither of its inputs is changed.
        return LevelSums(self.absorbed, self.shift)._add_sums(self)._add_sums(other).merged()

    def _add_rows(self, part: "PartRows") -> "LevelSums":
        block = part.block
        codes = np.empty((len(self.numberings), len(block)), np.int32)
        for factor, own in enumerate(self.absorbed.factor_keys(block.roles[ROLE])):
            if len(new := self._numbered(factor, own, codes[factor])):
                self._levels[factor].append(part.levels_at(factor, new))
            if (keys := part.spelling_keys[factor]) is not None:
                texts = partial(_spelt_at, partial(part.levels_at, factor))
                self.spellings[factor].add(codes[factor], new, keys, texts)
            if block.weights is not None:
                cell_loops.count(codes[factor], self._counts[factor])
        weights = np.empty(0) if block.weights is None else np.array(block.weights)
        for rows, y, columns in _dense_pieces(block):
            own = np.ascontiguousarray(codes[:, rows])
            row_loops.add_by_level(y, columns, weights[rows], self.shift, own, tuple(self._sums))
        self._n_rows += len(block)
        if self.kept is not None and self._n_rows * len(self.shift) <= _MOST_KEPT_CELLS:
            self.kept.append(replace(block, roles={**block.roles, ROLE: codes.T}))
        else:
            self.kept = None
        return self._add_cells([Cells(codes, weights)])

    def _add_sums(self, other: "LevelSums") -> "LevelSums":
        size, renumbered = len(self.shift), []
        for factor, sums in enumerate(other.sums):
            codes = np.empty(len(sums), np.int32)
            if len(new := self._numbered(factor, other.numberings[factor].keys, codes)):
                self._levels[factor].append(other.levels_at(factor, new))
            if len(keys := other.spellings[factor].first[: len(codes)]):
                texts = partial(_spelt_at, partial(other.levels_at, factor))
                self.spellings[factor].add(codes, new, keys, texts)
                self.spellings[factor].others.update(other.spellings[factor].others)
            self._sums[factor][codes] += sums
            self._sums[factor][codes, :size] += sums[:, size, None] * (other.shift - self.shift)
            self._counts[factor][codes] += other._counts[factor][: len(codes)]
            renumbered.append(codes)
        return self._add_cells(
            [Cells(np.array([*map(np.take, renumbered, old)]), w) for old, w in other.cells]
        )

    def _numbered(self, factor: int, keys: Keys, codes: Codes) -> Codes:
        new = self.numberings[factor].add(keys, codes)
        size, sums, name = len(self.numberings[factor]), self._sums[factor], self.absorbed.names
        if size > MOST_LEVELS:
            raise DataError(
                "{name:q} has more than {most} levels, which is the limit for absorb. Absorb a "
                "coarser column, or fit a part of the rows.",
                name=name[factor], most=MOST_LEVELS,
            )  # fmt: skip
        if size * sums.shape[1] > _MOST_SUMS:
            raise DataError(
                "{name:q} has too many levels to absorb beside {n} terms: their sums would pass "
                "4 GiB. Absorb the large categories among the features too.",
                name=name[factor], n=len(self.shift) - 1,
            )  # fmt: skip
        if size > len(sums):
            # Pages of zeros take no memory until they are written.
            room = min(4 * size, MOST_LEVELS, _MOST_SUMS // sums.shape[1])
            counts, used = self._counts[factor], size - len(new)
            self._sums[factor] = padded_zeros(room, sums.shape[1])
            self._counts[factor] = np.zeros(room, np.int64)
            self._sums[factor][:used], self._counts[factor][:used] = sums[:used], counts[:used]
        return new

    def _add_cells(self, cells: list[Cells]) -> "LevelSums":
        if len(self.numberings) > 1:
            self.cells += cells
            self._n_cells += sum(each.codes.shape[1] for each in cells)
        few_possible = 4 * math.prod(map(len, self.numberings)) < self._n_cells
        return self.merged() if few_possible or self._n_cells > self._most_cells else self

    def merged(self) -> "LevelSums":
        """With each combination once. If that saves under half, later rows do not repeat it."""
        if not self.cells:
            return self
        numbering, distinct, totals = Numbering(), [], np.zeros(self._n_cells)
        for codes, weights in self.cells:
            cells = np.empty(codes.shape[1], np.int32)
            distinct.append(codes[:, numbering.add(combined_keys(codes.astype(np.int64)), cells)])
            np.add.at(totals, cells, weights if len(weights) else 1.0)
        self.cells = [Cells(np.hstack(distinct), totals[: len(numbering)].copy())]
        is_worthwhile = 2 * len(numbering) < self._n_cells
        self._most_cells = 2 * len(numbering) + _WAITING_CELLS if is_worthwhile else math.inf
        self._n_cells = len(numbering)
        return self


@dataclass(frozen=True)
class PartRows:
    """One part's rows, which `+` adds to the `LevelSums` of the parts before it."""

    absorbed: Absorbed
    block: Block
    labels: Mapping[str, Labels]
    spelling_keys: list[Keys | None]

    def levels_at(self, factor: int, rows: Array) -> list[Levels]:
        return self.absorbed.levels_at(factor, self.block.roles[ROLE], self.labels, rows)

    def summed(self, keep: bool = True) -> LevelSums:
        first = self.block.between(0, 1000)
        shift = np.r_[first.y.mean(), dense(first.X).mean(axis=0)]
        return LevelSums(self.absorbed, shift, keep) + self

    def __add__(self, other: "PartRows") -> LevelSums:
        return self.summed() + other


def gatherer(absorbed: Absorbed, n_terms: int, remote: bool) -> Gather:
    if n_terms > _MOST_TERMS:
        raise DataError(
            "Beside absorbed effects a model may have {most} terms, and this has {n}. Absorb the "
            "large categories among the features too.",
            most=_MOST_TERMS, n=n_terms,
        )  # fmt: skip
    return partial(_gathered, absorbed, remote)


def _gathered(
    absorbed: Absorbed, remote: bool, part: Records, block: Block
) -> LevelSums | PartRows:
    """A Dask worker sends back sums, and never rows."""
    rows = PartRows(absorbed, block, part.labels, absorbed.spelling_keys(part))
    return rows.summed(keep=False).merged() if remote else rows


def _spelt_at(levels_at: Callable[[Array], list[Levels]], places: Array) -> list[str]:
    return spelt(levels_at(places))


def _dense_pieces(block: Block) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some rows at a time, with their target and their X transposed, as the kernels take them."""
    height = max(_PIECE_CELLS // max(block.X.shape[1], 1), 1)
    for start, piece in zip(range(0, len(block), height), block.split(height), strict=True):
        y, columns = (
            np.require(each, np.float64, ["C", "W"]) for each in (piece.y, dense(piece.X).T)
        )
        yield slice(start, start + height), y, columns
