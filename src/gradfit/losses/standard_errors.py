"""The sandwich covariance of the optimum of a loss."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.inference.coordinates import Coordinates
from gradfit.inference.covariances import COVARIANCES
from gradfit.inference.inflation import inflation_notes
from gradfit.inference.least_squares import with_covariance
from gradfit.inference.null_space import NullSpace
from gradfit.inference.sampling_distribution import Inference, standard_errors
from gradfit.inference.sandwich import Meat, Sandwich, Scores
from gradfit.losses.interface import Loss
from gradfit.losses.regression import Regression, Solution
from gradfit.messages import Message
from gradfit.options import Options

# A direction with less than this share of the mean curvature has no row near the fit.
_FLAT = 1e-4


def infer_loss(
    design: Design,
    regression: Regression,
    solution: Solution,
    identified: NDArray[np.bool_],
    blocks: Parts[Block],
    options: Options,
) -> tuple[Inference | None, list[Message]]:
    """It needs more rows than the rank, and no penalty. `blocks` are the rows with their roles."""
    loss, factor, moments = regression.loss, regression.factor, regression.rows.moments
    standardization, n_rows = regression.standardization, moments.n_rows
    assert solution.hessian
    if isinstance(hessian := solution.hessian(), Message):
        return None, [hessian]
    stiffness = float(hessian.trace()) / len(hessian) if len(hessian) else 1.0
    root, flat = _root(hessian / stiffness)
    whitened = np.linalg.inv(root)
    bread = standardization.centred(factor.whitener @ whitened)
    origin, centred = standardization.origin[1:], standardization.centred(solution.beta)
    notes = inflation_notes(design, factor, identified)
    unmeasured = np.zeros_like(identified)
    if flat.size:
        usual = standard_errors(design, origin, standardization.centred(factor.whitener))
        loose = standard_errors(design, origin, standardization.centred(factor.whitener @ flat))
        unmeasured = (loose > 1e-3 * usual) & identified
    if unmeasured.any():
        names = ["(intercept)", *design.terms]
        note = Message(
            "No row near the fit bears on {terms:q}, so they have no standard error.",
            terms=[names[at] for at in np.flatnonzero(unmeasured)],
        )
        notes.append(note)

    df, mean_weight = n_rows - factor.rank, moments.weight / n_rows
    coordinates = Coordinates.of(origin, standardization.scale[1:], bread)
    errors, rounding = options.errors, 4 * regression.columns.rounding(centred)
    # At the true quantile, a slope has the same variance in every row.
    has_variance = loss.piecewise_linear and errors in ("classical", "robust")
    variance = math.prod(loss.steepest)
    multipliers = partial(_multipliers, loss, solution.residuals.scale, stiffness, rounding)
    if has_variance:
        multipliers = partial(_constant_multipliers, math.sqrt(variance) / stiffness)
    scores = Scores(coordinates, centred, multipliers, mean_weight / stiffness)
    sandwich = Sandwich(blocks, scores, n_rows, df, mean_weight)
    if has_variance and regression.sample.weights is None:  # That spares a pass.
        meat = Meat(np.asfortranarray(whitened.T @ whitened * (variance * n_rows / df)), df)
    else:
        meat = COVARIANCES["robust" if errors == "classical" else errors](sandwich, options)
    plain = Inference(
        "classical",
        bread,
        identified & ~unmeasured,
        1 / stiffness,
        factor.rank,
        df,
        math.nan,
        math.nan,
        centred=centred,
        null_space=NullSpace.of(standardization, factor.null),
    )
    slopes = (root @ factor.root @ solution.beta)[int(standardization.intercept) :]
    inference, found = with_covariance(errors, meat, sandwich, slopes, plain, design)
    covariance = "sandwich" if errors == "classical" else errors
    return replace(inference, covariance=covariance, classical_root=None), [*notes, *found]


def _root(hessian: Floats) -> tuple[Floats, Floats]:
    """An upper triangle, so that only its first row holds the constant, and the flat directions."""
    values, vectors = np.linalg.eigh(hessian)
    flat = values < _FLAT
    root = np.linalg.cholesky(vectors * np.where(flat, 1.0, values) @ vectors.T).T
    return root.astype(np.float64, copy=False), vectors[:, flat]


def _multipliers(
    loss: Loss, scale: float, stiffness: float, rounding: float, block: Block, residuals: Array
) -> Array:
    """A row that the fit passes through is on neither side, so it takes the mean of both slopes."""
    above, below = (loss.slope((residuals + shift) / scale) for shift in (rounding, -rounding))
    return weighted((above + below) / 2, block) / stiffness


def _constant_multipliers(size: float, block: Block, residuals: Array) -> Array:
    return weighted(namespace(residuals).full_like(residuals, size), block)
