"""The values of a model, and of other vectors of coefficients, on encoded rows."""

from collections.abc import Iterable

import numpy as np

from gradfit.backends.arrays import Array, Floats, asarray_like, stack_rows
from gradfit.backends.blocks import Block
from gradfit.backends.centring import predictions
from gradfit.backends.regressors import regressors, squared_norms
from gradfit.effects.effect_leverage import is_within_limits, on_limits
from gradfit.errors import DataError
from gradfit.inference.coordinates import values_of
from gradfit.inference.null_space import NEGLIGIBLE
from gradfit.messages import Message
from gradfit.results.result import Result


def stopped_short(result: Result) -> bool:
    """Whether the model's own coefficients differ visibly from those of a known optimum."""
    return result.exact is not None and not result.finished


def centred_optimum(result: Result) -> Floats:
    """The optimum's value at the predictor's origin, then its coefficients, where it is known."""
    if result.inference is not None and result.inference.centred is not None:
        return result.inference.centred
    return np.append(result.predictor.level, result.predictor.coef)


def fitted(result: Result, block: Block) -> Array:
    """The model's value in each encoded row. With a log target, it is a logarithm."""
    values = _values(result, block, result.predictor.level, result.predictor.coef)
    return sum(result.absorbed_parts(block.roles).values(), values)


def optimum_values(result: Result, block: Block) -> Array:
    """Intervals are centred on these. They differ from `fitted` if the descent stopped short."""
    centred = centred_optimum(result)
    if not (result.fixed_effects and len(block)):
        return _values(result, block, float(centred[0]), centred[1:])
    # The effects in `fitted` go with the model's own coefficients.
    change = centred - np.r_[result.predictor.level, result.predictor.coef]
    changes = [_values(result, x, change[0], change[1:]) for x in less_effects(result, block)]
    return fitted(result, block) + np.concatenate(changes)


def less_effects(result: Result, block: Block) -> Iterable[Block]:
    """The rows as the coefficients were fitted to them: less any absorbed effects, in pieces."""
    if not (result.fixed_effects and result.design.absorbed and len(block)):
        return [block]
    return result.fixed_effects.within(result.design.absorbed, block, result.predictor.coef)


def require_leverage(result: Result) -> None:
    if result.design.absorbed and result.fixed_effects and not result.fixed_effects.leverage:
        could_hold = is_within_limits(result.design.absorbed.sizes, len(result.terms))
        unsaved = Message(
            "A saved model never does, since that would disclose training rows. Fit it again, and "
            "use the model that fit returns, or read the checks in its report."
        )
        raise DataError(
            "Intervals and diagnoses need each row's leverage, which this model does not hold. "
            "{why} It is not needed for score, or for the plot of residuals.",
            why=unsaved if could_hold else on_limits(),
        )


def _values(result: Result, block: Block, level: float, coef: Floats) -> Array:
    predictor, origin = result.predictor, result.predictor.origin
    size = abs(level) + (predictor.high - predictor.low) @ np.abs(coef)
    # Multiplying X as it is, without centring it first, then loses at most two digits.
    is_near_zero = np.abs(origin) @ np.abs(coef) <= 100 * size
    return predictions(block, origin, level, coef, in_place=bool(is_near_zero))


def squared_values(result: Result, block: Block, vectors: Floats, of_effects: float = 0.0) -> Array:
    """For each row, the sum of the squared values of several centred vectors.

    With absorbed effects, that is of the row less its effects, plus `of_effects` times their
    leverage.
    """
    predictor = result.predictor
    # A column that is mostly zeros is not moved, so that sparse rows stay sparse.
    shift = predictor.origin * (2 * np.abs(predictor.origin) > predictor.high - predictor.low)
    vectors = np.ascontiguousarray(vectors)  # SciPy would otherwise copy them for each product.
    parts = [asarray_like(np.empty(0), block.y)]
    for piece in less_effects(result, block):
        for rows in regressors(piece, shift, dense=True):
            squares = squared_norms(values_of(rows.X, vectors, shift - predictor.origin))
            parts.append(squares + of_effects * rows.roles["leverage"] if of_effects else squares)
    return stack_rows(parts)


def breaks_redundancy(result: Result, block: Block) -> Array:
    """For each encoded row, whether it breaks a relation that held in every training row.

    Moving a column that was constant is such a break. Many fits are then equally good on the
    training rows and differ on this one. A row with NaN in it breaks nothing.
    """
    if (vectors := redundancy_vectors(result)) is None:
        return asarray_like(np.zeros(len(block)), block.y) != 0
    return squared_values(result, block, vectors) > 1


def redundancy_vectors(result: Result) -> Floats | None:
    """Centred vectors whose squared values add up to over 1 if a row breaks a redundancy."""
    null = result.inference.null_space if result.inference else None
    # Without the effects on each column, a relation that holds up to effects cannot be checked.
    if null is None or (result.fixed_effects and not result.fixed_effects.on_terms):
        return None
    predictor, constant = result.predictor, np.flatnonzero(null.constant)
    # A column that absorbed effects explain is constant only to the accuracy of their descent.
    tolerance = 1e-12 * np.where(predictor.origin == 0, 1.0, np.abs(predictor.origin))
    tolerance += NEGLIGIBLE * (predictor.high - predictor.low)
    on_constants = np.zeros((len(tolerance) + 1, len(constant)))
    on_constants[constant, np.arange(len(constant))] = 1 / tolerance[constant - 1]
    return np.hstack([null.directions, on_constants])
