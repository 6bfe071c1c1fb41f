"""What absorbed effects add to a row's leverage, and so to the variance of its prediction.

If d is the row's dummies, D those of the training rows and W their weights, that is dᵀ(DᵀWD)⁺d.
Sweeping out the largest factor splits it in two: 1 / the weight of the row's level in that factor,
and a quadratic form in the inverse of the reduced system, which is small if the others are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.messages import Message

if TYPE_CHECKING:
    from gradfit.effects.system import ReducedSystem

# The inverse takes a pass over the cells for every eight other levels.
_MOST_OTHER_LEVELS, _MOST_NUMBERS = 100, 1_000_000
_LEAST_EIGENVALUE = 1e-10  # Of the reduced system, scaled so that its diagonal is at most 1.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class EffectLeverage:
    tables: Sequence[Floats]
    """For each factor, a row for each level. Added up over a row's levels, they give the first part
    of its leverage, then `rank` numbers whose squares are the second, and then its coordinates in
    the null space of the reduced system."""
    rank: int

    @classmethod
    def of(cls, system: "ReducedSystem", level_weights: Sequence[Floats]) -> "EffectLeverage":
        swept, *others = (level_weights[factor] for factor in system.order)
        tables, rank = [(swept.sum() / swept - 1)[:, None]], 0
        if others:
            matrix, swept_effects = system.as_matrices()
            scale = np.concatenate(others) ** -0.5
            values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
            values, vectors = values[::-1], vectors[:, ::-1]
            rank = int(np.count_nonzero(values > _LEAST_EIGENVALUE))
            values[rank:] = 1.0
            root = scale[:, None] * vectors * np.sqrt(swept.sum() / values)
            tables = [np.c_[tables[0], swept_effects @ root]]
            tables += [np.insert(root[span], 0, 0.0, axis=1) for span in system.spans]
        return cls([tables[at] for at in np.argsort(system.order)], rank)

    @property
    def n_parameters(self) -> int:
        """Of the effects, not counting the constant."""
        return max(map(len, self.tables)) - 1 + self.rank

    def at(self, levels: Sequence[NDArray[Any]]) -> Floats:
        """For rows with these levels, dᵀ(DᵀWD)⁺d times the total weight, less the constant's 1.

        It is infinite for a combination of levels whose total effect the training rows leave open.
        """
        rows = np.sum([table[at] for table, at in zip(self.tables, levels, strict=True)], axis=0)
        first, second, null = np.hsplit(rows, [1, 1 + self.rank])
        is_open = (np.abs(null) > _ROUNDING).any(axis=1)
        return np.where(is_open, np.inf, first[:, 0] + np.vecdot(second, second))


def is_within_limits(sizes: Sequence[int], n_terms: int) -> bool:
    """Whether a model with factors of these sizes can keep what gives a row's leverage."""
    n_others = sum(sizes) - max(sizes)
    return n_others <= _MOST_OTHER_LEVELS and sum(sizes) * (n_terms + n_others) <= _MOST_NUMBERS


def on_limits() -> Message:
    return Message(
        "It is worked out only if the absorbed factors other than the largest have at most "
        "{others} levels together, and all levels × (terms + those other levels) is at most "
        "{numbers}.",
        others=_MOST_OTHER_LEVELS,
        numbers=_MOST_NUMBERS,
    )
