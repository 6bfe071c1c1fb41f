"""A kernel for middling widths: each program holds the whole lower triangle in its registers.

Each row is then read once. The sides of Triton's tensors are powers of two, so a row is held as a
tuple of strips, and the triangle as a tuple of tiles that are one strip tall and two wide.
"""

# Triton's tuples grow as the kernel is unrolled, and cannot be annotated.
# mypy: disable-error-code="assignment, var-annotated"

import triton
import triton.language as tl

from gradfit.problem.gpu.cells import read_cells

# The side of a strip, across and down. With four warps, each thread holds two of its cells.
SIDE = tl.constexpr(16)


@triton.jit  # type: ignore[untyped-decorator]
def _lesser(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """Cheaper than `tl.minimum`, which takes care over NaN. Here a NaN shows in the products."""
    return tl.where(a < b, a, b)


@triton.jit  # type: ignore[untyped-decorator]
def _greater(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.where(a > b, a, b)


@triton.jit  # type: ignore[untyped-decorator]
def _with_next(strips: tl.tensor, j: tl.constexpr) -> tl.tensor:
    """Strips j and j + 1 in alternate columns. The last strip stands in for its own next."""
    return tl.interleave(strips[j], strips[j + (j + 1 < len(strips))])


@triton.jit  # type: ignore[untyped-decorator]
def _rows(step: tl.tensor, n_rows: tl.tensor) -> tl.tensor:
    """A step's rows. One that would pass the end reaches back, so no load is masked by row."""
    return tl.minimum(tl.cast(step, tl.int64) * SIDE, n_rows - SIDE) + tl.arange(0, SIDE)


@triton.jit  # type: ignore[untyped-decorator]
def _strips(
    X: tl.tensor,
    y: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    n_columns: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
) -> tl.tensor:
    there, strips = tl.full((SIDE,), True, tl.int1), ()
    for i in tl.static_range(len(columns)):
        strips += (read_cells(X, y, rows, there, columns[i], n_columns, row_step, column_step),)
    return strips


@triton.jit  # type: ignore[untyped-decorator]
def triangle_products(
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
    WIDTH: tl.constexpr,
) -> None:
    """The products and the range of [y, X, 1] over one share of the rows. X has 16 or more."""
    share, n_shares = tl.program_id(1), tl.num_programs(1)
    columns, shifts, lows, highs, tiles = (), (), (), (), ()
    for i in tl.static_range(WIDTH // SIDE):
        columns += (tl.arange(i * SIDE, (i + 1) * SIDE),)
        shifts += (tl.load(shift + columns[i]),)
        lows += (tl.full((SIDE // 2, SIDE), float("inf"), tl.float64),)
        highs += (-lows[i],)
        for _ in tl.static_range(0, i + 1, 2):
            tiles += (tl.zeros((SIDE, 2 * SIDE), tl.float64),)

    strips = _strips(X, y, _rows(share, n_rows), columns, n_columns, row_step, column_step)
    for step in range(share, tl.cdiv(n_rows, SIDE), n_shares):
        rows = _rows(step, n_rows)
        # Rows that were reached back for have been counted already.
        weight = tl.where(rows // SIDE == step, tl.load(weights + rows) if WEIGHTED else 1.0, 0.0)
        shifted, new_lows, new_highs, new_tiles = (), (), (), ()
        for i in tl.static_range(len(columns)):
            halves = strips[i].reshape(2, SIDE // 2, SIDE)  # One range a thread spares registers.
            new_lows += (_lesser(tl.reduce(halves, 0, _lesser), lows[i]),)
            new_highs += (_greater(tl.reduce(halves, 0, _greater), highs[i]),)
            shifted += (strips[i] - shifts[i],)
        # The next rows load while these multiply. Triton's own pipelining (`num_stages`) would
        # stage each row of a strip in a single bank of shared memory.
        ahead = _rows(step + n_shares, n_rows)
        strips = _strips(X, y, ahead, columns, n_columns, row_step, column_step)
        for i in tl.static_range(len(columns)):
            left = tl.trans(shifted[i] * weight[:, None])
            for j in tl.static_range(0, i + 1, 2):
                # Triton shares a wide tile among the warps by columns; a square one it repeats.
                tile = tiles[len(new_tiles)]
                new_tiles += (tl.dot(left, _with_next(shifted, j), tile, out_dtype=tl.float64),)
        lows, highs, tiles = new_lows, new_highs, new_tiles

    out += share * (WIDTH + 2) * WIDTH
    for i in tl.static_range(len(columns)):
        for j in tl.static_range(0, i + 1, 2):
            tile = tiles[(i + 1) * (i + 1) // 4 + j // 2]
            tl.store(out + columns[i][:, None] * WIDTH + _with_next(columns, j), tile)
        tl.store(out + WIDTH * WIDTH + columns[i], tl.min(lows[i], axis=0))
        tl.store(out + (WIDTH + 1) * WIDTH + columns[i], tl.max(highs[i], axis=0))
