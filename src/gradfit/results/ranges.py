"""The training range of a number, in the user's units."""

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.results.result import Result


def training_range(result: Result, name: str) -> Floats | None:
    """The lowest, the mean and the highest value of a column or a numeric feature, if known."""
    design, predictor = result.design, result.predictor
    if name in design.ranges:
        return np.array(design.ranges[name])
    if name not in design.starts or name in design.codings:
        return None
    encoded = [x[design.starts[name]] for x in (predictor.low, predictor.mean, predictor.high)]
    return in_own_units(result, name, np.array(encoded))


def in_own_units(result: Result, name: str, encoded: Floats) -> Floats:
    """A numeric feature's values, given those of the first of its encoded columns."""
    if (powers := result.design.powers) is None:
        return encoded
    at = result.design.numeric.index(name)
    return np.asarray(encoded * powers.unit[at] + powers.centre[at])
