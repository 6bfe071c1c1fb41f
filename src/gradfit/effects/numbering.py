"""Number 64-bit keys from 0, in the order in which they first appear."""

import numpy as np
from numpy.typing import NDArray

from gradfit.effects import row_loops
from gradfit.inputs.keys import Keys

Codes = NDArray[np.int32]
_MOST_SLOTS_PER_KEY = 2
_NO_ROWS = np.empty(0, np.int32)


class Numbering:
    """Keys that lie close together index a table directly. Others go through a hash table."""

    def __init__(self) -> None:
        self._slots, self._known, self._size = np.empty(0, np.int32), np.empty(0, np.int64), 0
        self._lowest: int | None = 0
        """The key of the first slot, while the table is direct."""

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Keys:
        return self._known[: self._size]

    def add(self, keys: Keys, codes: Codes) -> Codes:
        """Write each key's number in `codes`, and give the first row of each that is new."""
        fits = self._size + len(keys) <= len(self._known)
        if fits and self._lowest is not None and len(keys):
            fits = (
                self._lowest <= int(keys.min()) <= int(keys.max()) < self._lowest + len(self._slots)
            )
        if not fits:
            self._make_room(keys)
        before, first_rows = self._size, np.empty(len(keys), np.int32)
        self._size = self._number(keys, codes, first_rows)
        return first_rows[: self._size - before]

    def find(self, keys: Keys, codes: Codes) -> None:
        """Likewise, with −1 for a key that was never added."""
        self._number(keys, codes, _NO_ROWS)

    def _make_room(self, keys: Keys) -> None:
        known, both = self.keys, np.concatenate([self.keys, keys])
        size, low, high = 1 << len(both).bit_length(), int(both.min()), int(both.max())
        # A hash table is at most half full. A direct one has as much room again on either side.
        n_slots, self._lowest = 2 * size, None
        if high - low < _MOST_SLOTS_PER_KEY * size and max(-low, high) < 1 << 62:
            n_slots, self._lowest = 3 * (high - low) + 1, 2 * low - high
        self._slots, self._known = np.full(n_slots, -1, np.int32), np.empty(size, np.int64)
        self._size = 0
        self._size = self._number(known, *np.empty((2, len(known)), np.int32))

    def _number(self, keys: Keys, codes: Codes, first_rows: Codes) -> int:
        keys = np.require(keys, np.int64, ["C", "W"])
        table = self._slots, self._known, self._size, codes, first_rows
        if self._lowest is None:
            return row_loops.number(keys, *table)
        return row_loops.number_directly(keys, self._lowest, *table)
