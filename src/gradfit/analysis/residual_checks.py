"""Three tests of a model's residuals, from sums that one pass gathers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gradfit.backends.arrays import Array, Floats, on_host, take_columns, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.regressors import densified, gram, regressors, scale_rows
from gradfit.inference.coordinates import Coordinates, pivoted_cholesky
from gradfit.messages import Message
from gradfit.results.fitted_values import centred_optimum
from gradfit.results.result import Result
from gradfit.table import Table

FAILING_P = 0.01
"""With three checks, 0.05 would raise a false alarm on one good model in seven."""
# A column with less than this share of its squares left over is a combination of the others.
_REDUNDANT = 1e-10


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
        lower, order = pivoted_cholesky(matrix, _REDUNDANT)
        kept = order[: lower.shape[1]]
        return lower[: len(kept)] * sizes[kept, None], used[kept]

    def left_over(self, first: int) -> tuple[Floats, int]:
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


@dataclass(frozen=True)
class Residuals:
    """Works out a model's residuals, a few rows at a time, on the host."""

    columns: Array | None
    """The terms in use, if a penalty has set others to zero."""
    centred: Floats
    """The optimum, centred at `shift`."""
    shift: Floats
    whitener: Floats | None
    """If the columns are too ill-conditioned to multiply as they are, what replaces them."""
    unit: float
    weight_unit: float
    fitted_origin: float
    fitted_unit: float

    @classmethod
    def of(cls, result: Result, bread: Floats | None) -> "Residuals":
        predictor, centred = result.predictor, centred_optimum(result)
        origin, reach, columns = predictor.origin, predictor.high - predictor.low, None
        if result.inference is None and not predictor.coef.all():
            columns = np.flatnonzero(predictor.coef)
            origin, reach, centred = origin[columns], reach[columns], centred[np.r_[0, columns + 1]]
        empty = np.empty((len(centred), 0))
        found = Coordinates.of(origin, reach / 2, empty if bread is None else bread)
        whitener = None
        if not found.mild:
            whitener = np.hstack([np.eye(len(centred), 1), found.about_shift(found.bread)])
        span = float(reach @ np.abs(centred[1:])) or 1.0
        return cls(
            columns,
            found.about_shift(centred),
            found.shift,
            whitener,
            result.residual_sd if result.residual_sd > 0 else span,
            (result.inference.mean_weight if result.inference else None) or 1.0,
            float(centred[0]),
            span,
        )

    def parts(self, block: Block, *, dense: bool) -> Iterator[tuple[Array, Floats, Floats, Array]]:
        """[1, x − shift], the fitted values, the scaled residuals and the weights' roots."""
        if self.columns is not None:
            block = replace(block, X=take_columns(block.X, self.columns))
        for rows in regressors(block, self.shift, dense=dense):
            X = on_host(rows.X)
            fitted = X @ self.centred
            residuals, roots = (to_host(rows.y) - fitted) / self.unit, None
            if rows.weights is not None:
                roots = np.sqrt(to_host(rows.weights) / self.weight_unit)
                residuals *= roots
            yield X, fitted, residuals, roots

    def sums(self, block: Block) -> ResidualSums:
        parts = (self._sums(*each) for each in self.parts(block, dense=self.whitener is not None))
        return sum(parts, next(parts))

    def _sums(self, X: Array, fitted: Floats, residuals: Floats, roots: Array) -> ResidualSums:
        X = X if self.whitener is None else X @ self.whitener
        fitted = (fitted - self.fitted_origin) / self.fitted_unit
        unweighted = Products.of(X, residuals[:, None] ** 2)
        squared = fitted * fitted if roots is None else fitted * fitted * roots
        targets = np.array([residuals, squared, squared * fitted]).T
        if roots is None:
            weighted = Products(unweighted.of_regressors, X.T @ targets, targets.T @ targets)
        else:
            weighted = Products.of(scale_rows(X, roots), targets)
        weight, steps = len(fitted) if roots is None else roots @ roots, np.diff(residuals)
        return ResidualSums(
            len(fitted), weight, weighted, unweighted, float(steps @ steps), *residuals[[0, -1]]
        )


