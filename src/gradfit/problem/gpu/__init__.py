"""Shift and multiply in one Triton kernel, so that a GPU needs no shifted copy of the rows.

Triton comes with PyTorch's CUDA builds. The plain twin is `sums._on_device`.
"""

from typing import Any, NamedTuple

import numpy as np

from gradfit.arrays import Floats, beside, to_host
from gradfit.design.blocks import Block
from gradfit.problem.gpu.pairs import pair_products
from gradfit.problem.gpu.triangle import SIDE, triangle_products

_PROCESSORS = 132  # Of an H100 or an H200.
_WIDEST_TRIANGLE = 112  # An eighth strip would not fit in the registers.


class Launch(NamedTuple):
    """A kernel, the width of its tiles, how many programs share the work, and its settings."""

    kernel: Any
    width: int
    n_programs: int
    settings: dict[str, int]


def launch_for(size: int, by_rows: bool) -> Launch:
    """For so many columns of [y, X, 1], with the cells of X's rows side by side or not."""
    if by_rows and 32 < size <= _WIDEST_TRIANGLE:
        width = -(-size // SIDE.value) * SIDE.value
        # Two or three programs fit on a processor at once, so six make whole rounds.
        return Launch(triangle_products, width, 6 * _PROCESSORS, {"num_warps": 4})
    # The fastest shapes found on an H200.
    width, height, warps = (16, 32, 1) if size <= 16 else (32, 16, 1) if size <= 96 else (64, 32, 4)
    settings = {"ONE_TILE": size <= width, "HEIGHT": height, "num_warps": warps}
    return Launch(pair_products, width, 32 * _PROCESSORS, settings)


def fused_products(block: Block, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The lower triangle of AᵀWA for A = [y − shift, X − shift, 1], and the range of [y, X]."""
    import torch

    X, y, size = block.X, block.y.contiguous(), len(shift) + 1
    kernel, width, n_programs, settings = launch_for(size, X.stride(1) == 1)
    n_tiles = -(-size // width)
    left, right = np.tril_indices(n_tiles)
    n_shares = min(n_programs // len(left), -(-len(block) // 32))
    # Cells above the diagonal may be left unwritten.
    out = y.new_empty((n_shares, len(left), width + 2, width))
    with torch.cuda.device_of(X):
        kernel[len(left), n_shares](
            X,
            y,
            y if block.weights is None else block.weights.contiguous(),
            beside(np.concatenate([shift, np.zeros(n_tiles * width - len(shift))]), X),
            out,
            *X.shape,
            *X.stride(),
            WEIGHTED=block.weights is not None,
            WIDTH=width,
            num_stages=1,
            **settings,
        )
    pieces = out[:, :, :width].sum(0), out[:, :, -2:-1].amin(0), out[:, :, -1:].amax(0)
    tiles = to_host(torch.cat(pieces, dim=1))
    lower = np.zeros((n_tiles, width, n_tiles, width))
    lower[left, :, right] = tiles[:, :width]
    low, high = (tiles[left == right, row].ravel()[: size - 1] for row in (-2, -1))
    return lower.reshape(n_tiles * width, -1), low, high
