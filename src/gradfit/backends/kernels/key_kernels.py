"""Compiled work on keys and groups. Tests compare each with its twin in NumPy."""

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.backends.kernels.compiling import kernel

_SPACE, _DOT, _ZERO, _A, _Z = b" .0AZ"


@kernel()
def hash_plain_texts(data: Array, bounds: Array, match_case: bool, keys: Array) -> Array:
    """Zobrist's hash of UTF-8 texts, as in `inputs.keys`. It marks those that it could not do.

    Printable ASCII with single spaces, and Chinese ideographs, need no normalising but for case.
    """
    is_left = np.zeros(len(keys), np.bool_)
    for cell in range(len(keys)):
        at, end, key, position, before = bounds[cell], bounds[cell + 1], np.uint64(0), 0, _SPACE
        is_plain = True
        while at < end:
            point = np.int64(data[np.uint64(at)])
            if _SPACE <= point < 127:
                is_plain &= not (point == before == _SPACE or (point == _ZERO and before == _DOT))
                point += 32 * (not match_case and _A <= point <= _Z)
            elif point >> 4 == 0xE and at + 2 < end:
                point = (point & 15) << 12 | (data[at + 1] & 63) << 6 | data[at + 2] & 63
                is_plain &= 0x4E00 <= point <= 0x9FFF
                at += 2
            else:
                is_plain = False
            at, position, before = at + 1, position + 1, int(point)
            bits = np.uint64(position << 32 | point)
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            key += bits ^ (bits >> np.uint64(31))
        keys[cell], is_left[cell] = key, not is_plain or (before == _SPACE and position > 0)
    return is_left


@kernel(fastmath=False)
def add_by_group(rows: Floats, groups: Array, sums: Floats) -> None:
    for row in range(len(groups)):
        group = np.uint64(groups[row])
        for column in range(rows.shape[1]):
            sums[group, column] += rows[row, column]
