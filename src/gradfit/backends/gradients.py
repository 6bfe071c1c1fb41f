"""The least-squares gradient of a block, in one pass, whatever kind of matrix holds it."""

from functools import partial

import numpy as np

from gradfit.backends.arrays import Array, Floats, asarray_like, dot, is_sparse, namespace, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.centring import (
    Shifted,
    less_far_columns,
    residuals,
    summed_centred,
    values,
    weighted,
)
from gradfit.backends.kernels.compiling import compilable, csr_arrays, or_empty


def gradient_sums(
    origin: Floats, centred: Floats, target: bool, compiled: bool, in_place: bool, block: Block
) -> tuple[float, Floats]:
    """Σw·r² and Σw·r·[1, x − origin]. `in_place` multiplies first, and centres afterwards."""
    X, sums = block.X, np.zeros(len(centred))
    if not compiled or not (is_sparse(X) or (compilable(X) and X.flags.c_contiguous)):
        plain = partial(_plain_sums, target)
        if in_place and X.dtype == namespace(X).float64:
            whole = Block(Shifted(X, asarray_like(origin, X)), block.y, block.weights)
            squares, sums[0], sums[1:] = map(to_host, plain(whole, asarray_like(centred, X)))
        else:
            squares, sums[0], sums[1:] = summed_centred(plain, origin, [centred], block)
        return float(squares), sums

    from gradfit.backends.kernels.row_kernels import dense_gradient
    from gradfit.backends.kernels.sparse_kernels import column_table, sparse_gradient

    vectors = or_empty(block.y if target else None), or_empty(block.weights)
    level, coef = centred[0], centred[1:]
    if is_sparse(X):
        X, origin = less_far_columns(X, origin)
        table = column_table(len(coef), 2)
        table[:, 0] = coef
        square, sums[0] = sparse_gradient(*csr_arrays(X), *vectors, level - origin @ coef, table)
        np.subtract(table[:, 1], sums[0] * origin, out=sums[1:])
    else:
        square, sums[0] = dense_gradient(X, *vectors, origin, level, coef, sums[1:])
    return square, sums


def _plain_sums(target: bool, part: Block, centred: Array) -> tuple[Array, Array, Array]:
    residual = residuals(part, centred) if target else values(part, centred)
    scores = weighted(residual, part)
    return scores @ residual, namespace(scores).sum(scores), dot(scores, part.X)
