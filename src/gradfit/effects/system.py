"""The normal equations of the effects, once the factor with the most levels is swept out."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.parts import Parts
from gradfit.cached import cached_property
from gradfit.effects import cell_loops
from gradfit.effects.level_sums import LevelSums
from gradfit.effects.numbering import Codes
from gradfit.effects.simd import padded_zeros

_LEAST_SHARD_CELLS, _MOST_SHARDS = 1 << 18, 16
# A shard has sums of its own for every level, so it must have many more cells than that.
_CELLS_PER_LEVEL = 32
_NONE = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class ReducedSystem:
    """Its unknowns are the other factors' effects: a table with their levels one after another.

    Factors are numbered as in `order`, from the most levels to the fewest.
    """

    order: tuple[int, ...]
    """Each one's place in the design."""
    sizes: tuple[int, ...]
    starts: NDArray[np.int64]
    others: Codes
    weights: Floats
    """These three are the cells, as `cell_loops` describes them."""

    @classmethod
    def of(cls, by_level: LevelSums) -> "ReducedSystem":
        """It takes the cells of `by_level` away, so that they are not held twice."""
        sizes = [len(each) for each in by_level.numberings]
        order = tuple(sorted(range(len(sizes)), key=lambda factor: -sizes[factor]))
        starts = np.zeros(sizes[order[0]] + 1 if by_level.cells else 1, np.int64)
        for each in by_level.cells:
            cell_loops.count(each.codes[order[0]], starts[1:])
        np.cumsum(starts, out=starts)
        others = np.empty((starts[-1], len(order) - 1), np.int32)
        weights = np.empty(len(others) * any(len(each.weights) for each in by_level.cells))
        cursors = starts.copy()
        while by_level.cells:
            codes, own = by_level.cells.pop(0)
            cell_loops.place(np.ascontiguousarray(codes), own, order, cursors, others, weights)
        return cls(order, tuple(sizes[factor] for factor in order), starts, others, weights)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each of the other factors is among the unknowns."""
        return [slice(*each) for each in pairwise(accumulate(self.sizes[1:], initial=0))]

    def fitted_sums(self, effects: Floats, means: Floats = _NONE, swept: Floats = _NONE) -> Floats:
        """The fitted values' sums by level. Without `means`, that is the matrix times `effects`.

        `means` are those of the swept factor's levels, whose effects are written to `swept`.
        """
        tasks = [partial(self._sweep, effects, means, swept, *each) for each in self._shards]
        return Parts(lambda: tasks, len(tasks)).reduce(np.asarray)

    def as_matrices(self) -> tuple[Floats, Floats]:
        """The system's matrix, and the one that gives the swept factor's effects from the rest."""
        size = sum(self.sizes[1:])
        identity, swept = padded_zeros(size, size), padded_zeros(self.sizes[0], size)
        np.fill_diagonal(identity, 1.0)
        return self.fitted_sums(identity, swept=swept)[:, :size], swept[:, :size]

    @cached_property
    def _shards(self) -> list[tuple[int, int]]:
        """Ranges of groups. They do not depend on the threads, so that the sums do not either."""
        n_cells = len(self.others)
        least = max(_LEAST_SHARD_CELLS, _CELLS_PER_LEVEL * sum(self.sizes[1:]))
        most = min(n_cells // least, _MOST_SHARDS)
        n_shards = 1 << max(most.bit_length() - 1, 0)
        bounds = self.starts.searchsorted(np.linspace(0, n_cells, n_shards + 1))
        return list(pairwise(bounds.tolist()))

    def _sweep(self, effects: Floats, means: Floats, swept: Floats, start: int, end: int) -> Floats:
        sums, offsets = padded_zeros(*effects.shape), tuple(span.start for span in self.spans)
        cells = self.starts[start : end + 1], self.others, self.weights
        cell_loops.sweep(*cells, offsets, effects, means[start:end], swept[start:end], sums)
        return sums

    @cached_property
    def components(self) -> dict[tuple[int, int], NDArray[Any]]:
        """For two factors, the connected set of each level of the second, numbered from 0."""
        found, sizes = {}, np.array(self.sizes[1:], np.int64)
        for one, other in combinations(range(len(self.sizes)), 2):
            roots = cell_loops.components(self.starts, self.others, one - 1, other - 1, sizes)
            found[one, other] = (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]
        return found

    def connected_sets(self) -> list[NDArray[Any]] | None:
        """As `FixedEffects.sets`. None also if the largest factor determines the second."""
        if len(self.sizes) < 2 or not (second := self.components[0, 1]).any():
            return None
        if not self.n_added(1, [0]):
            return None
        sets = [second[self.others[self.starts[:-1], 0]], second]
        sets += [np.empty(0, np.int64)] * (len(self.sizes) - 2)
        return [sets[at] for at in np.argsort(self.order)]

    def n_added(self, factor: int, beside: Collection[int]) -> int:
        """The most parameters that a factor can add to a constant and the larger of these.

        Within each connected set of two factors, a constant can move from one to the other.
        """
        counts = (int(self.components[each, factor].max()) + 1 for each in beside if each < factor)
        return self.sizes[factor] - max(counts, default=1)

    def n_parameters(self, factors: Collection[int]) -> int:
        """Beside the constant. It is exact for two factors, and never too low for more."""
        return sum(self.n_added(factor, factors) for factor in factors)
