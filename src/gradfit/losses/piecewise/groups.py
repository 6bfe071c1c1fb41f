"""Fold many rows into few, for a loss that is linear on each side of zero.

A group's mean row costs no more than its rows do, and just as much if they all lie on one side of
the fit or on it. So the optimum of the groups is that of all rows, if no group has rows on both
sides. Rows far from the fit make two groups. Each near row is a group with its duplicates, unless
there are too many, as where most targets are tied.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, asarray_like, on_host, stack_rows, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.backends.regressors import like_rows, regressors, scale_rows, sums_by_group
from gradfit.losses.passes import Columns, residuals, row_sums, total
from gradfit.losses.regression import Regression

Keys = NDArray[np.uint64]
_HASH_BITS = 48
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1342543DE82EF95)


@dataclass(frozen=True)
class Groups:
    """Weighted sums of the rows with each key. Those of two parts add with `+`."""

    keys: Keys
    rows: Array
    """Of [1, x − shift]."""
    residuals: Floats
    weights: Floats
    capacity: int
    dropped_bits: int = 0
    """So many of the keys' last bits are ignored, which joins groups until few enough remain."""

    def __add__(self, other: "Groups") -> "Groups":
        both = self.joined(other)
        return both.merged() if len(both.keys) > 2 * self.capacity else both

    def joined(self, other: "Groups") -> "Groups":
        return Groups(
            np.concatenate([self.keys, other.keys]),
            stack_rows([self.rows, other.rows]),
            np.concatenate([self.residuals, other.residuals]),
            np.concatenate([self.weights, other.weights]),
            self.capacity,
            max(self.dropped_bits, other.dropped_bits),
        )

    def merged(self) -> "Groups":
        """With each key once, in order, and within the capacity."""
        keys, bits = np.sort(self.keys), self.dropped_bits
        differences = keys[1:] ^ keys[:-1]
        while bits < _HASH_BITS and np.count_nonzero(differences >> bits) >= self.capacity:
            bits += 1
        keys, members = np.unique(self.keys >> bits << bits, return_inverse=True)
        rows = sums_by_group([self.rows], members, len(keys))
        sums: Array = [np.bincount(members, each) for each in (self.residuals, self.weights)]
        return Groups(keys, rows, sums[0], sums[1], self.capacity, bits)


class _Piece(NamedTuple):
    rows: Block
    X: Array
    residuals: Floats
    """At the anchor."""
    near: NDArray[np.intp]
    keys: Keys


