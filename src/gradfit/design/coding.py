"""Which levels, or combinations of levels, of a feature get a term.

A feature has a term for each combination, less those that simpler features already cover. A
combination is covered if an earlier feature multiplies the same numbers, and has all the categories
that are not at their baseline in it. That gives R's contrasts wherever R's have full rank.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.cached import cached_property

COVERED, UNSEEN = -1, -2


@dataclass(frozen=True, eq=False)
class Coding:
    """The terms of a category or an interaction.

    Each is the product of `numbers` in the rows with one combination of levels, and 0 elsewhere.
    """

    categories: tuple[str, ...]
    numbers: tuple[str, ...]
    shape: tuple[int, ...]
    """How many levels each category has."""
    offsets: NDArray[np.int32]
    """Each combination's place among the feature's terms, or COVERED, or UNSEEN in training.

    The first category varies fastest.
    """
    contrasted: tuple[str, ...]
    """The categories whose first level is a baseline here."""

    @cached_property
    def n_terms(self) -> int:
        return int(np.count_nonzero(self.offsets >= 0))

    @property
    def cells(self) -> NDArray[np.intp]:
        """A row for each term, with the position of its level in each category."""
        return self.levels_at(np.flatnonzero(self.offsets >= 0))

    def levels_at(self, combinations: NDArray[np.intp]) -> NDArray[np.intp]:
        strides = np.cumprod((1, *self.shape))[:-1]
        return np.asarray(combinations[:, None] // strides % np.array(self.shape, dtype=np.intp))

    def offsets_of(self, positions: Mapping[str, NDArray[Any]]) -> Any:
        """Each row's entry of `offsets`, from the positions of its levels (−1 if unknown)."""
        combination: Any = 0
        unknown: Any = False
        for name, size in zip(self.categories[::-1], self.shape[::-1], strict=True):
            combination = combination * size + positions[name]
            unknown = unknown | (positions[name] < 0)
        return np.where(unknown, np.int32(UNSEEN), self.offsets.take(combination, mode="clip"))


class Coder:
    """Codes the features of one model. Give it those with fewer categories first."""

    def __init__(self, levels: Mapping[str, Sequence[str]], covered: Sequence[Hashable]) -> None:
        """`covered` has the products of numbers that are already terms. The intercept is ()."""
        self._levels = levels
        self._covered = {(product, frozenset[str]()) for product in covered}

    def code(self, variables: Sequence[str], product: Hashable, unseen: Sequence[int]) -> Coding:
        categories = tuple(name for name in variables if name in self._levels)
        shape = tuple(len(self._levels[name]) for name in categories)
        varying = [(name, size) for name, size in zip(categories, shape, strict=True) if size > 1]
        # Bit k of an index into `subsets` says whether category k is away from its baseline.
        subsets, subset_of = [frozenset[str]()], np.zeros(1, dtype=np.intp)
        for name, size in varying:
            subset_of = np.r_[subset_of, np.tile(subset_of + len(subsets), size - 1)]
            subsets += [subset | {name} for subset in subsets]
        is_new = np.array([(product, subset) not in self._covered for subset in subsets])
        self._covered.update((product, subset) for subset in subsets)

        offsets = np.full(math.prod(shape), COVERED, dtype=np.int32)
        offsets[list(unseen)] = UNSEEN
        kept = np.flatnonzero(is_new[subset_of] & (offsets != UNSEEN))
        offsets[kept] = np.arange(len(kept))
        old = np.flatnonzero(~is_new)
        contrasted = [name for k, (name, _) in enumerate(varying) if is_new[old | 1 << k].any()]
        numbers = tuple(name for name in variables if name not in self._levels)
        return Coding(categories, numbers, shape, offsets, tuple(contrasted))
