"""The values of a model, and of other vectors of coefficients, on encoded rows."""

import numpy as np

from gradfit.backends.arrays import Array, Floats, asarray_like, stack_rows
from gradfit.backends.blocks import Block
from gradfit.backends.centring import predictions
from gradfit.backends.regressors import regressors, squared_norms
from gradfit.inference.coordinates import values_of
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
    return _values(result, block, float(centred[0]), centred[1:])


def _values(result: Result, block: Block, level: float, coef: Floats) -> Array:
    predictor, origin = result.predictor, result.predictor.origin
    size = abs(level) + (predictor.high - predictor.low) @ np.abs(coef)
    # Multiplying X as it is, without centring it first, then loses at most two digits.
    is_near_zero = np.abs(origin) @ np.abs(coef) <= 100 * size
    return predictions(block, origin, level, coef, in_place=bool(is_near_zero))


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
    """Centred vectors whose squared values add up to over 1 if a row breaks a redundancy."""
    null = result.inference.null_space if result.inference else None
    if null is None or result.fixed_effects:  # Relations that hold up to effects cannot be checked.
        return None
    origin, constant = result.predictor.origin, np.flatnonzero(null.constant)
    on_constants = np.zeros((len(origin) + 1, len(constant)))
    size = np.where(origin == 0, 1.0, np.abs(origin))[constant - 1]
    on_constants[constant, np.arange(len(constant))] = 1e12 / size
    return np.hstack([null.directions, on_constants])
