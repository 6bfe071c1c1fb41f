"""The sampling distribution of the least-squares optimum, under the covariance that was chosen."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.inference.coordinates import Coordinates
from gradfit.inference.covariances import COVARIANCES
from gradfit.inference.inflation import inflation_notes
from gradfit.inference.null_space import NullSpace
from gradfit.inference.sampling_distribution import Inference, standard_errors
from gradfit.inference.sandwich import Meat, Sandwich, Scores, covariance_root
from gradfit.messages import Message
from gradfit.moments.moments import Moments
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options

# Past this, the classical root is not kept beside a robust one, to save memory.
_MOST_TERMS_WITH_TWO_ROOTS = 2000
# Rounding in a variance of zero can reach this share of the classical standard error.
VANISHING = 1e-6


class AbsorbedParameters(NamedTuple):
    """How many parameters the absorbed effects have, not counting the constant."""

    total: int = 0
    nested: int = 0
    """Those of factors that are nested in the clusters, which clustered errors do not count."""


def infer(
    design: Design,
    standardization: Standardization,
    moments: Moments,
    optimum: Optimum,
    identified: NDArray[np.bool_],
    blocks: Parts[Block],
    options: Options,
    weight_unit: float,
    n_absorbed: AbsorbedParameters,
) -> tuple[Inference, list[Message]]:
    """It needs more rows than the rank. Only a covariance other than the classical reads `blocks`.

    `weight_unit` is what the user's weights were divided by before the moments were taken.
    """
    factor, n_rows, mean_square = optimum.factor, moments.n_rows, optimum.mean_square
    df = n_rows - factor.rank - n_absorbed.total
    n_slopes = factor.rank - standardization.intercept
    mean_weight = moments.weight / n_rows
    explained = max(standardization.y_variance - mean_square, 0.0)
    wald = explained / mean_square * df if mean_square else math.inf * explained
    log_variance = math.log(2 * math.pi * mean_square) if mean_square else -math.inf
    log_weights = moments.log_weights - n_rows * math.log(mean_weight)
    # Unless it is in C order, SciPy would copy it for each product with sparse rows.
    bread = np.ascontiguousarray(standardization.centred(factor.whitener))
    unit = math.sqrt(mean_square / df)
    inference = Inference(
        "classical",
        bread,
        identified,
        unit * math.sqrt(n_rows),
        factor.rank,
        df,
        wald / n_slopes if n_slopes else math.nan,
        (log_weights - n_rows * (log_variance + 1)) / 2,
        centred=optimum.centred,
        mean_weight=None if options.weights is None else mean_weight * weight_unit,
        null_space=NullSpace.of(standardization, factor.null),
        n_absorbed=n_absorbed.total or None,
    )
    notes = inflation_notes(design, factor, identified)
    if options.errors == "classical":
        bread *= unit  # In place, since it may take half a gigabyte.
        return inference, notes

    coordinates = Coordinates.of(standardization.origin[1:], standardization.scale[1:], bread)
    usual = (math.sqrt(mean_square) or standardization.y_unit) * mean_weight
    scores = Scores(coordinates, optimum.centred, _weighted_residuals, usual)
    df += n_absorbed.nested
    sandwich = Sandwich(blocks, scores, n_rows, df, mean_weight, bool(design.absorbed))
    slopes = (factor.root @ optimum.beta)[int(standardization.intercept) :]
    meat = COVARIANCES[options.errors](sandwich, options)
    inference, found = with_covariance(options.errors, meat, sandwich, slopes, inference, design)
    return inference, [*notes, *found]


def _weighted_residuals(block: Block, residuals: Array) -> Array:
    return weighted(residuals, block)


def with_covariance(
    name: str, meat: Meat, sandwich: Sandwich, slopes: Floats, classical: Inference, design: Design
) -> tuple[Inference, list[Message]]:
    """The inference under another covariance. A sigma of 0 in `classical` means an exact fit."""
    origin, bread = sandwich.scores.coordinates.origin, sandwich.scores.coordinates.bread
    unit = classical.sigma / sandwich.n_rows**0.5
    is_large = len(origin) > _MOST_TERMS_WITH_TWO_ROOTS
    classical_errors = unit * standard_errors(design, origin, bread)
    root, wald = covariance_root(sandwich, meat.products, slopes, overwrite_bread=is_large)
    f_value = wald / len(slopes) if len(slopes) else math.nan
    vanishing = standard_errors(design, origin, root) < VANISHING * classical_errors
    vanishing &= classical.identified
    notes = list(meat.notes)
    if not classical.sigma:
        f_value = classical.f_value
    elif vanishing.any():
        names = ["(intercept)", *design.terms]
        notes.append(
            Message(
                "This covariance has no measure of the noise in {terms:q}, so they have no "
                "standard error. That happens when a term rests on one row or one cluster.",
                terms=[names[at] for at in np.flatnonzero(vanishing)],
            )
        )
    elif len(slopes) and math.isnan(f_value):
        notes.append(
            Message(
                "There is no overall F test: this covariance cannot judge all terms at once. That "
                "happens with more terms than clusters, or when a term rests on one row or one "
                "cluster."
            )
        )
    inference = replace(
        classical,
        covariance=name,
        root=root,
        identified=classical.identified & ~vanishing,
        df=meat.df,
        f_value=f_value,
        classical_root=None if is_large else bread * unit,
        lags=meat.lags,
        n_clusters=meat.n_clusters,
    )
    return inference, notes
