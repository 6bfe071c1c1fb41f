"""The rows less their effects, on which the coefficients are an ordinary least-squares problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats, dense
from gradfit.backends.blocks import Block
from gradfit.backends.parts import Parts
from gradfit.design.absorbed import ROLE, Absorbed
from gradfit.effects import row_loops
from gradfit.effects.effect_leverage import EffectLeverage
from gradfit.effects.numbering import Codes, Numbering
from gradfit.errors import DataError
from gradfit.inputs.keys import MISSING, Keys

_MOST_DENSE_CELLS = 1 << 21


@dataclass(frozen=True)
class Within:
    """The within transformation. It holds no rows, so that it can be sent to a worker."""

    absorbed: Absorbed
    numberings: Sequence[Numbering]
    shift: Floats
    tables: tuple[Floats, ...]
    clusters: Sequence[int | None] = ()
    """The factor, if any, that each cluster column is. Its codes group faster than keys."""
    explained: NDArray[np.bool_] | None = None
    """The columns of [y, x] that the effects explain, so that only rounding is left of them."""
    leverage: EffectLeverage | None = None
    """If it is given, each row gets its value as the role `leverage`."""

    def numbered(self, block: Block) -> Block:
        """With the levels' numbers as the role `absorb`, in place of the columns' keys."""
        codes = np.empty((len(self.tables), len(block)), np.int32)
        for factor, keys in enumerate(self.absorbed.factor_keys(block.roles[ROLE])):
            self.numberings[factor].find(keys, codes[factor])
        if codes.min(initial=0) < 0:
            raise DataError("The data changed while it was being fitted. Fit it again.")
        return replace(block, roles={**block.roles, ROLE: codes.T})

    def __call__(self, block: Block) -> Block:
        """Of a block that is `numbered`. It may overwrite X, which each pass encodes afresh."""
        codes, y = block.roles[ROLE].T, np.array(block.y)
        columns = np.require(dense(block.X).T, np.float64, ["C", "W"])
        row_loops.subtract_effects(y, columns, self.shift, np.ascontiguousarray(codes), self.tables)
        roles = {**block.roles}
        if self.clusters:
            keys = roles["cluster"].T
            chosen = [keys[at] if x is None else codes[x] for at, x in enumerate(self.clusters)]
            roles["cluster"] = np.array(chosen, np.int64).T
        if self.leverage:
            roles["leverage"] = self.leverage.at([*codes])
        return Block(columns.T, y, block.weights, roles)

    def cleared(self, block: Block) -> Block:
        """With zeros in the explained columns, which it writes in place."""
        assert self.explained is not None
        block.X[:, self.explained[1:]] = 0.0
        return replace(block, y=0 * block.y) if self.explained[0] else block

    def of(self, blocks: Parts[Block], sparse: bool) -> Parts[Block]:
        """Sparse rows become dense, so they come a few at a time."""
        if sparse and not blocks.remote:
            whole, height = blocks, max(_MOST_DENSE_CELLS // len(self.shift), 256)
            blocks = Parts(
                lambda: (partial(replace, x) for each in whole for x in each.split(height))
            )
        return blocks.map(self)


def nested_in_clusters(blocks: Parts[Block], size: int, factor: int, column: int) -> bool:
    """Whether each of a factor's levels is in one cluster. `blocks` are within-transformed."""
    pairs = blocks.map(partial(_pairs, factor, column))
    if pairs.remote:
        return pairs.reduce(partial(_Clusters.of, size)).key_of is not None
    key_of = np.full(size, MISSING)
    return all(row_loops.stay_in_one(*each, key_of, MISSING) for each in pairs)


def _pairs(factor: int, column: int, block: Block) -> tuple[Codes, Keys]:
    codes, keys = block.roles[ROLE][:, factor], block.roles["cluster"][:, column]
    return np.require(codes, np.int32, ["C", "W"]), np.require(keys, np.int64, ["C", "W"])


@dataclass(frozen=True)
class _Clusters:
    key_of: Keys | None
    """The cluster of each level that was met. None if one was met in two."""

    @classmethod
    def of(cls, size: int, pairs: tuple[Codes, Keys]) -> "_Clusters":
        key_of = np.full(size, MISSING)
        return cls(key_of if row_loops.stay_in_one(*pairs, key_of, MISSING) else None)

    def __add__(self, other: "_Clusters") -> "_Clusters":
        mine, theirs = self.key_of, other.key_of
        if mine is None or theirs is None:
            return _Clusters(None)
        agree = (mine == theirs) | (np.minimum(mine, theirs) == MISSING)
        return _Clusters(np.maximum(mine, theirs) if agree.all() else None)
