"""Shift and multiply in one Triton kernel, so that a GPU needs no shifted copy of the rows.

Triton comes with PyTorch's CUDA builds. The plain twin is `sums._on_device`.
"""

import numpy as np
import torch
import triton
import triton.language as tl

from gradfit.arrays import Floats, beside, to_host
from gradfit.design.blocks import Block

_PROGRAMS = 4224  # Enough to fill a Hopper GPU's 132 processors 32 times over.


@triton.jit  # type: ignore[untyped-decorator]
def _tile(
    X: tl.tensor,
    y: tl.tensor,
    rows: tl.tensor,
    there: tl.tensor,
    columns: tl.tensor,
    n_columns: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
) -> tl.tensor:
    """These rows and columns of [y, X, 1], padded with ones."""
    in_x = there[:, None] & ((columns > 0) & (columns <= n_columns))[None, :]
    places = X + rows[:, None] * row_step + (columns[None, :] - 1).to(tl.int64) * column_step
    values = tl.load(places, mask=in_x, other=1).to(tl.float64)
    return tl.where(columns[None, :] == 0, tl.load(y + rows, mask=there, other=0)[:, None], values)


@triton.jit  # type: ignore[untyped-decorator]
def _products(
    X: tl.tensor,
    y: tl.tensor,
    weights: tl.tensor,
    shift: tl.tensor,
    out: tl.tensor,
    n_rows: tl.tensor,
    n_columns: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
    WEIGHTED: tl.constexpr,
    ONE_TILE: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """One pair of column tiles over one share of the rows: their products, then one's range."""
    pair, share = tl.program_id(0), tl.program_id(1)
    left_tile = ((tl.sqrt(8.0 * pair + 1.5) - 1) / 2).to(tl.int32)  # Along the lower triangle.
    within = tl.arange(0, WIDTH)
    left_columns = left_tile * WIDTH + within
    right_columns = (pair - left_tile * (left_tile + 1) // 2) * WIDTH + within
    left_shift, right_shift = tl.load(shift + left_columns), tl.load(shift + right_columns)
    total = tl.zeros((WIDTH, WIDTH), tl.float64)
    low = tl.full((HEIGHT, WIDTH), float("inf"), tl.float64)
    high = -low
    for start in range(share, tl.cdiv(n_rows, HEIGHT), tl.num_programs(1)):
        rows = tl.cast(start, tl.int64) * HEIGHT + tl.arange(0, HEIGHT)
        there = rows < n_rows
        left = _tile(X, y, rows, there, left_columns, n_columns, row_step, column_step)
        low = tl.where(there[:, None] & (left < low), left, low)
        high = tl.where(there[:, None] & (left > high), left, high)
        left = tl.where(there[:, None], left - left_shift[None, :], 0.0)
        right = left
        if not ONE_TILE:
            right = _tile(X, y, rows, there, right_columns, n_columns, row_step, column_step)
            right -= right_shift[None, :]
        if WEIGHTED:
            right *= tl.load(weights + rows, mask=there, other=0)[:, None]
        total = tl.dot(tl.trans(left), right, total, out_dtype=tl.float64)
    out += (share * tl.num_programs(0) + pair) * (WIDTH + 2) * WIDTH
    tl.store(out + within[:, None] * WIDTH + within[None, :], total)
    tl.store(out + WIDTH * WIDTH + within, tl.min(low, axis=0))
    tl.store(out + (WIDTH + 1) * WIDTH + within, tl.max(high, axis=0))


def fused_products(block: Block, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The lower triangle of AᵀWA for A = [y − shift, X − shift, 1], and the range of [y, X]."""
    X, y, size = block.X, block.y.contiguous(), len(shift) + 1
    # The fastest shapes found on an H200.
    width, height, warps = (16, 32, 1) if size <= 16 else (32, 16, 1) if size <= 96 else (64, 32, 4)
    n_tiles = -(-size // width)
    left, right = np.tril_indices(n_tiles)
    n_shares = min(_PROGRAMS // len(left), -(-len(block) // height))
    out = y.new_empty((n_shares, len(left), width + 2, width))
    with torch.cuda.device(X.device):
        _products[len(left), n_shares](
            X,
            y,
            y if block.weights is None else block.weights.contiguous(),
            beside(np.concatenate([shift, np.zeros(n_tiles * width - len(shift))]), X),
            out,
            *X.shape,
            *X.stride(),
            WEIGHTED=block.weights is not None,
            ONE_TILE=n_tiles == 1,
            HEIGHT=height,
            WIDTH=width,
            num_warps=warps,
            num_stages=1,
        )
    pieces = out[:, :, :width].sum(0), out[:, :, -2:-1].amin(0), out[:, :, -1:].amax(0)
    tiles = to_host(torch.cat(pieces, dim=1))
    lower = np.zeros((n_tiles, width, n_tiles, width))
    lower[left, :, right] = tiles[:, :width]
    low, high = (tiles[left == right, row].ravel()[: size - 1] for row in (-2, -1))
    return lower.reshape(n_tiles * width, -1), low, high
