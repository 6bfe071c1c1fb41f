"""Leverage, externally studentized residuals and Cook's distances."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradfit.analysis.residual_sums import Residuals, ResidualSums
from gradfit.backends.arrays import EPSILON, Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.regressors import squared_norms, times
from gradfit.errors import DataError
from gradfit.inference.covariances import FULL_LEVERAGE
from gradfit.results.fitted_values import breaks_redundancy


class Influence(NamedTuple):
    """By row. The last two are NaN where the fit must pass through the row."""

    leverage: Floats
    studentized: Floats
    cooks: Floats


@dataclass(frozen=True)
class Reference:
    """The fit against which each row is measured, in the units of `Residuals`."""

    residuals: Residuals
    hat_root: Floats
    """A row's leverage is its weight times |[1, x − shift]·hat_root|², plus that of any effects."""
    weight: float
    squares: float
    n_parameters: int
    df: int
    includes_rows: bool
    """If not, each row is measured as it would be if it alone were added to the fit."""
    least_squares: bool

    @classmethod
    def of(cls, residuals: Residuals, sums: ResidualSums | None, is_training: bool) -> "Reference":
        """The model's own fit if it holds its Hessian, and otherwise one to the rows of `sums`."""
        result, inference = residuals.result, residuals.result.inference
        if residuals.bread is None or inference is None:
            assert sums
            is_optimum = inference is not None and result.loss == "squared" and is_training
            return cls._of_rows(residuals, sums, is_optimum and sums.n_rows == result.n_rows)
        hat_root = residuals.bread / math.sqrt(result.n_rows)
        hat_root[0] += (residuals.shift - result.predictor.origin) @ hat_root[1:]
        rank, df = inference.n_parameters, result.n_rows - inference.n_parameters
        squares = (inference.sigma / residuals.unit) ** 2 * df
        return cls(residuals, hat_root, result.n_rows, squares, rank, df, is_training, True)

    @classmethod
    def _of_rows(cls, residuals: Residuals, sums: ResidualSums, least_squares: bool) -> "Reference":
        from scipy.linalg.lapack import dtrtri

        size, effects = len(residuals.centred), residuals.result.fixed_effects
        first = int(not residuals.result.design.intercept)
        lower, kept = sums.weighted.factor(np.arange(first, size))
        n_absorbed = effects.leverage.n_parameters if effects and effects.leverage else 0
        if (df := sums.n_rows - (rank := len(kept) + n_absorbed)) <= 0:
            raise DataError(
                "This model needs more rows to diagnose than its {n:# parameter|# parameters}, "
                "and there are {n_rows}. Use score instead.",
                n=size - first + n_absorbed,
                n_rows=sums.n_rows,
            )
        hat_root = np.zeros((size, len(kept)))
        if len(kept):
            hat_root[kept] = dtrtri(lower, lower=True)[0].T
        return cls(residuals, hat_root, sums.weight, sums.squares, rank, df, True, least_squares)

    def is_exact(self) -> bool:
        """Whether the residuals are no more than the rounding in the fitted values."""
        residuals = self.residuals
        size = abs(residuals.fitted_origin) + residuals.fitted_unit
        return math.sqrt(self.squares / self.df) * residuals.unit <= 8 * EPSILON * size

    def _rounding(self, block: Block) -> Floats | float:
        """In a leverage near 1. Columns less their absorbed effects are rounded at their offset."""
        if not self.residuals.result.fixed_effects:
            return 0.0
        weights = 1.0 if block.weights is None else to_host(block.weights)
        error = float(np.abs(self.residuals.shift) @ np.linalg.norm(self.hat_root[1:], axis=1))
        roots: Floats = np.sqrt(weights / self.residuals.weight_unit)
        return 8 * EPSILON * error * roots

    def influence(self, block: Block) -> Influence:
        errors, leverage = np.empty((2, len(block)))
        start = 0
        for X, _, residuals, roots, of_effects in self.residuals.parts(block, dense=True):
            rows, start = slice(start, start + len(residuals)), start + len(residuals)
            errors[rows] = residuals
            leverage[rows] = squared_norms(times(X, self.hat_root)) + of_effects / self.weight
            leverage[rows] *= 1.0 if roots is None else roots**2
        squares, df, rank = self.squares, self.df, self.n_parameters
        with np.errstate(all="ignore"):
            if not self.includes_rows:
                errors, leverage, df = errors / (1 + leverage), 1 / (1 + 1 / leverage), df + 1
                leverage[to_host(breaks_redundancy(self.residuals.result, block))] = 1.0
            passes_through = leverage > FULL_LEVERAGE - self._rounding(block)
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
