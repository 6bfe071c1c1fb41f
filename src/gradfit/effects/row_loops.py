"""Numba kernels over rows: number their levels, add them up by level, and subtract effects.

`columns` is X transposed. A table by level has the target, the columns and the weight in each row,
and is padded to a multiple of `VECTOR_SIZE`.
"""

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.backends.kernels.compiling import kernel
from gradfit.effects.simd import VECTOR_SIZE, add, load, store, zeros

_TILE = 128
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel()
def number(
    keys: Array, slots: Array, known: Array, n_known: int, codes: Array, first_rows: Array
) -> int:
    """Give each key its place in `known`, by a hash table of `slots` with linear probing.

    If there are `first_rows` to note them in, new keys are added. If not, their code is −1.
    """
    mask, n_before = np.uint64(len(slots) - 1), n_known
    shift = np.uint64(64 - round(np.log2(len(slots))))
    for row in range(len(keys)):
        key = keys[row]
        slot = (np.uint64(key) * _GOLDEN) >> shift
        code = slots[slot]
        while code >= 0 and known[np.uint32(code)] != key:
            slot = (slot + np.uint64(1)) & mask
            code = slots[slot]
        if code < 0 and len(first_rows):
            code = slots[slot] = n_known
            known[n_known], first_rows[n_known - n_before] = key, row
            n_known += 1
        codes[row] = code
    return n_known


@kernel()
def number_directly(
    keys: Array,
    lowest: int,
    slots: Array,
    known: Array,
    n_known: int,
    codes: Array,
    first_rows: Array,
) -> int:
    """Likewise, with a slot for every whole number from `lowest` on."""
    n_before = n_known
    for row in range(len(keys)):
        slot = np.uint64(keys[row] - lowest)
        code = slots[slot] if slot < np.uint64(len(slots)) else -1
        if code < 0 and len(first_rows):
            code = slots[slot] = n_known
            known[n_known], first_rows[n_known - n_before] = keys[row], row
            n_known += 1
        codes[row] = code
    return n_known


@kernel(fastmath=False)
def add_by_level(
    y: Floats, columns: Floats, weights: Floats, shift: Floats, codes: Array, sums: Array
) -> None:
    """`codes` and `sums` have an entry for each factor."""
    width = sums[0].shape[1]
    tile = np.zeros((_TILE, width))
    tile[:, len(shift)] = 1.0
    for start in range(0, len(y), _TILE):
        stop = min(start + _TILE, len(y))
        for column in range(len(shift)):
            values, centre = (columns[column - 1] if column else y)[start:stop], shift[column]
            for row in range(len(values)):
                tile[row, column] = values[row] - centre
        for factor in range(len(sums)):
            table, levels = sums[factor], codes[factor, start:stop]
            for at in range(0, width, VECTOR_SIZE):
                for row in range(len(levels)):
                    weight, level = weights[start + row] if len(weights) else 1.0, levels[row]
                    total = add(load(table, level, at), weight, load(tile, row, at))
                    store(table, level, at, total)


@kernel(fastmath=False)
def subtract_effects(
    y: Floats, columns: Floats, shift: Floats, codes: Array, effects: Array
) -> None:
    """In place."""
    width = effects[0].shape[1]
    tile = np.empty((_TILE, width))
    for start in range(0, len(y), _TILE):
        stop = min(start + _TILE, len(y))
        for factor in range(len(effects)):
            table, levels = effects[factor], codes[factor, start:stop]
            for at in range(0, width, VECTOR_SIZE):
                for row in range(len(levels)):
                    before = load(tile, row, at) if factor else zeros()
                    store(tile, row, at, add(before, 1.0, load(table, levels[row], at)))
        for column in range(len(shift)):
            values, centre = (columns[column - 1] if column else y)[start:stop], shift[column]
            for row in range(len(values)):
                values[row] = (values[row] - centre) - tile[row, column]


@kernel()
def stay_in_one(codes: Array, keys: Array, key_of: Array, unset: int) -> bool:
    """Whether all rows of a level have one key, which `key_of` remembers from call to call."""
    for row in range(len(codes)):
        if key_of[codes[row]] == unset:
            key_of[codes[row]] = keys[row]
        elif key_of[codes[row]] != keys[row]:
            return False
    return True