@dataclass(frozen=True)
class Grouping:
    """Rows are near if they are within `band` of the anchor, or changed side in a trial.

    Fits are given as `centred`. `latest` is the best guess at the optimum: rows are never joined
    with others that are much nearer to it, or on its other side.
    """

    columns: Columns
    anchor: Floats
    band: float
    trials: tuple[Floats, ...]
    latest: Floats
    capacity: int
    projection: Floats
    """Random coefficients, by which to hash a row."""
    reach: Floats | None
    """A `centred` vector whose value, where it is above 1, widens a row's band by that factor."""

    @classmethod
    def of(
        cls, regression: Regression, betas: list[Floats], band: float, capacity: int, seed: int = 0
    ) -> "Grouping":
        """`betas` are the anchor, a first guess at the optimum, and the trials since."""
        standardization, moments = regression.standardization, regression.rows.moments
        anchor, *guesses = map(standardization.centred, betas)
        origin, scale, low = standardization.origin[1:], standardization.scale[1:], moments.low[1:]
        projection = np.random.default_rng(seed).uniform(1, 2, len(scale)) / scale
        # The fit is less sure at a rare level, so its rows are kept from further away.
        rare = (standardization.mean[1:] - low < scale / 10) & (moments.high[1:] > low)
        slopes = 3 * rare / scale / len(scale) ** 0.5
        reach = np.r_[(origin - low) @ slopes, slopes] if rare.any() else None
        trials = tuple(guesses[1:])
        return cls(
            regression.columns, anchor, band, trials, guesses[-1], capacity, projection, reach
        )

    def with_far(self, near: Groups | None, far: Floats) -> Groups:
        """What `gathered` found, with each far side that has rows as a group at the end."""
        far = far[far[:, 0] > 0]
        rows = far[:, :-1] + far[:, :1] * np.r_[0.0, self.columns.origin - self.columns.shift]
        rows = like_rows(rows, near.rows) if near else rows
        folded = Groups(np.zeros(len(far), np.uint64), rows, far[:, -1], far[:, 0], self.capacity)
        return folded if near is None else near.joined(folded)

    def gathered(self, block: Block) -> tuple[Groups | None, Array]:
        """The near rows, and the far ones' sums of [1, x − origin, residual] above and below."""
        groups = far = None
        pieces, found = [], []
        for piece in self._pieces(block):
            far = combine(far, side_sums(piece.rows, piece.X, piece.residuals, piece.near))
            if len(piece.near):
                pieces.append(piece.rows.take(piece.near).apply(on_host))
                found.append((piece.keys, piece.residuals[piece.near]))
        if pieces:
            near = Block.join(pieces)
            keys, values = (np.concatenate(each) for each in zip(*found, strict=True))
            weights = np.ones(len(near)) if near.weights is None else near.weights
            rows = stack_rows(
                [each.X for each in regressors(near, self.columns.shift, dense=False)]
            )
            rows = rows if near.weights is None else scale_rows(rows, weights)
            groups = Groups(keys, rows, values * weights, weights, self.capacity)
            groups = groups.merged() if len(near) > 2 * self.capacity else groups
        return groups, far

    def misplaced(
        self, keys: Keys, bits: int, sides: NDArray[np.int8], trial: Floats, block: Block
    ) -> Any:
        """How many near and far rows are not on their group's side of the trial.

        Then come the weighted sums of |residual| above and below it, and the weight below.

        `sides` ends with those of the two far groups.
        """
        rounding = 4 * (self.columns.rounding(trial) + self.columns.rounding(self.anchor))
        sums = None
        for piece in self._pieces(block):
            found = to_host(residuals(piece.rows, piece.X, trial))
            side = sides[-1] + (sides[-2] - sides[-1]) * (piece.residuals > 0)
            side[piece.near] = sides[np.searchsorted(keys, piece.keys >> bits << bits)]
            wrong = (np.abs(found) > rounding) & (side * found <= 0)
            if piece.rows.weights is not None:
                wrong &= to_host(piece.rows.weights) > 0
            n_near, n_wrong = int(np.count_nonzero(wrong[piece.near])), int(np.count_nonzero(wrong))
            above = np.maximum(found, 0)
            parts = (total(each, piece.rows) for each in (above, above - found, found < -rounding))
            sums = combine(sums, (n_near, n_wrong - n_near, *parts))
        return sums

    def _pieces(self, block: Block) -> Iterator[_Piece]:
        for rows, X in self.columns.pieces(block):
            at_anchor = to_host(residuals(rows, X, self.anchor))
            band = self.band
            if self.reach is not None:
                values = to_host(X @ asarray_like(self.reach[1:], rows.y)) + self.reach[0]
                band = band * np.maximum(values, 1)
            marked = np.abs(at_anchor) <= band
            for trial in self.trials:
                marked |= (to_host(residuals(rows, X, trial)) > 0) != (at_anchor > 0)
            near = counted(marked, rows)
            yield _Piece(rows, X, at_anchor, near, self._keys(rows.take(near), at_anchor[near]))

    def _keys(self, rows: Block, at_anchor: Floats) -> Keys:
        """First the class of each residual, at the anchor and at `latest`; then a hash."""
        found = np.array([self.projection, self.latest[1:]]).T
        products = [to_host(X @ asarray_like(found, rows.y)) for _, X in self.columns.pieces(rows)]
        if not products:
            return np.empty(0, np.uint64)
        (projected, values), y = np.concatenate(products).T, np.array(to_host(rows.y))
        hashed = projected.copy().view(np.uint64) * _MIXERS[0]
        for mixer in _MIXERS:
            hashed = (hashed ^ (hashed >> 32) ^ (y.view(np.uint64) >> 29)) * mixer + y.view(
                np.uint64
            )
        latest = (y - self.latest[0]) - values
        floor = self.columns.rounding(self.latest) + 1e-300
        sizes = np.clip(np.log2(np.abs(latest) / floor + 1e-300) // 3, -1, 30) + 1
        classes = (np.clip(at_anchor / self.band, -1, 1) * 8 + 8) // 1 * 64
        classes += 32 + np.sign(latest) * sizes
        keys: Keys = classes.astype(np.uint64) << _HASH_BITS | hashed >> (64 - _HASH_BITS)
        return keys


def counted(marked: NDArray[np.bool_], rows: Block) -> NDArray[np.intp]:
    """The numbers of the marked rows that have weight."""
    return np.flatnonzero(marked if rows.weights is None else marked & (to_host(rows.weights) > 0))


def side_sums(rows: Block, X: Array, values: Floats, left_out: NDArray[np.intp]) -> Floats:
    """Σ weight·[1, x − origin, residual] over the rows above the fit, and those below."""
    sums = []
    for marked in (values > 0, values <= 0):
        members = marked.astype(np.float64)
        members[left_out] = 0.0
        weights = members if rows.weights is None else members * to_host(rows.weights)
        sums.append(np.append(row_sums(members, rows, X), weights @ values))
    return np.array(sums)
