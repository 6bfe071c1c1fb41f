"""Three tests of a model's residuals, and the advice for each that fails."""

import math

import numpy as np

from gradfit.analysis.residual_sums import REDUNDANT, ResidualSums
from gradfit.inference.tails import f_tail
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.table import Table

_FAILING_P = 0.01
"""With three checks, 0.05 would raise a false alarm on one good model in seven."""


def checks_of(result: Result, sums: ResidualSums, *, in_order: bool, exact: bool) -> Table:
    """A figure is NaN where the rows cannot give it, as when the fit is `exact`."""
    with np.errstate(all="ignore"):
        found = {"breusch_pagan": (*_breusch_pagan(sums), _on_unequal_spread(result))}
        if in_order:
            figures = _durbin_watson(sums, result.loss != "squared")
            found["durbin_watson"] = (*figures, _on_autocorrelation(result))
        if not result.fixed_effects:  # They would have to be fitted again, to each power.
            found["reset"] = (*_reset(sums, result.design.intercept), _on_curvature(result))
    statistic, p = np.array([each[:2] for each in found.values()]).T * (math.nan if exact else 1.0)
    advice = [text if x < _FAILING_P and not exact else "" for _, x, text in found.values()]
    return Table({"check": list(found), "statistic": statistic, "p": p, "advice": advice})


def _breusch_pagan(sums: ResidualSums) -> tuple[float, float]:
    """Koenker's form: n times the R² of the squared residuals on the terms and a constant."""
    from scipy.special import chdtrc

    products, rank = sums.unweighted.residual_products(0)
    total = sums.unweighted.of_targets[0, 0] - sums.squares**2 / sums.n_rows
    if not 1 < rank < sums.n_rows or total <= REDUNDANT * sums.unweighted.of_targets[0, 0]:
        return math.nan, math.nan
    statistic = sums.n_rows * max(1 - products[0, 0] / total, 0.0)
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
    products, rank = sums.weighted.residual_products(int(not intercept))
    before, n_added = products[0, 0], 0
    for power in (1, 2):
        if products[power, power] > REDUNDANT * sums.weighted.of_targets[power, power]:
            products -= np.outer(products[power], products[power]) / products[power, power]
            n_added += 1
    if not n_added or (df := sums.n_rows - rank - n_added) < 1:
        return math.nan, math.nan
    statistic = (before - products[0, 0]) / n_added / (max(products[0, 0], 0.0) / np.float64(df))
    return statistic, f_tail(statistic, n_added, df)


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
