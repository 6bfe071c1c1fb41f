"""Leverage, externally studentized residuals and Cook's distances."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradfit.analysis.residual_checks import Residuals, ResidualSums
from gradfit.backends.arrays import EPSILON, Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.regressors import squared_norms, times
from gradfit.errors import DataError
from gradfit.inference.covariances import FULL_LEVERAGE
from gradfit.results.fitted_values import breaks_redundancy
from gradfit.results.result import Result


class Influence(NamedTuple):
    """By row. The last two are NaN where the fit must pass through the row."""

    leverage: Floats
    studentized: Floats
    cooks: Floats


def bread_of(result: Result) -> Floats | None:
    """The root of the inverse of the training rows' mean Hessian, if the model holds it."""
    inference = result.inference
    if inference is None or result.loss != "squared" or not inference.sigma:
        return None
    if inference.centred is None and result.design.weights is not None:
        return None  # A file of format 1 does not say what the weights were scaled by.
    if inference.eliminated:
        return None
    root = inference.root if inference.covariance == "classical" else inference.classical_root
    return None if root is None else root * (math.sqrt(result.n_rows) / inference.sigma)


@dataclass(frozen=True)
class Reference:
    """The fit against which each row is measured, in the units of `Residuals`."""

    residuals: Residuals
    hat_root: Floats
    """A row's leverage is its weight times |[1, x − shift]·hat_root|²."""
    squares: float
    df: int
    includes_rows: bool
    """If not, each row is measured as it would be if it alone were added to the fit."""
    least_squares: bool

    @classmethod
    def of_training(
        cls, result: Result, residuals: Residuals, bread: Floats, includes_rows: bool
    ) -> "Reference":
        assert result.inference is not None
        hat_root = bread / math.sqrt(result.n_rows)
        hat_root[0] += (residuals.shift - result.predictor.origin) @ hat_root[1:]
        df = result.n_rows - result.inference.rank
        squares = (result.inference.sigma / residuals.unit) ** 2 * df
        return cls(residuals, hat_root, squares, df, includes_rows, True)

    @classmethod
    def of_rows(
        cls, result: Result, residuals: Residuals, sums: ResidualSums, least_squares: bool
    ) -> "Reference":
        """For a model that does not hold the products of its training rows."""
        from scipy.linalg.lapack import dtrtri

        size = len(residuals.centred)
        lower, kept = sums.weighted.factor(np.arange(int(not result.design.intercept), size))
        if sums.n_rows <= len(kept):
            raise DataError(
                "This model needs more rows to diagnose than its {n_terms:# term|# terms}, and "
                "there are {n_rows}. Use score instead.",
                n_terms=size - 1,
                n_rows=sums.n_rows,
            )
        hat_root = np.zeros((size, len(kept)))
        if len(kept):
            hat_root[kept] = dtrtri(lower, lower=True)[0].T
        return cls(residuals, hat_root, sums.squares, sums.n_rows - len(kept), True, least_squares)

    def is_exact(self) -> bool:
        """Whether the residuals are no more than the rounding in the fitted values."""
        residuals = self.residuals
        size = abs(residuals.fitted_origin) + residuals.fitted_unit
        return math.sqrt(self.squares / self.df) * residuals.unit <= 8 * EPSILON * size

    def influence(self, result: Result, block: Block) -> Influence:
        errors, leverage = np.empty((2, len(block)))
        start = 0
        for X, _, residuals, roots in self.residuals.parts(block, dense=True):
            rows, start = slice(start, start + len(residuals)), start + len(residuals)
            errors[rows] = residuals
            leverage[rows] = squared_norms(times(X, self.hat_root)) * (
                1.0 if roots is None else roots**2
            )
        squares, df, rank = self.squares, self.df, self.hat_root.shape[1]
        with np.errstate(all="ignore"):
            if not self.includes_rows:
                errors, leverage, df = errors / (1 + leverage), leverage / (1 + leverage), df + 1
                leverage[to_host(breaks_redundancy(result, block.X))] = 1.0
            passes_through = leverage > FULL_LEVERAGE
            leverage[passes_through] = 1.0
            errors[passes_through | self.is_exact()] = np.nan
            # In least squares, leaving a row out lowers the residual sum of squares by this much.
            shares = errors * errors / (1 - leverage)
            total = squares if self.includes_rows else squares + shares
            without = np.maximum(total - (shares if self.least_squares else errors * errors), 0.0)
            variances = without / (df - 1) if df > 1 else np.nan
            studentized = np.copysign(np.sqrt(shares / variances), errors)
            return Influence(
                leverage, studentized, shares / total * df / rank * leverage / (1 - leverage)
            )
