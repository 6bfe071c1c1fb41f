"""Compiled epochs of stochastic descent. Stochastic is mini-batch with batches of one.

Both kernels take the rows in the order given, on the scaled columns z = (x − centre)·factor.
A batch moves theta by −rate·(mean of w·(theta·z − y)·z + ridge·theta). The rate after t rows is
`rate / (1 + decay·t)`. If `tuned`, no row may overshoot its own target, as a rare large one would,
and a short last batch counts for no more than its rows. For another loss than the squared one,
theta·z − y is multiplied by `gain`, and kept from −`above` to `below`.
"""

from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.backends.kernels.compiling import kernel
from gradfit.backends.kernels.numba_support import CACHE_LINE, prefetch

_AHEAD = 12  # Rows. A shuffled row takes about as long to arrive as this many take to use.


@kernel()
def dense_steps(
    X: Any,
    rows: Any,
    y: Floats,
    weights: Floats,
    settings: Any,
    ridge: Floats,
    state: Floats,
    centre: Floats,
    factor: Floats,
) -> None:
    """Descend on `X[rows]`. `state` has theta, the velocity and the sum of the iterates as rows."""
    batch_size, seen, rate, decay, momentum, intercept, tuned, (gain, above, below) = settings
    width = X.shape[1]
    theta, velocity, total = state[0, 1:], state[1, 1:], state[2, 1:]
    level, level_velocity, level_total = state[0, 0], state[1, 0], state[2, 0]
    z, gradient = np.empty(width), np.zeros(width)
    simple = batch_size == 1 and momentum == 0 and not ridge.any()
    first, (row_step, column_step) = np.int64(X.ctypes.data), X.strides
    per_line = max(1, CACHE_LINE // max(1, abs(column_step)))
    for start in range(0, len(rows), batch_size):
        size = min(batch_size, len(rows) - start)
        now = rate / (1 + decay * (seen + start))
        each = now / (batch_size if tuned else size)
        level_gradient = 0.0
        for i in range(start, start + size):
            coming = first + rows[min(i + _AHEAD, len(rows) - 1)] * row_step
            for j in range(0, min(width, 256) + per_line - 1, per_line):
                prefetch(coming + j * column_step)
            row = rows[i]
            prediction, length = 0.0, intercept
            for j in range(width):
                value = z[j] = (X[row, j] - centre[j]) * factor[j]
                prediction += theta[j] * value
                length += value * value
            share = each * weights[i] if len(weights) else each
            steepness = share * gain
            if tuned and steepness * length > 1 - momentum:
                steepness = (1 - momentum) / length
            score = steepness * (prediction + level - y[i])
            if above:
                score = min(max(score, -share * above), share * below)
            level_gradient += score * intercept
            if simple:
                for j in range(width):
                    theta[j] -= score * z[j]
                    total[j] += theta[j]
            else:
                for j in range(width):
                    gradient[j] += score * z[j]
        level_velocity = momentum * level_velocity - level_gradient
        level += level_velocity
        level_total += size * level
        if not simple:
            for j in range(width):
                shrink = min(each * size * ridge[j], 1 - momentum if tuned else np.inf)
                velocity[j] = momentum * velocity[j] - gradient[j] - shrink * theta[j]
                theta[j] += velocity[j]
                total[j] += size * theta[j]
                gradient[j] = 0.0
    state[0, 0], state[1, 0], state[2, 0] = level, level_velocity, level_total


@kernel()
def sparse_steps(
    data: Any,
    indices: Any,
    indptr: Any,
    y: Floats,
    weights: Floats,
    settings: Any,
    ridge: Floats,
    state: Floats,
    centre: Floats,
    factor: Floats,
) -> None:
    """As `dense_steps` without momentum, at a cost that follows the stored entries.

    Centring would touch every column, so theta is held as `own + common·offset`, with
    offset = centre·factor. It is written out, shrunk by the ridge and added to the sum of the
    iterates each time that the rows have held as many entries as it has.
    """
    batch_size, seen, rate, decay, _, intercept, tuned, (gain, above, below) = settings
    own, total, offset = state[0, 1:], state[2, 1:], centre * factor
    offset_square, overlap = (offset * offset).sum(), (offset * own).sum()
    common, pending_rate, pending_rows, entries = 0.0, 0.0, 0, 0
    scores, overlaps = np.empty(min(batch_size, len(y))), np.empty(min(batch_size, len(y)))
    before = own.copy()
    for start in range(0, len(y), batch_size):
        size = min(batch_size, len(y) - start)
        now = rate / (1 + decay * (seen + start)) * (size / batch_size if tuned else 1.0)
        for k in range(size):
            i = start + k
            with_own = with_offset = length = 0.0
            for entry in range(indptr[i], indptr[i + 1]):
                j = indices[entry]
                value = data[entry] * factor[j]
                with_own += value * own[j]
                with_offset += value * offset[j]
                length += value * value
            length += intercept + offset_square - 2 * with_offset
            share = now * weights[i] / size if len(weights) else now / size
            steepness = share * gain
            if tuned and steepness * length > 1:
                steepness = 1 / length
            prediction = with_own - overlap + common * (with_offset - offset_square)
            scores[k], overlaps[k] = steepness * (prediction + state[0, 0] - y[i]), with_offset
            if above:
                scores[k] = min(max(scores[k], -share * above), share * below)
        for k in range(size):
            for entry in range(indptr[start + k], indptr[start + k + 1]):
                own[indices[entry]] -= scores[k] * data[entry] * factor[indices[entry]]
                entries += 1
            overlap -= scores[k] * overlaps[k]
            common += scores[k]
            state[0, 0] -= scores[k] * intercept
        pending_rate, pending_rows = pending_rate + now, pending_rows + size
        if entries + 64 * pending_rows >= len(own) or start + size == len(y):
            overlap = 0.0
            for j in range(len(own)):
                shrink = min(pending_rate * ridge[j], 1.0) if tuned else pending_rate * ridge[j]
                own[j] += common * offset[j] - shrink * before[j]
                before[j] = own[j]
                total[j] += pending_rows * own[j]
                overlap += offset[j] * own[j]
            state[2, 0] += pending_rows * state[0, 0]
            common, pending_rate, pending_rows, entries = 0.0, 0.0, 0, 0
