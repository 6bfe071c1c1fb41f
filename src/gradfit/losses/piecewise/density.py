"""The expected Hessian of a piecewise linear loss, from the rows that lie near the fit.

This is Powell's estimate with a uniform kernel. The kernel holds the share of the rows that Hall
and Sheather's bandwidth gives.
"""

from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.losses.passes import Columns, residuals
from gradfit.losses.piecewise.groups import counted
from gradfit.losses.regression import Regression
from gradfit.messages import Message

# A float without its last 48 bits names one of sixteen classes for each power of two.
_DROPPED_BITS = 48
_N_CLASSES = 1 << 15


def density_hessian(regression: Regression, beta: Floats) -> Floats | Message:
    """Two passes."""
    columns, rows, rank = regression.columns, regression.rows, regression.factor.rank
    centred, n_rows = regression.standardization.centred(beta), rows.moments.n_rows
    above, below = regression.loss.steepest
    counts = regression.summed(partial(_counts_by_size, columns, centred)).cumsum()
    n_on_fit = counts[_class_of(np.array([4 * columns.rounding(centred)]))[0]]
    share = 2 * _hall_sheather(above / (above + below), n_rows)
    n_wanted = min(max(share * n_rows, 2 * rank), n_rows - n_on_fit)
    if n_on_fit - rank >= n_wanted / 2:
        return Message(
            "There are no standard errors, p-values or intervals: {n} of {n_rows:# row|# rows} lie "
            "exactly on the fit, and their formula needs a target that is not tied there.",
            n=int(n_on_fit), n_rows=n_rows,
        )  # fmt: skip
    edge = (np.searchsorted(counts, [n_on_fit + n_wanted]) + 1) << _DROPPED_BITS
    band = float(edge.view(np.float64)[0])
    moments = regression.summed(partial(_near_moments, columns, centred, band))
    hessian: Floats = regression.hessian(moments)[:-1, :-1] * ((above + below) / 2 / band)
    return hessian


def _hall_sheather(level: float, n_rows: int) -> float:
    """Half the width, in probability, that suits a 95% interval. It stays within the tail."""
    normal = NormalDist()
    z = normal.inv_cdf(level)
    shape = 1.5 * normal.pdf(z) ** 2 / (2 * z * z + 1)
    half: float = (normal.inv_cdf(0.975) ** 2 * shape / n_rows) ** (1 / 3)
    return min(half, level, 1 - level)


def _class_of(sizes: Floats) -> Any:
    return sizes.view(np.int64) >> _DROPPED_BITS


def _counts_by_size(columns: Columns, centred: Floats, block: Block) -> Any:
    found = [to_host(residuals(*each, centred)) for each in columns.pieces(block)]
    return np.bincount(_class_of(np.abs(np.concatenate(found))), minlength=_N_CLASSES)


def _near_moments(columns: Columns, centred: Floats, band: float, block: Block) -> Any:
    near = [
        rows.take(counted(np.abs(to_host(residuals(rows, X, centred))) < band, rows))
        for rows, X in columns.pieces(block)
    ]
    return columns.moments(Block.join(near))
