"""Clustered covariances (CRV1), from the sums of the scores within each cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, on_host, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.backends.regressors import gram, sums_by_group
from gradfit.errors import DataError
from gradfit.inference.sandwich import Meat, Sandwich, Scores
from gradfit.messages import Message
from gradfit.options import Options

Keys = NDArray[np.int64]

MOST_CLUSTERS = 10_000_000
_FEW_CLUSTERS = 30
_WAITING_CELLS = 1 << 22
# Sorting fewer keys is quicker than importing Arrow, and hashing more would take a gigabyte.
_LEAST_HASHED, _MOST_HASHED = 1 << 15, 1 << 21
# There can be as many pairs of two columns' clusters as there are rows. If their sums would take
# more cells than this, each of several further passes adds up a share of them.
_MOST_PAIR_CELLS = 1 << 26


def clustered(sandwich: Sandwich, options: Options) -> Meat:
    """With two columns, V₁ + V₂ − V₁₂, where V₁₂ is clustered on the pairs of their values."""
    by_column, pairs = sandwich.total(_group_sums)
    found = [each.products() for each in by_column]
    n_clusters = tuple(count for _, count in found)
    if min(n_clusters) < 2:
        raise DataError(
            "Clustered errors need at least two clusters, and every row is in the same one. "
            "Choose another column for cluster."
        )
    products, notes = _corrected(sandwich, *found[0]), []
    if pairs is not None:
        products += _corrected(sandwich, *found[1])
        products -= _corrected(sandwich, *_pair_products(sandwich, pairs))
        if sandwich.has_effects:
            # The constant's scores add up to zero in each level, so its variance would be negative.
            products[0] = products[:, 0] = 0.0
        if _made_semidefinite(products, sandwich.scores.coordinates.rounding):
            notes.append(
                Message(
                    "The two-way clustered covariance gave some combinations of the coefficients a "
                    "negative variance, which was raised to zero. One of the columns may have too "
                    "few clusters."
                )
            )
    if min(n_clusters) < _FEW_CLUSTERS:
        notes.append(
            Message(
                "There are only {n} clusters. With fewer than about {few}, clustered standard "
                "errors and p-values tend to be too small.",
                n=min(n_clusters),
                few=_FEW_CLUSTERS,
            )
        )
    return Meat(products, min(n_clusters) - 1, tuple(notes), n_clusters=n_clusters)


def _corrected(sandwich: Sandwich, products: Array, n_clusters: int) -> Floats:
    whitened = sandwich.whitened(products)
    whitened *= n_clusters / (n_clusters - 1) * (sandwich.n_rows - 1) / sandwich.df
    return whitened


def _made_semidefinite(products: Floats, rounding: float) -> bool:
    """Raise negative eigenvalues to zero, in place, and say whether any was more than rounding.

    In whitened coordinates, the result does not depend on the columns' units or origins.
    """
    from scipy.linalg import eigh

    values, vectors = eigh(products, subset_by_value=(-np.inf, 0.0))
    products -= (vectors * values) @ vectors.T
    return bool(values.min(initial=0.0) < -100 * rounding * max(1.0, products.diagonal().max()))


@dataclass(frozen=True)
class GroupSums:
    """Sums of rows by key. They add with `+`, in time linear in the rows."""

    keys: tuple[Keys, ...]
    rows: tuple[Array, ...]
    """Pieces that wait to be merged. Only after a merge does each key appear once."""
    n_cells: int
    n_merged_cells: int = 0
    most_cells: float = np.inf
    """Sums that grow past this are dropped, and `rows` is then empty."""

    @classmethod
    def of(cls, keys: Keys, rows: Array, most_cells: float = np.inf) -> "GroupSums":
        return cls((keys,), (rows,), rows.size + keys.size, 0, most_cells)

    def __add__(self, other: "GroupSums") -> "GroupSums":
        if not (self.rows and other.rows):
            return other if self.rows else self
        n_merged = max(self.n_merged_cells, other.n_merged_cells)
        n_cells = self.n_cells + other.n_cells
        both = GroupSums(
            self.keys + other.keys, self.rows + other.rows, n_cells, n_merged, self.most_cells
        )
        return both.merged() if n_cells > 2 * n_merged + _WAITING_CELLS else both

    def merged(self) -> "GroupSums":
        if not self.rows or self.n_cells == self.n_merged_cells:
            return self
        keys, groups = _factorised(np.concatenate(self.keys))
        if keys.shape[1] == 1 and len(keys) > MOST_CLUSTERS:
            raise DataError(
                "There are more than {most} clusters, which is the limit. Cluster on a coarser "
                "column, or set covariance to robust.",
                most=MOST_CLUSTERS,
            )
        sums = GroupSums.of(keys, sums_by_group(self.rows, groups, len(keys)), self.most_cells)
        if sums.n_cells > self.most_cells:
            return GroupSums((), (), 0)
        return replace(sums, n_merged_cells=sums.n_cells)

    def products(self) -> tuple[Array, int]:
        """The Gram matrix of the sums, and how many there are."""
        (sums,) = replace(self, most_cells=np.inf).merged().rows
        return gram(sums), sums.shape[0]


def _factorised(keys: Keys) -> tuple[Keys, NDArray[np.intp]]:
    """The distinct rows of one or two columns, and each row's position among them."""
    first, groups = _distinct(keys[:, 0])
    if keys.shape[1] == 1:
        return first[:, None], groups
    second, inner = _distinct(keys[:, 1])
    pairs, groups = _distinct(groups * len(second) + inner)
    return np.column_stack([first[pairs // len(second)], second[pairs % len(second)]]), groups


def _distinct(keys: Keys) -> tuple[Keys, NDArray[np.intp]]:
    low, high = int(keys.min()), int(keys.max())
    if high - low <= 4 * len(keys):
        offsets, present = keys - low, np.zeros(high - low + 1, dtype=bool)
        present[offsets] = True
        return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[offsets]
    if not _LEAST_HASHED <= len(keys) <= _MOST_HASHED:
        return np.unique(keys, return_inverse=True)
    from gradfit.tables.arrow import from_numpy, to_numpy

    encoded = from_numpy(keys).dictionary_encode()
    return to_numpy(encoded.dictionary), to_numpy(encoded.indices).astype(np.intp)


def _keyed_scores(scores: Scores, block: Block) -> Iterator[tuple[Keys, Array]]:
    for rows, each in scores.of(block):
        yield to_host(rows.roles["cluster"]), on_host(each)


def _group_sums(
    scores: Scores, block: Block
) -> Iterator[tuple[tuple[GroupSums, ...], GroupSums | None]]:
    """The block's sums by each column and, if there are two, by their pairs."""
    total = None
    for keys, each in _keyed_scores(scores, block):
        sums = tuple(GroupSums.of(keys[:, at : at + 1], each) for at in range(keys.shape[1]))
        if len(sums) == 2:
            sums += (GroupSums.of(keys, each, _MOST_PAIR_CELLS),)
        total = combine(total, sums)
    if total is not None:
        # Merging here uses every core, and keeps the rows themselves on a Dask worker.
        merged = tuple(each.merged() for each in total)
        yield merged[:2], merged[2] if len(merged) > 2 else None


def _pair_products(sandwich: Sandwich, pairs: GroupSums) -> tuple[Array, int]:
    if pairs.rows:
        return pairs.products()
    n_cells = sandwich.n_rows * (len(sandwich.scores.centred) + 2)
    n_shares = -(-n_cells // _MOST_PAIR_CELLS)
    total: tuple[Array, int] = (None, 0)
    for share in range(n_shares):
        if sums := sandwich.total(partial(_share_of_pairs, share, n_shares)):
            total = combine(total, sums.products())
    return total


def _share_of_pairs(share: int, n_shares: int, scores: Scores, block: Block) -> Iterator[GroupSums]:
    keys = to_host(block.roles["cluster"]).astype(np.uint64)
    # Multiplying by large odd numbers spreads even regular keys evenly over the shares.
    mixed = keys @ np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], dtype=np.uint64)
    chosen = block.take(np.flatnonzero((mixed >> 32) % n_shares == share))
    return (GroupSums.of(*each).merged() for each in _keyed_scores(scores, chosen))
