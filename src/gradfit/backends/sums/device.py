"""The sums of a block that follows the array API standard, worked out on its own device."""

import math
from collections.abc import Callable

import numpy as np

from gradfit.backends.arrays import (
    Array,
    Floats,
    as_float,
    asarray_like,
    namespace,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.backends.sums.dense import Sums, from_lower
from gradfit.backends.sums.gpu import fusable, fused_products

_DEVICE_CELLS = 1 << 24


def device_sums(block: Block, shift: Floats, diagonal: bool) -> Sums:
    if not diagonal and fusable(block.X):
        return from_lower(*fused_products(block, shift))
    xp = namespace(block.X)
    origin = asarray_like(shift, block.X)
    weight = total = products = 0.0
    lows, highs = [], []
    for part in block.split(max(1, _DEVICE_CELLS // len(shift))):
        rows = xp.concat([part.y[:, None], as_float(part.X)], axis=1)
        lows.append(_down_columns(xp.min, rows))
        highs.append(_down_columns(xp.max, rows))
        rows -= origin
        weighted = rows if part.weights is None else rows * part.weights[:, None]
        weight = weight + (len(part) if part.weights is None else xp.sum(part.weights))
        total = total + _down_columns(xp.sum, weighted)
        if diagonal:
            squares = _down_columns(xp.sum, weighted * rows)
            products = products + xp.stack([rows[:, 0] @ weighted, squares])
        else:
            products = products + weighted.T @ rows
    low, high = xp.min(xp.stack(lows), axis=0), xp.max(xp.stack(highs), axis=0)
    return Sums(float(weight), *(np.array(to_host(each)) for each in (total, products, low, high)))


def _down_columns(reduce: Callable[..., Array], rows: Array) -> Array:
    """Reduce in two stages, since a few long columns would leave most of a GPU idle."""
    xp, (height, width) = namespace(rows), rows.shape
    side = math.isqrt(height)
    even = height - height % side
    folded = reduce(xp.reshape(rows[:even, :], (-1, side, width)), axis=0)
    return reduce(xp.concat([folded, rows[even:, :]]) if even < height else folded, axis=0)
