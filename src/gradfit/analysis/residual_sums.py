"""A model's residuals, and the sums of them that one pass gathers for its checks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import Array, Floats, on_host, take_columns, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.regressors import densified, gram, regressors, scale_rows
from gradfit.inference.coordinates import Coordinates, pivoted_cholesky
from gradfit.results.fitted_values import centred_optimum, less_effects
from gradfit.results.result import Result

# A column with less than this share of its squares left over is a combination of the others.
REDUNDANT = 1e-10


@dataclass(frozen=True)
class Products:
    """The sums for regressing a few columns Z on the columns U."""

    of_regressors: Array
    between: Floats
    of_targets: Floats

    @classmethod
    def of(cls, regressors: Array, targets: Floats) -> "Products":
        return cls(gram(regressors), regressors.T @ targets, targets.T @ targets)

    def __add__(self, other: "Products") -> "Products":
        return Products(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def factor(self, used: Array) -> tuple[Floats, Array]:
        """L, and the independent ones of the `used` columns, whose Gram matrix is L·Lᵀ."""
        matrix = np.asfortranarray(densified(self.of_regressors)[np.ix_(used, used)])
        sizes = np.sqrt(matrix.diagonal())
        sizes[sizes == 0] = 1.0
        matrix /= sizes
        matrix /= sizes[:, None]
        lower, order = pivoted_cholesky(matrix, REDUNDANT)
        kept = order[: lower.shape[1]]
        return lower[: len(kept)] * sizes[kept, None], used[kept]

    def residual_products(self, first: int) -> tuple[Floats, int]:
        """The products of Z's residuals on U's columns from `first` on, and their rank."""
        from scipy.linalg import solve_triangular

        lower, kept = self.factor(np.arange(first, len(self.between)))
        explained = solve_triangular(lower, self.between[kept], lower=True, check_finite=False)
        return self.of_targets - explained.T @ explained, len(kept)


@dataclass(frozen=True)
class ResidualSums:
    """Of a run of rows. `a + b` is that of a's rows followed by b's.

    Residuals are in a unit of their own, and are multiplied by the root of their weight.
    """

    n_rows: int
    weight: float
    weighted: Products
    """Z is the residual, and the square and the cube of the fitted value."""
    unweighted: Products
    """Z is the squared residual."""
    differences: float
    """The squared differences of consecutive residuals."""
    first: float
    last: float

    @property
    def squares(self) -> float:
        return float(self.weighted.of_targets[0, 0])

    def __add__(self, later: "ResidualSums") -> "ResidualSums":
        return ResidualSums(
            self.n_rows + later.n_rows,
            self.weight + later.weight,
            self.weighted + later.weighted,
            self.unweighted + later.unweighted,
            self.differences + later.differences + (later.first - self.last) ** 2,
            self.first,
            later.last,
        )


class ResidualRows(NamedTuple):
    X: Array
    """[1, x − shift], less any absorbed effects."""
    fitted: Floats
    residuals: Floats
    """In the unit of `Residuals`, and times `roots`."""
    roots: Floats | None
    """Of the weights."""
    of_effects: Floats | float
    """The role `leverage`, or 0 without absorbed effects."""


@dataclass(frozen=True)
class Residuals:
    """Works out a model's residuals, a few rows at a time, on the host."""

    result: Result
    bread: Floats | None
    """The root of the inverse of the training rows' mean Hessian, if the model holds it."""
    columns: Array | None
    """The terms in use, if a penalty has set others to zero."""
    centred: Floats
    """The optimum, centred at `shift`."""
    shift: Floats
    whitener: Floats | None
    """It multiplies the columns first, if they are too ill-conditioned for their products."""
    unit: float
    weight_unit: float
    fitted_origin: float
    fitted_unit: float
    """Residuals, weights and fitted values are brought near 1, so that no product overflows."""

    @classmethod
    def of(cls, result: Result) -> "Residuals":
        predictor, centred, bread = result.predictor, centred_optimum(result), _bread_of(result)
        origin, reach, columns = predictor.origin, predictor.high - predictor.low, None
        if result.inference is None and not predictor.coef.all():
            columns = np.flatnonzero(predictor.coef)
            origin, reach, centred = origin[columns], reach[columns], centred[np.r_[0, columns + 1]]
        empty = np.empty((len(centred), 0))
        found = Coordinates.of(origin, reach / 2, empty if bread is None else bread)
        whitener = None
        if not found.well_conditioned:
            whitener = np.hstack([np.eye(len(centred), 1), found.about_shift(found.bread)])
        span = float(reach @ np.abs(centred[1:])) or 1.0
        return cls(
            result,
            bread,
            columns,
            found.about_shift(centred),
            found.shift,
            whitener,
            result.residual_sd if result.residual_sd > 0 else span,
            (result.inference.mean_weight if result.inference else None) or 1.0,
            float(centred[0]),
            span,
        )

    def parts(self, block: Block, *, dense: bool) -> Iterator[ResidualRows]:
        for piece in less_effects(self.result, block):
            if self.columns is not None:
                piece = replace(piece, X=take_columns(piece.X, self.columns))
            for rows in regressors(piece, self.shift, dense=dense):
                X = on_host(rows.X)
                fitted = X @ self.centred
                residuals, roots = (to_host(rows.y) - fitted) / self.unit, None
                if rows.weights is not None:
                    roots = np.sqrt(to_host(rows.weights) / self.weight_unit)
                    residuals *= roots
                yield ResidualRows(X, fitted, residuals, roots, rows.roles.get("leverage", 0.0))

    def sums(self, block: Block) -> ResidualSums:
        parts = map(self._sums, self.parts(block, dense=self.whitener is not None))
        return sum(parts, next(parts))

    def _sums(self, rows: ResidualRows) -> ResidualSums:
        X, fitted, residuals, roots, _ = rows
        X = X if self.whitener is None else X @ self.whitener
        fitted = (fitted - self.fitted_origin) / self.fitted_unit
        unweighted = Products.of(X, residuals[:, None] ** 2)
        squared = fitted * fitted if roots is None else fitted * fitted * roots
        targets = np.array([residuals, squared, squared * fitted]).T
        if roots is None:
            weighted = Products(unweighted.of_regressors, X.T @ targets, targets.T @ targets)
        else:
            weighted = Products.of(scale_rows(X, roots), targets)
        weight, steps = len(fitted) if roots is None else float(roots @ roots), np.diff(residuals)
        return ResidualSums(
            len(fitted), weight, weighted, unweighted, float(steps @ steps), *residuals[[0, -1]]
        )


def _bread_of(result: Result) -> Floats | None:
    inference = result.inference
    if inference is None or result.loss != "squared" or not inference.sigma:
        return None
    if inference.centred is None and result.design.weights is not None:
        return None  # A file of format 1 does not say what the weights were scaled by.
    if inference.eliminated:
        return None
    root = inference.root if inference.covariance == "classical" else inference.classical_root
    return None if root is None else root * (math.sqrt(result.n_rows) / inference.sigma)