def checks_of(result: Result, sums: ResidualSums, *, in_order: bool, exact: bool) -> Table:
    """A figure is NaN where the rows cannot give it, as when the fit is `exact`."""
    with np.errstate(all="ignore"):
        found = {
            "breusch_pagan": (*_breusch_pagan(sums), _on_unequal_spread(result)),
            "durbin_watson": (
                *_durbin_watson(sums, result.loss != "squared"),
                _on_autocorrelation(result),
            ),
            "reset": (*_reset(sums, result.design.intercept), _on_curvature(result)),
        }
    if not in_order:
        del found["durbin_watson"]
    figures = np.array([each[:2] for each in found.values()]) * (math.nan if exact else 1.0)
    advice = [
        each[2] if p < FAILING_P else ""
        for each, p in zip(found.values(), figures[:, 1], strict=True)
    ]
    return Table(
        {"check": list(found), "statistic": figures[:, 0], "p": figures[:, 1], "advice": advice}
    )


def _breusch_pagan(sums: ResidualSums) -> tuple[float, float]:
    """Koenker's form: n times the R² of the squared residuals on the terms and a constant."""
    from scipy.special import chdtrc

    left_over, rank = sums.unweighted.left_over(0)
    total = sums.unweighted.of_targets[0, 0] - sums.squares**2 / sums.n_rows
    if not 1 < rank < sums.n_rows or total <= _REDUNDANT * sums.unweighted.of_targets[0, 0]:
        return math.nan, math.nan
    statistic = sums.n_rows * max(1 - left_over[0, 0] / total, 0.0)
    return statistic, chdtrc(rank - 1, statistic)


def _durbin_watson(sums: ResidualSums, off_centre: bool) -> tuple[float, float]:
    """The p-value is against positive correlation, by the normal approximation N(2, 4 / n).

    Residuals that are `off_centre`, as a quantile's are, are measured from their mean.
    """
    from scipy.special import ndtr

    squares = sums.squares - off_centre * sums.weighted.between[0, 0] ** 2 / sums.weight
    if sums.n_rows < 2 or squares <= 0:
        return math.nan, math.nan
    statistic = sums.differences / squares
    return statistic, ndtr((statistic - 2) * math.sqrt(sums.n_rows) / 2)


def _reset(sums: ResidualSums, intercept: bool) -> tuple[float, float]:
    """Ramsey's F for adding the square and the cube of the fitted value."""
    from scipy.special import fdtrc

    left_over, rank = sums.weighted.left_over(int(not intercept))
    before, n_added = left_over[0, 0], 0
    for power in (1, 2):
        if left_over[power, power] > _REDUNDANT * sums.weighted.of_targets[power, power]:
            left_over -= np.outer(left_over[power], left_over[power]) / left_over[power, power]
            n_added += 1
    if not n_added or (df := sums.n_rows - rank - n_added) < 1:
        return math.nan, math.nan
    statistic = (before - left_over[0, 0]) / n_added / (max(left_over[0, 0], 0.0) / np.float64(df))
    return statistic, fdtrc(n_added, df, statistic)


def _covariance(result: Result) -> str | None:
    return result.inference.covariance if result.inference else None


def _on_unequal_spread(result: Result) -> Message:
    if _covariance(result) == "classical":
        return Message(
            "The errors are larger for some rows than for others, so the standard errors and "
            "intervals may mislead. Set covariance to robust, or even out the errors with weights "
            "or a log target."
        )
    return Message(
        "The errors are larger for some rows than for others, so one figure for the usual error "
        "does not suit every row. Even them out with weights or a log target."
    )


def _on_autocorrelation(result: Result) -> Message:
    if _covariance(result) in ("hac", "cluster", None):
        return Message(
            "Neighbouring rows have similar errors. Add a feature for what orders the rows, such "
            "as time or place."
        )
    return Message(
        "Neighbouring rows have similar errors, so the standard errors may be too small. If the "
        "rows are in time order, set covariance to hac. If they come in groups, set cluster."
    )


def _on_curvature(result: Result) -> Message:
    if result.design.log_target:
        return Message(
            "The errors follow a curve that the model misses. Try the logarithm of a feature, a "
            "higher degree, an interaction, or the target without its logarithm."
        )
    return Message(
        "The errors follow a curve that the model misses. Try the logarithm of the target or of a "
        "feature, a higher degree, or an interaction."
    )
