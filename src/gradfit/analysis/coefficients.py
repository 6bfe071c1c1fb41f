"""The table of coefficients, and their covariance."""

from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.inference.sampling_distribution import as_thetas
from gradfit.results.fitted_values import stopped_short
from gradfit.results.result import Result, checked_level
from gradfit.table import Table


def covariance(result: Result) -> Floats | None:
    """That of `theta`, with NaN in the row and the column of a term without a standard error."""
    if result.inference is None:
        return None
    root = as_thetas(result.design, result.predictor.origin, result.inference.root)
    matrix, unknown = root @ root.T, ~result.inference.identified
    if result.inference.eliminated:
        result.inference.eliminated.add_to(result.design, matrix)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix


def coefficients(result: Result, level: float = 0.95) -> Table:
    """A row for each parameter. The figures are NaN where there is no standard error.

    If the descent stopped short, a column `exact` has the optimum, which those after it describe.
    """
    bounds, unknown = result.conf_int(checked_level(level)), np.full(len(result.theta), np.nan)
    figures = {
        "stderr": result.theta_stderr,
        "t": result.t_values,
        "p": result.p_values,
        "lower": None if bounds is None else bounds[:, 0],
        "upper": None if bounds is None else bounds[:, 1],
    }
    columns: dict[str, Any] = {"term": ["(intercept)", *result.terms], "coef": result.theta}
    columns |= {"exact": result.exact} if stopped_short(result) else {}
    columns |= {name: unknown if each is None else each for name, each in figures.items()}
    return Table({name: each[not result.design.intercept :] for name, each in columns.items()})
