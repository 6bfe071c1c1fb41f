"""A model's value on encoded rows, and the interval that goes with each."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Array, asarray_like, is_sparse, namespace, stack_rows
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks
from gradfit.errors import DataError
from gradfit.results.result import Result, checked_level


@dataclass(frozen=True)
class Interval:
    level: float = 0.95
    kind: str = "prediction"

    def check(self, result: Result) -> None:
        checked_level(self.level)
        if self.kind not in ("prediction", "mean"):
            raise DataError(f"kind must be prediction or mean, not {self.kind!r}.")
        if result.inference is None:
            reasons = [note for note in result.notes if "standard errors" in note]
            raise DataError(" ".join(["This model gives no intervals.", *reasons]))


def fitted(result: Result, block: Block) -> Array:
    """The line's value in each encoded row. With a log target, it is a logarithm."""
    predictor, X = result.predictor, block.X
    coef, origin = predictor.coef, predictor.origin
    size = abs(predictor.level) + (predictor.high - predictor.low) @ np.abs(coef)
    mild = np.abs(origin) @ np.abs(coef) <= 100 * size
    there = asarray_like(coef, block.y)
    if not len(block):
        return asarray_like(np.empty(0), block.y)
    if is_sparse(X) or (mild and X.dtype == namespace(X).float64):
        values = X @ there
        values += predictor.level - float(origin @ coef)
        return values
    return stack_rows([slab.X @ there + predictor.level for slab in centred_blocks(block, origin)])


def half_widths(result: Result, block: Block, interval: Interval) -> Array:
    """How far the interval reaches either side of `fitted`. A new row has average weight."""
    inference, xp = result.inference, namespace(block.y)
    assert inference is not None
    root = asarray_like(inference.root, block.y)
    variances = [asarray_like(np.empty(0), block.y)]
    for slab in centred_blocks(block, result.predictor.origin, root.shape[1]):
        spread = slab.X @ root[1:, :]
        spread += root[0, :]
        variances.append(xp.vecdot(spread, spread))
    noise = inference.sigma**2 if interval.kind == "prediction" else 0.0
    return inference.critical(interval.level) * xp.sqrt(stack_rows(variances) + noise)


def bounds_of(result: Result, block: Block, interval: Interval) -> Array:
    """Lower and upper bounds, shape (rows, 2), in the units of the fit.

    They are infinite for a row that breaks a redundancy of the training columns.
    """
    values, half = fitted(result, block), half_widths(result, block, interval)
    return namespace(values).stack([values - half, values + half], axis=1)
