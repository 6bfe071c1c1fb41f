"""What the fit leaves over: against the fitted values, and against a normal distribution."""

from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes

from gradfit.backends.arrays import Floats
from gradfit.messages import Message
from gradfit.results.drawn_rows import training_sample_of
from gradfit.results.fitted_values import fitted
from gradfit.results.result import Result
from gradfit.views.labels import shortened
from gradfit.views.plots.fit import draw_points
from gradfit.views.plots.style import MODEL, heading, padded
from gradfit.views.points import FitPoints


def draw_against_fitted(axes: Axes, result: Result) -> None:
    points = FitPoints.of(result)
    values, residuals, name = _residuals(points)
    draw_points(axes, values, residuals)
    axes.axhline(0, color=MODEL, linewidth=1.4)
    axes.set(xlabel=Message("fitted {target}", target=shortened(result.target)), ylabel=name)
    axes.set(xlim=padded(values), ylim=padded(np.r_[residuals, -residuals]))
    hint = Message("A curve or a funnel is a pattern that the model misses")
    heading(axes, Message("Residuals against fitted values"), hint, *points.remarks())


def draw_quantiles(axes: Axes, result: Result) -> None:
    points = FitPoints.of(result)
    _, residuals, name = _residuals(points)
    residuals, ranks, n_rows = _ranked(points, residuals)
    quantile = NormalDist().inv_cdf
    # Blom's plotting positions, which are close to the expected order statistics.
    normal = np.array([quantile((rank + 0.625) / (n_rows + 0.25)) for rank in ranks])
    draw_points(axes, normal, residuals)
    # Through the quartiles, so that outliers stand off the line and do not tilt it.
    lower, upper = np.interp(np.array([0.25, 0.75]) * (n_rows - 1), ranks, residuals)
    line = (lower + upper) / 2 + (upper - lower) / (2 * quantile(0.75)) * normal
    axes.plot(normal, line, color=MODEL, linewidth=1.4)
    axes.set(xlabel=Message("normal quantile"), ylabel=name)
    hint = Message("Normal residuals follow the line")
    heading(axes, Message("Normal quantiles"), hint, *points.remarks())


def _ranked(points: FitPoints, residuals: Floats) -> tuple[Floats, Floats, int]:
    """The residuals in order, their ranks from 0, and the number of rows that those are among.

    The extremes have the first and the last ranks of all the rows, and the sample lies between.
    """
    sample = training_sample_of(points.result)
    if sample.extremes is None or points.weights is not None:  # Weights reorder the extremes.
        uniform = np.sort(residuals[: len(sample.sample.rows)])
        return uniform, np.arange(len(uniform), dtype=np.float64), len(uniform)
    extremes = sample.extremes.y - fitted(points.result, sample.extremes)
    n_low, n_high = np.count_nonzero(extremes < 0), np.count_nonzero(extremes >= 0)
    n_between, first_high = len(residuals) - n_low - n_high, sample.n_rows - n_high
    between = n_low - 0.5 + (np.arange(n_between) + 0.5) * (first_high - n_low) / max(n_between, 1)
    ranks = np.r_[np.arange(n_low), between, np.arange(first_high, sample.n_rows)]
    return np.sort(residuals), ranks, sample.n_rows


def _residuals(points: FitPoints) -> tuple[Floats, Floats, str]:
    """Fitted values, residuals and their name. Weighted residuals are all of one variance."""
    values = np.asarray(fitted(points.result, points.rows))
    if (weights := points.weights) is None:
        return values, points.actual - values, Message("residual")
    return values, (points.actual - values) * np.sqrt(weights), Message("residual × √weight")
