"""The loss of the best constant, for a piecewise linear loss: that of a quantile of the target."""

from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import EPSILON, to_host
from gradfit.backends.blocks import Block
from gradfit.losses.regression import Regression

_N_BINS = 1 << 12


def constant_loss(regression: Regression) -> float:
    """Each pass narrows the quantile to one bin. Without an intercept, the constant is zero."""
    loss, rows = regression.loss, regression.rows
    above, below = loss.steepest
    level, weight = above / (above + below), rows.moments.weight
    if not regression.standardization.intercept:
        weights, sums = regression.summed(partial(_binned, 0.0, 1.0))
        return float(loss.value(sums).sum() / weight)
    least, most = float(rows.moments.low[0]), float(rows.moments.high[0])
    start, stop = np.quantile(regression.sample.y, np.clip([level - 0.04, level + 0.04], 0, 1))
    is_bracketed = False
    while True:
        width = max((stop - start) / _N_BINS, 2 * EPSILON * abs(start), 1e-300)
        weights, sums = regression.summed(partial(_binned, start, width))
        at = min(int(np.searchsorted(weights.cumsum(), level * weight)), _N_BINS + 1)
        if 0 < at <= _N_BINS:
            # The rows of one bin are taken at their mean, which errs by less than its width.
            found = loss.value(sums - weights * (sums[at] / (weights[at] or 1))).sum()
            is_finest = width <= max(4 * EPSILON * abs(start), 1e-300)
            if is_finest or weights[at] * width <= 1e-8 * found:
                return float(found / weight)
            start, stop = start + (at - 1) * width, start + at * width
        elif is_bracketed:  # The quantile is at an end, and rounding has put it outside.
            edge = _N_BINS * width if at else 0.0
            return float(loss.value(sums - weights * edge).sum() / weight)
        else:
            start, stop = (start + _N_BINS * width, most) if at else (least, start)
        is_bracketed = True


def _binned(start: float, width: float, block: Block) -> Any:
    """The weight in each bin and its sum of y − start. The two outer bins are unbounded."""
    away = to_host(block.y) - start
    bins = np.clip(away / width + 1, 0, _N_BINS + 1).astype(np.intp)
    weights = None if block.weights is None else to_host(block.weights)
    sums = np.bincount(bins, away if weights is None else away * weights, _N_BINS + 2)
    return np.bincount(bins, weights, _N_BINS + 2), sums
