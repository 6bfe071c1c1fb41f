"""Compiled epochs of stochastic descent. Stochastic is mini-batch with batches of one.

Both kernels take the rows in the order given, on the scaled columns z = (x − centre)·factor.
A batch moves theta by −rate·(mean of w·(theta·z − y)·z + ridge·theta). The rate after t rows is
`rate / (1 + decay·t)`. If `tuned`, no row may overshoot its own target, as a rare large one would,
and a short last batch counts for no more than its rows.
"""

from typing import Any

import numpy as np

from gradfit.arrays import Floats
from gradfit.problem.compiling import kernel


@kernel()
def gather(X: Any, rows: Any, centre: Floats, factor: Floats, out: Floats) -> None:
    """Write the scaled rows to `out`. Alone in a loop, the waits for memory overlap."""
    for i in range(len(rows)):
        row, scaled = X[rows[i]], out[i]
        for j in range(len(centre)):
            scaled[j] = row[j]
    for i in range(len(rows)):
        scaled = out[i]
        for j in range(len(centre)):
            scaled[j] = (scaled[j] - centre[j]) * factor[j]


@kernel()
def dense_steps(
    Z: Floats, y: Floats, weights: Floats, pace: Any, ridge: Floats, state: Floats
) -> None:
    """The rows of `state` are theta, the velocity, the sum of the iterates, and spare room."""
    batch_size, rate, decay, seen, momentum, intercept, tuned = pace
    width = Z.shape[1]
    theta, velocity, total, gradient = state[0, 1:], state[1, 1:], state[2, 1:], state[3, 1:]
    level, level_velocity, level_total = state[0, 0], state[1, 0], state[2, 0]
    simple = batch_size == 1 and momentum == 0 and not ridge.any()
    for start in range(0, len(y), batch_size):
        size = min(batch_size, len(y) - start)
        now = rate / (1 + decay * (seen + start)) * (size / batch_size if tuned else 1.0)
        level_gradient = 0.0
        for i in range(start, start + size):
            z = Z[i]
            prediction, length = 0.0, intercept
            for j in range(width):
                prediction += theta[j] * z[j]
                length += z[j] * z[j]
            share = now * weights[i] / size if len(weights) else now / size
            if tuned and share * length > 1 - momentum:
                share = (1 - momentum) / length
            pull = share * (prediction + level - y[i])
            level_gradient += pull * intercept
            if simple:
                for j in range(width):
                    theta[j] -= pull * z[j]
                    total[j] += theta[j]
            else:
                for j in range(width):
                    gradient[j] += pull * z[j]
        level_velocity = momentum * level_velocity - level_gradient
        level += level_velocity
        level_total += size * level
        if not simple:
            for j in range(width):
                shrink = min(now * ridge[j], 1 - momentum) if tuned else now * ridge[j]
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
    pace: Any,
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
    batch_size, rate, decay, seen, _, intercept, tuned = pace
    own, total, offset = state[0, 1:], state[2, 1:], centre * factor
    offset_square, overlap = (offset * offset).sum(), (offset * own).sum()
    common, owed_rate, owed_rows, entries = 0.0, 0.0, 0, 0
    pulls, overlaps = np.empty(min(batch_size, len(y))), np.empty(min(batch_size, len(y)))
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
            if tuned and share * length > 1:
                share = 1 / length
            prediction = with_own - overlap + common * (with_offset - offset_square)
            pulls[k], overlaps[k] = share * (prediction + state[0, 0] - y[i]), with_offset
        for k in range(size):
            for entry in range(indptr[start + k], indptr[start + k + 1]):
                own[indices[entry]] -= pulls[k] * data[entry] * factor[indices[entry]]
                entries += 1
            overlap -= pulls[k] * overlaps[k]
            common += pulls[k]
            state[0, 0] -= pulls[k] * intercept
        owed_rate, owed_rows = owed_rate + now, owed_rows + size
        if entries + 64 * owed_rows >= len(own) or start + size == len(y):
            overlap = 0.0
            for j in range(len(own)):
                shrink = min(owed_rate * ridge[j], 1.0) if tuned else owed_rate * ridge[j]
                own[j] += common * offset[j] - shrink * before[j]
                before[j] = own[j]
                total[j] += owed_rows * own[j]
                overlap += offset[j] * own[j]
            state[2, 0] += owed_rows * state[0, 0]
            common, owed_rate, owed_rows, entries = 0.0, 0.0, 0, 0
