"""The Triton kernel: each program multiplies one pair of tiles of columns, in float64."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def read_cells(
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
    if X.dtype.element_ty.primitive_bitwidth < 64:
        # Triton 3.6 to 3.8 lay a product out for the narrowest type that they can trace its
        # operands to, and then fail to compile it in float64. A sum of one term ends the trace.
        values = tl.sum(values[None, :, :], axis=0)
    return tl.where(columns[None, :] == 0, tl.load(y + rows, mask=there, other=0)[:, None], values)


@triton.jit  # type: ignore[untyped-decorator]
def pair_products(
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
        left = read_cells(X, y, rows, there, left_columns, n_columns, row_step, column_step)
        low = tl.where(there[:, None] & (left < low), left, low)
        high = tl.where(there[:, None] & (left > high), left, high)
        left = tl.where(there[:, None], left - left_shift[None, :], 0.0)
        right = left
        if not ONE_TILE:
            right = read_cells(X, y, rows, there, right_columns, n_columns, row_step, column_step)
            right -= right_shift[None, :]
        if WEIGHTED:
            right *= tl.load(weights + rows, mask=there, other=0)[:, None]
        total = tl.dot(tl.trans(left), right, total, out_dtype=tl.float64)
    out += (share * tl.num_programs(0) + pair) * (WIDTH + 2) * WIDTH
    tl.store(out + within[:, None] * WIDTH + within[None, :], total)
    tl.store(out + WIDTH * WIDTH + within, tl.min(low, axis=0))
    tl.store(out + (WIDTH + 1) * WIDTH + within, tl.max(high, axis=0))
