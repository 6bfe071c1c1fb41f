"""Where a descent starts."""

from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.errors import DataError
from gradfit.fitting.problem import Problem
from gradfit.options import Options


def start_of(problem: Problem, options: Options) -> Floats:
    """`beta`, from the option `initial`."""
    standardization, initial = problem.standardization, options.initial
    size = len(standardization.nonconstant)
    if initial is None:
        return np.zeros(size)
    if isinstance(initial, str) and initial == "random":
        beta = standardization.y_unit * np.random.default_rng(options.seed).standard_normal(size)
    else:
        centred = problem.design.contract(_theta(initial, size, standardization.intercept))
        centred[0] += standardization.origin @ centred
        beta = standardization.beta(centred)
        if not np.abs(beta).max() < 1e150:
            raise DataError("initial is so far out that the cost overflows. Start nearer zero.")
    if options.positive:
        beta[1:] = np.maximum(beta[1:], 0)
    return beta


def _theta(initial: Any, size: int, intercept: bool) -> Floats:
    try:
        given = np.array(initial, dtype=np.float64)
    except (TypeError, ValueError):
        given = np.array(np.nan)
    if given.ndim == 0:
        given = np.full(size - (not intercept), given)
    if not intercept and given.shape == (size - 1,):
        given = np.r_[0.0, given]
    if given.shape == (size,) and np.isfinite(given).all() and (intercept or not given[0]):
        return given
    if intercept:
        raise DataError(
            'initial must be one finite number, "random", or {n} numbers: the intercept, then one '
            "for each term.",
            n=size,
        )
    raise DataError(
        'initial must be one finite number, "random", or {n} numbers: one for each term.',
        n=size - 1,
    )
