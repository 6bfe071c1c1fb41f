"""Deal rows to folds, the same way however the data is cut into parts."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.errors import DataError
from gradfit.moments.moments import Moments, full_moments
from gradfit.options import Options
from gradfit.wording import counted

Split = tuple[Moments, Moments]
"""The moments of the rows to train on, and of those held out."""
_GATHERED_CELLS = 1 << 18


def fold_of(first_row: int, n_rows: int, n_folds: int, seed: int) -> NDArray[np.integer[Any]]:
    """Each run of `n_folds` rows gives one row to each fold, in an order drawn for that run."""
    first_run, skipped = divmod(first_row, n_folds)
    n_runs = -(-(skipped + n_rows) // n_folds)
    # One random number for each row, from a stream that can be entered at any row.
    stream = np.random.PCG64(seed).advance(first_run * n_folds)
    draws = stream.random_raw(n_runs * n_folds).reshape(n_runs, n_folds)
    return draws.argsort(axis=1).ravel()[skipped : skipped + n_rows]


def moments_by_fold(
    options: Options, compiled: bool, numbered: tuple[int, Block]
) -> tuple[Moments | None, ...]:
    first_row, block = numbered
    n_folds = options.folds or 1
    folds = fold_of(first_row, len(block), n_folds, options.seed)
    order = np.argsort(folds.astype(np.min_scalar_type(n_folds)), kind="stable")
    bounds = np.cumsum(np.bincount(folds, minlength=n_folds))[:-1]
    width = block.X.shape[1]
    height = max(_GATHERED_CELLS // width, 8 * width)

    def gathered(rows: NDArray[np.integer[Any]]) -> Moments | None:
        total = None
        for start in range(0, len(rows), height):
            part = block.take(rows[start : start + height])
            total = combine(total, full_moments(part, compiled=compiled))
        return total

    return tuple(map(gathered, np.split(order, bounds)))


def splits_of(folds: Sequence[Moments | None], options: Options) -> list[Split]:
    """Hold out each fold in turn. With fewer rows than folds, only the default count may shrink."""
    found = [fold for fold in folds if fold is not None]
    if len(found) < len(folds) and options.cv:
        raise DataError(
            f"cv asks for {options.cv:,} folds, but there are only {counted(len(found), 'row')}. "
            "Use at most one fold for each row."
        )
    # The others are added up, since subtracting a fold from the whole would cancel.
    before = [None, *accumulate(found[:-1], combine)]
    after = [*reversed([*accumulate(reversed(found[1:]), combine)]), None]
    return list(zip(map(combine, before, after), found, strict=True))
