"""A large category among the features, which is fitted as if absorbed and keeps its terms."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.blocks import Block
from gradfit.cached import cached_property
from gradfit.design.absorbed import ROLE, Absorbed
from gradfit.design.design import NUMBER, Design
from gradfit.effects.absorption import Absorption
from gradfit.inputs.records import Records
from gradfit.moments.scan import Gather


@dataclass(frozen=True, eq=False)
class Category:
    """It has a term for each level but the baseline. The design's other terms are `others`."""

    design: Design
    name: str

    @property
    def span(self) -> slice:
        return self.design.spans[self.name]

    @cached_property
    def others(self) -> NDArray[np.intp]:
        return np.delete(np.arange(len(self.design.terms)), self.span)

    @property
    def absorbed(self) -> Absorbed:
        return Absorbed([(self.name,)], {self.name: NUMBER})

    def split(self, block: Block) -> Block:
        """The other columns of sparse rows, with each level's position as its key.

        A problem needs a column, so without others it gets one of zeros.
        """
        keys = block.X[:, self.span] @ np.arange(1.0, self.span.stop - self.span.start + 1)
        X = block.X[:, self.others] if len(self.others) else np.zeros((len(block), 1))
        return replace(block, X=X, roles={ROLE: keys.astype(np.int64)[:, None]})

    def gathered(self, gather: Gather, records: Records, block: Block) -> object:
        block = self.split(block)
        return gather(replace(records, labels={}, roles=block.roles), block)


@dataclass(frozen=True, eq=False)
class LevelMeans:
    """The means in each level. With the other coefficients, they give the levels' own."""

    category: Category
    origin: Floats
    """Of all the terms."""
    y: Floats
    X: Floats
    """The other columns, less their origin. Levels are in the order of the design."""
    weights: Floats

    @classmethod
    def of(cls, category: Category, absorption: Absorption, origin: Floats) -> "LevelMeans":
        order, shift = absorption.absorbed.levels[0][0].argsort(), absorption.within.shift
        means, size = absorption.within.tables[0][order], len(category.others) + 1
        X = means[:, 1:size] + (shift[1:size] - origin[category.others])
        return cls(category, origin, means[:, 0] + shift[0], X, absorption.level_weights[0][order])

    def with_levels(self, coefs: Floats, target: Floats | float = 1.0) -> Floats:
        """A centred vector of the whole design for each column of the other coefficients.

        With a `target` of 0, it maps a change in those to the change in the whole vector.
        """
        others, span = self.category.others, self.category.span
        levels = self.y[:, None] * target - self.X @ coefs[: len(others)]
        whole = np.empty((len(self.origin) + 1, coefs.shape[1]))
        whole[others + 1], whole[1:][span] = coefs[: len(others)], levels[1:] - levels[0]
        whole[0] = levels[0] + self.origin[span] @ whole[1:][span]
        return whole
