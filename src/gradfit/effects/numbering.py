"""Number 64-bit keys from 0, in the order in which they first appear."""

import numpy as np
from numpy.typing import NDArray

from gradfit.effects import row_loops
from gradfit.inputs.keys import Keys

Codes = NDArray[np.int32]
_NO_ROWS = np.empty(0, np.int32)


class Numbering:
    def __init__(self) -> None:
        self._slots, self._known, self._size = np.full(2, -1, np.int32), np.empty(0, np.int64), 0

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Keys:
        return self._known[: self._size]

    def add(self, keys: Keys, codes: Codes) -> Codes:
        """Write each key's number in `codes`, and give the first row of each that is new."""
        if (most := self._size + len(keys)) > len(self._known):
            # The table is at most half full, even if all of these are new.
            known, size = self.keys, 1 << most.bit_length()
            self._slots, self._known = np.full(2 * size, -1, np.int32), np.empty(size, np.int64)
            self._size = 0
            self.add(known, np.empty(len(known), np.int32))
        before, first_rows = self._size, np.empty(len(keys), np.int32)
        self._size = self._number(keys, codes, first_rows)
        return first_rows[: self._size - before]

    def find(self, keys: Keys, codes: Codes) -> None:
        """Likewise, with −1 for a key that was never added."""
        self._number(keys, codes, _NO_ROWS)

    def _number(self, keys: Keys, codes: Codes, first_rows: Codes) -> int:
        keys = np.require(keys, np.int64, ["C", "W"])
        return row_loops.number(keys, self._slots, self._known, self._size, codes, first_rows)
