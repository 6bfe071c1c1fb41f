"""Shift and multiply in one Triton kernel, so that a GPU needs no shifted copy of the rows.

Triton comes with PyTorch's CUDA builds. The plain twin is in `device`.
"""

import os
import sys
from functools import cache
from importlib.util import find_spec

import numpy as np

from gradfit.backends.arrays import Array, Floats, asarray_like, to_host
from gradfit.backends.blocks import Block

_PROCESSORS = 132  # Of an H100 or an H200.
_LEAST_CELLS, _MOST_COLUMNS = 1 << 17, 250


def fusable(X: Array) -> bool:
    """Whether this PyTorch array suits the kernel, which is tuned and tested on Nvidia's Hopper."""
    if not getattr(X, "is_cuda", False) or X.numel() < _LEAST_CELLS or X.shape[1] > _MOST_COLUMNS:
        return False
    torch = sys.modules["torch"]
    # AMD cards are also called CUDA devices, and some report capability 9.
    is_hopper = not torch.version.hip and torch.cuda.get_device_capability(X.device)[0] == 9
    return is_hopper and _triton_works()


@cache
def _triton_works() -> bool:
    """Float64 products need version 3.6, and Triton builds its driver with a C compiler."""
    if find_spec("triton") is None:
        return False
    import shutil

    import triton

    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return False
    try:
        triton.runtime.driver.active.get_current_target()
    except Exception:  # It raises whatever a missing header or library leads to.
        return False
    return tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 6)


def fused_products(block: Block, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The lower triangle of AᵀWA for A = [y − shift, X − shift, 1], and the range of [y, X]."""
    import torch

    from gradfit.backends.kernels.gpu_kernel import pair_products

    X, y, size = block.X, block.y.contiguous(), len(shift) + 1
    # The fastest shapes found on an H200.
    width, height, warps = (16, 32, 1) if size <= 16 else (32, 16, 1) if size <= 96 else (64, 32, 4)
    n_tiles = -(-size // width)
    left, right = np.tril_indices(n_tiles)
    n_shares = min(32 * _PROCESSORS // len(left), -(-len(block) // 32))
    out = y.new_empty((n_shares, len(left), width + 2, width))
    with torch.cuda.device_of(X):
        pair_products[len(left), n_shares](
            X,
            y,
            y if block.weights is None else block.weights.contiguous(),
            asarray_like(np.concatenate([shift, np.zeros(n_tiles * width - len(shift))]), X),
            out,
            *X.shape,
            *X.stride(),
            WEIGHTED=block.weights is not None,
            ONE_TILE=size <= width,
            HEIGHT=height,
            WIDTH=width,
            num_stages=1,
            num_warps=warps,
        )
    pieces = out[:, :, :width].sum(0), out[:, :, -2:-1].amin(0), out[:, :, -1:].amax(0)
    tiles = to_host(torch.cat(pieces, dim=1))
    lower = np.zeros((n_tiles, width, n_tiles, width))
    lower[left, :, right] = tiles[:, :width]
    low, high = (tiles[left == right, row].ravel()[: size - 1] for row in (-2, -1))
    return lower.reshape(n_tiles * width, -1), low, high
