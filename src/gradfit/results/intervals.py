"""Confidence and prediction intervals for encoded rows."""

from dataclasses import dataclass

from gradfit.backends.arrays import Array, namespace
from gradfit.backends.blocks import Block
from gradfit.errors import DataError
from gradfit.inference.sampling_distribution import Inference
from gradfit.results.fitted_values import (
    breaks_redundancy,
    optimum_values,
    require_leverage,
    squared_values,
)
from gradfit.results.result import Result, checked_level


@dataclass(frozen=True)
class Interval:
    level: float = 0.95
    kind: str = "prediction"

    def check(self, result: Result) -> None:
        checked_level(self.level)
        if self.kind not in ("prediction", "mean"):
            raise DataError("kind must be prediction or mean, not {kind:q}.", kind=self.kind)
        covariance = inference_of(result).covariance
        require_leverage(result)
        if result.fixed_effects and covariance != "classical":
            raise DataError(
                "An interval needs the uncertainty of the absorbed effects, and robust or "
                "clustered errors cover only the coefficients. Fit without covariance and cluster."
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


def half_widths(result: Result, block: Block, interval: Interval) -> Array:
    """The half-width of the interval, on either side of the optimum's value.

    A row without a weight has the average one. The width is infinite for a row that breaks a
    redundancy of the training columns, and NaN for one with a negative weight.
    """
    inference, xp = inference_of(result), namespace(block.y)
    of_effects = inference.sigma**2 / result.n_rows if result.fixed_effects else 0.0
    variances = squared_values(result, block, inference.root, of_effects)
    if inference.eliminated:
        variances = variances + inference.eliminated.variances(result.design, block.X)
    if interval.kind == "prediction":
        variances = variances + inference.sigma**2 / relative_weights(inference, block)
    half = inference.critical(interval.level) * xp.sqrt(variances)
    if inference.null_space is None:
        return half
    return xp.where(breaks_redundancy(result, block), xp.full_like(half, xp.inf), half)


def relative_weights(inference: Inference, block: Block) -> Array:
    """Each row's weight as a share of the training rows' mean weight, or just 1."""
    if block.weights is None or inference.mean_weight is None:
        return 1.0
    xp, weights = namespace(block.weights), block.weights / inference.mean_weight
    weights = xp.where(xp.isnan(weights), xp.ones_like(weights), weights)
    return xp.where(weights < 0, xp.full_like(weights, xp.nan), xp.abs(weights))


def bounds_of(result: Result, block: Block, interval: Interval) -> Array:
    """Lower and upper bounds, shape (rows, 2), in the units of the fit."""
    values, half = optimum_values(result, block), half_widths(result, block, interval)
    return namespace(values).stack([values - half, values + half], axis=1)
