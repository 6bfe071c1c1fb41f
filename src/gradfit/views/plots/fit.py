"""The fit: points with a line and its bands or, for several features, predicted against actual."""

from collections.abc import Callable

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gradfit.backends.arrays import Floats
from gradfit.results.intervals import Interval
from gradfit.results.result import Result
from gradfit.views.equation import equation
from gradfit.views.labels import shortened
from gradfit.views.plots.style import DATA, MODEL, MUTED, heading, legend, padded, room
from gradfit.views.points import FitPoints, plain_target
from gradfit.wording import number, width

Entries = list[tuple[Artist, str]]
_CALENDAR = (-719_162.0, 2_932_896.0)
"""The years 1 to 9999, in days since 1970. Matplotlib cannot label a date outside them."""
_BANDS = (("prediction", 0.1, "95% for a new row"), ("mean", 0.22, "95% for the mean"))


def draw_fit(axes: Axes, result: Result) -> None:
    points, design = FitPoints.of(result), result.design
    shown: Callable[[Floats], Floats] = np.exp if design.log_target else np.asarray
    entries = draw_actual(axes, points, shown, plain_target(result))
    heights = points.heights()
    if points.feature is None:
        dots = draw_points(axes, shown(points.x), shown(heights), points.weights)
        entries.insert(0, (dots, _points_label(points)))
        limits = padded(shown(np.r_[points.x, heights]))
        axes.set(xlim=limits, ylim=limits)
        title, rising = "Predicted against actual", True
    else:
        (line,) = axes.plot(points.x, shown(heights), color=MODEL, linewidth=2.2)
        entries.append((line, "fitted median" if design.log_target else "fit"))
        for kind, alpha, label in _BANDS if result.inference else ():
            reach = points.reach(Interval(0.95, kind))
            with np.errstate(over="ignore"):
                bounds = shown(heights - reach), shown(heights + reach)
            band = axes.fill_between(points.x, *bounds, color=MODEL, alpha=alpha, linewidth=0)
            entries.append((band, label))
        title, rising = "The fit", heights[-1] >= heights[0]
    if np.isfinite(result.r2):
        title += f"  ({'' if design.intercept else 'uncentred '}R² {number(result.r2, 4)})"
    heading(axes, title, _equation(result, room(axes)), *points.remarks())
    legend(axes, entries, loc="upper left" if rising else "upper right")


def draw_actual(
    axes: Axes,
    points: FitPoints,
    shown: Callable[[Floats], Floats] = np.asarray,
    target: str | None = None,
) -> Entries:
    """What the model is to match: the points, or the diagonal. `shown` converts the target."""
    target = shortened(target or points.result.target, 30)
    if points.feature is None:
        limits = padded(shown(points.actual))
        diagonal = axes.axline(
            (limits[0],) * 2, (limits[1],) * 2, color=MUTED, linewidth=1, linestyle="--"
        )
        axes.set(xlabel=f"actual {target}", ylabel=f"predicted {target}", xlim=limits)
        return [(diagonal, "predicted = actual")]
    dots = draw_points(axes, points.positions, shown(points.actual), points.weights)
    axes.set(xlabel=shortened(points.feature), ylabel=target, xlim=padded(points.x))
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
    """A diameter in points, and an opacity, at which a crowd still shows its density."""
    return (5.5, 0.8) if n_points <= 150 else (4.0, 0.55) if n_points <= 800 else (3.0, 0.4)


def _points_label(points: FitPoints) -> str:
    return "rows" if points.weights is None else "rows, sized by weight"


def _equation(result: Result, cells: int) -> str:
    """With as many terms as there is room for."""
    for most_terms in range(6, 0, -1):
        if width(text := equation(result, most_terms, digits=4)) <= cells:
            break
    return text
