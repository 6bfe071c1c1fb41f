"""The moments of one matrix with each of several targets, from a single pass."""

from functools import partial

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Array, entries_per_row, stack_columns
from gradfit.backends.blocks import Block
from gradfit.backends.kernels import compiling
from gradfit.backends.parts import Parts, combine
from gradfit.moments.moments import FullMoments, full_moments

_JOINED_CELLS = 1 << 18


def moments_by_target(block: Block) -> list[FullMoments] | None:
    """`block.y` has a column for each target. None if a row has to be screened out."""
    n_columns, n_targets = block.X.shape[1], block.y.shape[1]
    if block.weights is not None and not 1e-30 < block.weights.min() <= block.weights.max() < 1e30:
        return None
    compiled = compiling.pays(len(block) * (entries_per_row(block.X) + n_targets))
    height = max(-(-len(block) // threads.count()), _JOINED_CELLS // (n_columns + n_targets))
    joint = Parts.of(list(block.split(height))).reduce(partial(_joint_moments, compiled))
    if joint is None or not np.isfinite(joint.squares.sum() + joint.shift.sum()):
        return None
    features = np.arange(1, n_columns + 1)
    targets = [0, *range(n_columns + 1, n_columns + n_targets)]
    return [joint.of_columns(np.concatenate([[target], features])) for target in targets]


def _joint_moments(compiled: bool, block: Block) -> FullMoments | None:
    """Of the first target, the columns and the other targets, joined a piece at a time."""
    total, width = None, entries_per_row(block.X) + block.y.shape[1]
    for part in block.split(max(_JOINED_CELLS // width, 8 * block.X.shape[1])):
        joined: Array = stack_columns(part.X, part.y[:, 1:])
        rows = Block(joined, np.ascontiguousarray(part.y[:, 0]), part.weights)
        total = combine(total, full_moments(rows, compiled=compiled))
    return total
