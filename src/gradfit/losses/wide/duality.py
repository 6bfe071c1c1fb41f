"""A proven lower bound on the penalised cost, from any guess at the rows' slopes.

If slopes s are within the loss's bounds, have a mean of zero (for the intercept) and do not want a
larger scale, then no cost is below E s·y − Σ (|E s·z| − lasso)₊² / (2·ridge).
"""

import math

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.regression import Regression
from gradfit.losses.standard_matrix import StandardMatrix


def dual_value(
    regression: Regression, matrix: StandardMatrix, y: Floats, slopes: Floats
) -> float | None:
    """The slopes are first shrunk to meet those conditions. None if there is no penalty."""
    loss, penalty, shares = regression.loss, regression.penalty, matrix.shares
    if not (penalty.lasso.any() or penalty.ridge.any()):
        return None
    slopes = np.clip(slopes, -loss.steepest[1], loss.steepest[0])
    if regression.standardization.intercept and (mean := shares @ slopes):
        heavier = slopes * mean > 0
        slopes[heavier] *= 1 - mean / (shares @ (slopes * heavier))
    slopes /= math.sqrt(max(1 - shares @ loss.scale_slope(slopes), 1))
    downhill = matrix.sums(shares * slopes)[1:]
    downhill = downhill if penalty.positive else np.abs(downhill)
    value, bounds = float((shares * slopes) @ y), [0.0]
    if penalty.lasso.any():  # Shrunk further, until no gradient passes its l1 weight.
        bounds.append(value / float((downhill / penalty.lasso[1:]).max(initial=1)))
    if penalty.ridge.any():
        excess = np.maximum(downhill - penalty.lasso[1:], 0)
        bounds.append(value - float(excess**2 @ (0.5 / penalty.ridge[1:])))
    return max(bounds)
