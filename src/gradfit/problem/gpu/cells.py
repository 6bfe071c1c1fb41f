"""How both kernels read the data: in float64, whatever its type and layout."""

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
