"""The optimum of a few groups of rows, with the penalty written as further rows."""

import math

import numpy as np

from gradfit.backends.arrays import Floats, stack_rows
from gradfit.backends.regressors import densified, like_rows, scale_rows
from gradfit.losses.piecewise.groups import Groups
from gradfit.losses.piecewise.interior_point import Program, Vertex, minimise
from gradfit.losses.regression import Regression

_MOST_DENSIFIED_CELLS = 1 << 20


def optimum_of(
    regression: Regression, groups: Groups, centre: Floats, more_ridge: float = 0.0
) -> tuple[list[Floats], Vertex | None]:
    """Each `beta` on the way, and the proof if one was found. Its slopes are per unit of weight.

    The groups' residuals are those at `centre`.
    """
    standardization, columns = regression.standardization, regression.columns
    penalty, moving = regression.penalty, standardization.nonconstant
    basis = np.eye(len(moving))[:, moving] if regression.penalised else regression.factor.whitener
    lines = standardization.centred(basis)
    lines[0] += (columns.shift - columns.origin) @ lines[1:]
    above, below = regression.loss.steepest
    weights = groups.weights / groups.weights.sum()

    # An l1 term is a row whose target is zero. So is a constraint, with a slope on its wrong side
    # that no gradient of a standardised column can reach.
    cornered = np.flatnonzero(moving[1:] & (not penalty.smooth)) + 1
    unreachable = 2 * (above + below)
    lasso = np.minimum(penalty.lasso[cornered], unreachable)
    corners = np.zeros((len(cornered), len(moving)))
    corners[np.arange(len(cornered)), cornered] = standardization.scale[cornered]
    matrix = scale_rows(groups.rows.copy(), 1 / groups.weights)
    matrix = stack_rows([matrix, like_rows(corners, matrix)])
    is_large = math.prod(matrix.shape) > _MOST_DENSIFIED_CELLS
    stays_sparse = is_large and not isinstance(matrix, np.ndarray) and columns.whitener is None
    program = Program(
        matrix if stays_sparse else (lines.T @ densified(matrix).T).T,
        lines if stays_sparse else None,
        np.r_[groups.residuals / groups.weights, -centre[cornered]],
        np.r_[above * weights, lasso + penalty.positive * unreachable],
        np.r_[below * weights, lasso],
        penalty.ridge @ basis + more_ridge,
        (penalty.ridge * centre) @ basis,
        regression.rounding(centre),
    )
    points, vertex = minimise(program)
    path = [centre + basis @ z for z in points] or [centre]
    if vertex:
        beta = centre + basis @ vertex.z
        at_corner = vertex.sides[len(weights) :] == 0
        beta[cornered[at_corner | (np.abs(beta[cornered]) <= program.rounding)]] = 0.0
        beta[np.abs(beta) <= program.rounding / 100] = 0.0
        path.append(beta)
        vertex = Vertex(beta, vertex.slopes[: len(weights)] / weights, vertex.sides[: len(weights)])
    return [penalty.shrink(beta, 0.0) for beta in path], vertex
