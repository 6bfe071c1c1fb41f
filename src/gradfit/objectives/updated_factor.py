"""Solves with a part of a Hessian, where that part changes a little from one solve to the next."""

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.objectives.factor import inverse_of_upper

# Beyond this variance inflation, multiplying by an inverse loses half the digits.
_MOST_INFLATION = 1e8


class UpdatedFactor:
    """The inverse W of a Cholesky factor: W·Wᵀ inverts the rows and columns `entries`.

    An entry that comes in adds a border to W. One that leaves stays in W, and is held at zero by
    projecting its row out of the solution. Either takes O(k²), where a new factor takes O(k³).
    """

    def __init__(self) -> None:
        self.entries = np.empty(0, np.intp)
        self._room = np.zeros((0, 0))

    def take_over(self, other: "UpdatedFactor", places: Array) -> None:
        """Go on from the factor of another Hessian, whose sorted `places` are this one's first."""
        self.entries, self._room = np.searchsorted(places, other.entries), other._room

    def solve(self, hessian: Floats, entries: Array, right: Floats) -> Floats | None:
        """None if these columns are too nearly redundant."""
        is_new = np.zeros(len(hessian), bool)
        is_new[entries] = True
        gone = np.flatnonzero(~is_new[self.entries])
        if len(gone) > 8 + len(entries) // 12:
            self.entries, gone = self.entries[: gone[0]], gone[:0]
        is_new[self.entries] = False
        if len(new := np.flatnonzero(is_new)) and not self._append(hessian, new):
            self.entries = self.entries[:0]
            return None
        whitener, spread = self._room[: len(self.entries), : len(self.entries)], 0 * hessian[0]
        spread[entries] = right
        whitened = spread[self.entries] @ whitener
        if len(gone):
            held = whitener[gone]
            whitened -= np.linalg.solve(held @ held.T, held @ whitened) @ held
        spread[self.entries] = whitener @ whitened
        return spread[entries]  # type: ignore[no-any-return]

    def _append(self, hessian: Floats, new: Array) -> bool:
        n_old, size = len(self.entries), len(self.entries) + len(new)
        old, rows = self._room[:n_old, :n_old], hessian.take(new, axis=0)
        between = rows.take(self.entries, axis=1) @ old
        schur: Array = rows.take(new, axis=1)
        if n_old:
            schur -= between @ between.T
        try:
            corner = inverse_of_upper(np.linalg.cholesky(schur).T.astype(np.float64, copy=False))
        except np.linalg.LinAlgError:
            return False
        if not (np.vecdot(corner, corner) * hessian[new, new]).max() < _MOST_INFLATION:
            return False
        if size > len(self._room):
            self._room = np.zeros((size + size // 4,) * 2)
            self._room[:n_old, :n_old] = old
        self._room[:n_old, n_old:size] = old @ (between.T @ -corner)
        self._room[n_old:size, n_old:size] = corner
        self.entries = np.concatenate([self.entries, new])
        return True
