"""Numba kernels over cells. A cell is a combination of levels, with the weight of its rows.

Cells are grouped by their level of the swept factor: group g is `starts[g]` to `starts[g + 1]`.
`others` has a column for each other factor. Empty `weights` are all 1.
"""

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.backends.kernels.compiling import kernel
from gradfit.backends.kernels.numba_support import prefetch
from gradfit.effects.simd import VECTOR_SIZE, add, load, store, zeros

_LARGEST_CLIQUE = 5
_AHEAD = np.uint64(24)


@kernel()
def count(codes: Array, counts: Array) -> None:
    for code in codes:
        counts[np.uint32(code)] += 1


@kernel()
def place(
    codes: Array, weights: Floats, order: Array, cursors: Array, others: Array, placed: Floats
) -> None:
    """One piece of a counting sort. `order` lists the factors, the swept one first."""
    groups = codes[order[0]]
    for cell in range(len(groups)):
        group = np.uint32(groups[cell])
        at = np.uint64(cursors[group])
        cursors[group] += 1
        for other in range(len(order) - 1):
            others[at, other] = codes[order[other + 1], cell]
        if len(placed):
            placed[at] = weights[cell] if len(weights) else 1.0


@kernel(fastmath=False)
def sweep(
    starts: Array,
    others: Array,
    weights: Floats,
    offsets: Array,
    effects: Floats,
    means: Floats,
    swept: Floats,
    sums: Floats,
) -> None:
    """Given the others' `effects`, fit each group's own, and add the fitted values to `sums`.

    A factor's levels start at its entry of `offsets`, a tuple so that the loop over it is unrolled.
    Empty `means` of the groups are zero. Unless `swept` is empty, it gets the groups' effects.
    """
    read, written = np.int64(effects.ctypes.data), np.int64(sums.ctypes.data)
    final, stride = np.uint64(len(others) - 1), effects.strides[0]
    for group in range(len(starts) - 1):
        first, last = np.uint64(starts[group]), np.uint64(starts[group + 1])
        for at in range(0, effects.shape[1], VECTOR_SIZE):
            total, group_weight = zeros(), 0.0
            for cell in range(first, last):
                # The rows of the first factor, which has the most levels, may not fit the cache.
                ahead = others[min(cell + _AHEAD, final), 0] * stride + 8 * at
                prefetch(read + ahead)
                prefetch(written + ahead)
                value = load(effects, others[cell, 0], at)
                for other in range(1, len(offsets)):
                    level = offsets[other] + others[cell, other]
                    value = add(value, 1.0, load(effects, level, at))
                weight = weights[cell] if len(weights) else 1.0
                total, group_weight = add(total, weight, value), group_weight + weight
            own = add(load(means, group, at) if len(means) else zeros(), -1 / group_weight, total)
            if len(swept):
                store(swept, group, at, own)
            for cell in range(first, last):
                value, weight = own, weights[cell] if len(weights) else 1.0
                for other in range(len(offsets)):
                    level = offsets[other] + others[cell, other]
                    value = add(value, 1.0, load(effects, level, at))
                for other in range(len(offsets)):
                    level = offsets[other] + others[cell, other]
                    store(sums, level, at, add(load(sums, level, at), weight, value))


@kernel()
def _join(parents: Array, one: int, other: int) -> bool:
    """Unite two sets under the lower root, halving the paths. False if they were one already."""
    while parents[one] != one:
        parents[one] = parents[parents[one]]
        one = parents[one]
    while parents[other] != other:
        parents[other] = parents[parents[other]]
        other = parents[other]
    parents[max(one, other)] = min(one, other)
    return one != other


@kernel()
def components(starts: Array, others: Array, through: int, factor: int, sizes: Array) -> Array:
    """For each level of a factor, the lowest level that it is linked to through another factor.

    Both are columns of `others`, with so many levels as `sizes` says. −1 is the swept factor.
    """
    parents, n_sets = np.arange(sizes[factor], dtype=np.int32), sizes[factor]
    met = np.full(sizes[through] if through >= 0 else 0, -1, np.int32)
    for group in range(len(starts) - 1):
        if n_sets == 1:
            break
        for cell in range(starts[group], starts[group + 1]):
            level, partner = others[cell, factor], others[starts[group], factor]
            if through >= 0:
                if met[others[cell, through]] < 0:
                    met[others[cell, through]] = level
                partner = met[others[cell, through]]
            if parents[level] != parents[partner]:
                n_sets -= _join(parents, level, partner)
    for level in range(len(parents)):
        parents[level] = parents[parents[level]]
    return parents


@kernel()
def links(
    starts: Array, codes: Array, weights: Floats, n_levels: int, ends: Array, strengths: Floats
) -> int:
    """List the links that groups make between one factor's levels. −1 if there is no room.

    Sweeping out a group links each pair of its levels. A group with many links them only to its
    heaviest, which is near enough for a preconditioner, and keeps the links fewer than 2 a cell.
    """
    shares, levels, n_links = np.zeros(n_levels), np.empty(n_levels, np.int64), 0
    for group in range(len(starts) - 1):
        size, total = 0, 0.0
        for cell in range(starts[group], starts[group + 1]):
            level, weight = codes[cell], weights[cell] if len(weights) else 1.0
            if shares[level] == 0:
                levels[size] = level
                size += 1
            shares[level] += weight
            total += weight
        if n_links + 2 * size > len(strengths):
            return -1
        hub = levels[0]
        for at in range(1, size):
            hub = levels[at] if shares[levels[at]] > shares[hub] else hub
        for at in range(size):
            one = levels[at]
            if size <= _LARGEST_CLIQUE:
                for before in range(at):
                    ends[0, n_links], ends[1, n_links] = one, levels[before]
                    strengths[n_links] = shares[one] / total * shares[levels[before]]
                    n_links += 1
            elif one != hub:
                ends[0, n_links], ends[1, n_links] = one, hub
                strengths[n_links] = shares[one] * (1 - shares[one] / total)
                n_links += 1
        for at in range(size):
            shares[levels[at]] = 0.0
    return n_links


@kernel()
def factor_is_cheap(bounds: Array, indices: Array, most_entries: int, most_work: int) -> bool:
    """Count the entries of a symmetric matrix's Cholesky factor, along its elimination tree."""
    size = len(bounds) - 1
    parents, visited, counts = np.full(size, -1), np.full(size, -1), np.zeros(size, np.int64)
    n_entries = work = 0
    for row in range(size):
        visited[row] = row
        for column in indices[bounds[row] : bounds[row + 1]]:
            at = np.int64(column)
            while at < row and visited[at] != row:
                visited[at] = row
                counts[at] += 1
                n_entries, work = n_entries + 1, work + counts[at]
                if parents[at] < 0:
                    parents[at] = row
                at = parents[at]
        if n_entries > most_entries or work > most_work:
            return False
    return True
