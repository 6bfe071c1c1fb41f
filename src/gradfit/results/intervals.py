"""A model's value on encoded rows, and the interval that goes with each."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Array, Floats, asarray_like, namespace, stack_rows
from gradfit.backends.blocks import Block
from gradfit.backends.centring import predictions
from gradfit.backends.regressors import regressors, squared_norms
from gradfit.errors import DataError
from gradfit.inference.coordinates import values_of
from gradfit.inference.sampling_distribution import Inference
from gradfit.results.result import Result, checked_level


@dataclass(frozen=True)
class Interval:
    level: float = 0.95
    kind: str = "prediction"

    def check(self, result: Result) -> None:
        checked_level(self.level)
        if self.kind not in ("prediction", "mean"):
            raise DataError("kind must be prediction or mean, not {kind:q}.", kind=self.kind)
        inference_of(result)
        if result.fixed_effects:
            raise DataError(
                "A model with absorbed effects gives no intervals, since it does not know the "
                "effects' own uncertainty. For intervals, make the categories features."
            )
        if self.kind == "prediction" and not result.has_prediction_intervals:
            raise DataError(
                "A prediction interval assumes normal noise, which loss {loss} does not. Use kind "
                "mean for the uncertainty of the fit itself. For a band that holds 90% of new "
                "rows, fit the quantiles 0.05 and 0.95.",
                loss=result.loss,
            )


def inference_of(result: Result) -> Inference:
    if result.inference is None:
        raise DataError(
            "This model has no standard errors, so it gives no intervals or tests. The notes in "
            "its summary say why."
        )
    return result.inference


def has_intervals(result: Result) -> bool:
    return result.has_prediction_intervals


def stopped_short(result: Result) -> bool:
    """Whether the model's own coefficients differ visibly from those of a known optimum."""
    return result.exact is not None and result.gap > 1e-7


def centred_optimum(result: Result) -> Floats:
    """The optimum's value at the predictor's origin, then its coefficients, where it is known."""
    if result.inference is not None and result.inference.centred is not None:
        return result.inference.centred
    return np.append(result.predictor.level, result.predictor.coef)


def fitted(result: Result, block: Block) -> Array:
    """The model's value in each encoded row. With a log target, it is a logarithm."""
    values = _values(result, block, result.predictor.level, result.predictor.coef)
    return sum(result.absorbed_parts(block.roles).values(), values)


def centres(result: Result, block: Block) -> Array:
    """The middles of the intervals. They differ from `fitted` if the descent stopped short."""
    centred = centred_optimum(result)
    return _values(result, block, float(centred[0]), centred[1:])


def _values(result: Result, block: Block, level: float, coef: Floats) -> Array:
    predictor, origin = result.predictor, result.predictor.origin
    size = abs(level) + (predictor.high - predictor.low) @ np.abs(coef)
    mild = np.abs(origin) @ np.abs(coef) <= 100 * size
    return predictions(block, origin, level, coef, in_place=bool(mild))


def half_widths(result: Result, block: Block, interval: Interval) -> Array:
    """How far the interval reaches either side of `centres`.

    A row without a weight has the average one. The reach is infinite for a row that breaks a
    redundancy of the training columns, and NaN for one with a negative weight.
    """
    inference, xp = inference_of(result), namespace(block.y)
    variances = squared_values(result, block, inference.root)
    if inference.eliminated:
        variances = variances + inference.eliminated.variances(result.design, block.X)
    if interval.kind == "prediction":
        variances = variances + inference.sigma**2 / relative_weights(inference, block)
    half = inference.critical(interval.level) * xp.sqrt(variances)
    if inference.null_space is None:
        return half
    return xp.where(breaks_redundancy(result, block.X), xp.full_like(half, xp.inf), half)


def relative_weights(inference: Inference, block: Block) -> Array:
    """Each row's weight as a share of the training rows' mean weight, or just 1."""
    if block.weights is None or inference.mean_weight is None:
        return 1.0
    xp, weights = namespace(block.weights), block.weights / inference.mean_weight
    weights = xp.where(xp.isnan(weights), xp.ones_like(weights), weights)
    return xp.where(weights < 0, xp.full_like(weights, xp.nan), xp.abs(weights))


def squared_values(result: Result, block: Block, vectors: Floats) -> Array:
    """For each row, the sum of the squared values of several centred vectors."""
    predictor = result.predictor
    # A column that is mostly zeros is not moved, so that sparse rows stay sparse.
    shift = predictor.origin * (2 * np.abs(predictor.origin) > predictor.high - predictor.low)
    vectors = np.ascontiguousarray(vectors)  # SciPy would otherwise copy them for each product.
    parts = [asarray_like(np.empty(0), block.y)]
    for rows in regressors(block, shift, dense=True):
        parts.append(squared_norms(values_of(rows.X, vectors, shift - predictor.origin)))
    return stack_rows(parts)


def breaks_redundancy(result: Result, X: Array) -> Array:
    """For each encoded row, whether it breaks a relation that held in every training row.

    Moving a column that was constant is such a break. Many fits are then equally good on the
    training rows and differ on this one. A row with NaN in it breaks nothing.
    """
    block = Block(X, asarray_like(np.zeros(X.shape[0]), X))
    vectors = redundancy_vectors(result)
    return block.y != 0 if vectors is None else squared_values(result, block, vectors) > 1


def redundancy_vectors(result: Result) -> Floats | None:
    """Centred vectors whose squared values add up to more than 1 on a row that breaks one."""
    null = result.inference.null_space if result.inference else None
    if null is None or result.fixed_effects:  # Relations that hold up to effects cannot be checked.
        return None
    origin, constant = result.predictor.origin, np.flatnonzero(null.constant)
    on_constants = np.zeros((len(origin) + 1, len(constant)))
    size = np.where(origin == 0, 1.0, np.abs(origin))[constant - 1]
    on_constants[constant, np.arange(len(constant))] = 1e12 / size
    return np.hstack([null.directions, on_constants])


def bounds_of(result: Result, block: Block, interval: Interval) -> Array:
    """Lower and upper bounds, shape (rows, 2), in the units of the fit."""
    values, half = centres(result, block), half_widths(result, block, interval)
    return namespace(values).stack([values - half, values + half], axis=1)
