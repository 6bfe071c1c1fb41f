"""The fit: points with a line and its bands or, for several features, predicted against actual."""

from collections.abc import Callable

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gradfit.backends.arrays import Floats
from gradfit.messages import Message
from gradfit.results.drawn_rows import training_sample_of
from gradfit.results.intervals import Interval
from gradfit.results.result import Result
from gradfit.views.equation import equation
from gradfit.views.labels import grouped, loss_headline, quantile_of, r2_name, r2_text, with_unit
from gradfit.views.plots.style import (
    DATA,
    MODEL,
    MUTED,
    LegendEntries,
    heading,
    legend,
    padded,
    room,
)
from gradfit.views.points import FitPoints, plain_target
from gradfit.wording import width

Conversion = Callable[[Floats], Floats]
_CALENDAR = (-719_162.0, 2_932_896.0)
"""The years 1 to 9999, in days since 1970. Matplotlib cannot label a date outside them."""


def draw_fit(axes: Axes, result: Result) -> None:
    points, design = FitPoints.of(result), result.design
    shown: Conversion = _exp if design.log_target else np.asarray
    entries = draw_actual(axes, points, shown, plain_target(result))
    heights = points.heights()
    if points.feature is None:
        dots = draw_points(axes, shown(points.x), shown(heights), points.weights)
        entries.insert(0, (dots, _points_label(points)))
        limits = padded(shown(np.r_[points.x, heights]))
        axes.set(xlim=limits, ylim=limits)
        title, rising = Message("Predicted against actual"), True
    else:
        (line,) = axes.plot(points.x, shown(heights), color=MODEL, linewidth=2.2)
        entries.append((line, _line_label(result)))
        entries += _draw_bands(axes, points, shown) if result.inference else []
        title, rising = Message("The fit"), heights[-1] >= heights[0]
    sample, remarks = training_sample_of(result), points.remarks()
    if np.isfinite(sample.r2) and not loss_headline(result):
        name = r2_name(result)
        name = Message("{r2} of the logarithm", r2=name) if design.log_target else name
        title = Message("{title}  ({name} {r2})", title=title, name=name, r2=r2_text(sample.r2))
    if not (sample.own or loss_headline(result)):
        remarks.append(Message("R² is that of the {n:# row|# rows} given to draw", n=sample.n_rows))
    if points.feature and result.inference and not result.finished:
        remarks.append(Message("The descent is unfinished. The bands are the optimum's"))
    heading(axes, title, _equation(result, room(axes)), *remarks)
    legend(axes, entries, loc="upper left" if rising else "upper right")


def _line_label(result: Result) -> Message:
    if (quantile := quantile_of(result)) is not None:
        return Message("fitted {quantile:g} quantile", quantile=quantile)
    return Message("fitted median") if result.design.log_target else Message("fit")


def _exp(values: Floats) -> Floats:
    """A wide band, or a run that diverged, must not overflow the axis."""
    return np.exp(np.where(np.isfinite(values), np.minimum(values, 600), np.nan))


def _draw_bands(axes: Axes, points: FitPoints, shown: Conversion) -> LegendEntries:
    bands = [("mean", 0.22, Message("95% for the line"))]  # Each kind, its opacity and its label.
    if points.result.has_prediction_intervals:
        new_row = Message("95% for a new row")
        if points.weights is not None:
            new_row = Message("95% for a new row of average weight")
        bands = [("prediction", 0.1, new_row), ("mean", 0.22, Message("95% for the mean"))]
    entries = LegendEntries()
    for kind, alpha, label in bands:
        lower, upper = shown(points.bounds(Interval(0.95, kind)))
        if np.isfinite(upper).any():
            band = axes.fill_between(points.x, lower, upper, color=MODEL, alpha=alpha, linewidth=0)
            entries.append((band, label))
    return entries


def draw_actual(
    axes: Axes, points: FitPoints, shown: Conversion = np.asarray, target: str | None = None
) -> LegendEntries:
    """What the model is to match: the points, or the diagonal. `shown` converts the target."""
    target = with_unit(points.result, target or points.result.target, 30)
    if points.feature is None:
        limits = padded(shown(points.actual))
        diagonal = axes.axline(
            (limits[0],) * 2, (limits[1],) * 2, color=MUTED, linewidth=1, linestyle="--"
        )
        axes.set(xlabel=Message("actual {target}", target=target), xlim=limits)
        axes.set_ylabel(Message("predicted {target}", target=target))
        return [(diagonal, Message("predicted = actual"))]
    dots = draw_points(axes, points.positions, shown(points.actual), points.weights)
    axes.set(xlabel=with_unit(points.result, points.feature), ylabel=target, xlim=padded(points.x))
    if points.dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
        axes.set_xlim(*np.clip(axes.get_xlim(), *_CALENDAR))
    return [(dots, _points_label(points))]


def draw_points(axes: Axes, x: Floats, y: Floats, weights: Floats | None = None) -> Artist:
    size, alpha = point_style(len(x))
    areas = size**2 * (1 if weights is None else np.clip(weights, 0.15, 5))
    return axes.scatter(x, y, areas, color=DATA, alpha=alpha, linewidths=0, zorder=1.5)


def point_style(n_points: int) -> tuple[float, float]:
    """A diameter in points, and an opacity, at which overlapping points show their density."""
    return (5.5, 0.8) if n_points <= 150 else (4.0, 0.55) if n_points <= 800 else (3.0, 0.4)


def _points_label(points: FitPoints) -> str:
    return Message("rows") if points.weights is None else Message("rows, sized by weight")


def _equation(result: Result, cells: int) -> str:
    """With as many terms as there is room for."""
    for most_terms in range(6, 0, -1):
        if width(text := equation(result, most_terms, 4, grouped)) <= cells:
            break
    return text
