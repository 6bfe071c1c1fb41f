"""Still pictures of a result, as Matplotlib figures that are not registered with pyplot."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views.plots import cost, fit, importance, leverage, penalty_choice, residuals, surface
from gradfit.views.plots.fonts import in_english_without_a_font
from gradfit.views.plots.style import LegendEntries, StyledFigure, legend, make_text_literal, styled

PANELS: dict[str, tuple[Callable[[Axes, Result], None], ...]] = {
    "fit": (fit.draw_fit,),
    "cost": (cost.draw_cost, cost.draw_excess),
    "path": (surface.draw_path,),
    "surface": (surface.draw_surface,),
    "residuals": (residuals.draw_against_fitted, residuals.draw_quantiles),
    "influence": (leverage.draw_influence,),
    "drivers": (importance.draw_drivers,),
    "penalty": (penalty_choice.draw_error, penalty_choice.draw_coefficients),
}
"""What each kind of plot has, from left to right."""

WITH_ROWS = ("fit", "residuals", "influence")
"""The kinds that draw points, among which the extremes must be."""

_SINGLE, _DOUBLE = (7.6, 5.4), (10.8, 4.6)
_LEGEND_COLUMNS, _LEGEND_ROW_INCHES = 3, 0.22


@in_english_without_a_font()
def plot(result: Result, kind: str, ax: Any = None) -> Figure:
    if not isinstance(kind, str) or kind not in PANELS:
        raise DataError(
            "There is no plot {kind:q}. The kinds are {kinds}.", kind=str(kind), kinds=[*PANELS]
        )
    panels = PANELS[kind]
    with _drawing(ax, len(panels), _SINGLE if len(panels) == 1 else _DOUBLE) as (figure, places):
        for axes, draw in zip(places, panels, strict=False):
            draw(axes, result)
    return figure


@in_english_without_a_font()
def compare(runs: Sequence[tuple[Message, Result]], ax: Any = None) -> Figure:
    """The cost curves of labelled runs."""
    entries = LegendEntries()
    for index, (label, result) in enumerate(runs):
        if result.outcome == "diverged":
            label = Message("{run}: diverged", run=label)
        entries.append((Line2D([], [], **cost.curve_style(index)), label.reworded()))
    width, height = _DOUBLE
    height += _LEGEND_ROW_INCHES * (1 + len(runs) // _LEGEND_COLUMNS)
    with _drawing(ax, 2, (width, height)) as (figure, places):
        for axes, draw in zip(places, (cost.draw_cost, cost.draw_excess), strict=False):
            draw(axes, *(result for _, result in runs))
        if ax is None:
            legend(figure, entries, loc="outside lower center", ncols=_LEGEND_COLUMNS)
        else:
            legend(places[0], entries, loc="best")
    return figure


def save(figure: Figure, stream: BinaryIO, format: str) -> None:
    """Write `png`, `svg` or `pdf`. A PNG has enough pixels for a slide."""
    figure.savefig(stream, format=format, dpi=180)


@contextmanager
def _drawing(
    ax: Any, n_panels: int, size: tuple[float, float]
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A new figure, or the user's axes. Fewer axes than panels get the first panels."""
    if ax is None:
        figure = StyledFigure(size)
        yield figure, figure.panels(n_panels)
        figure.finished()
        return
    given = np.ravel(ax).tolist()
    if not 0 < len(given) <= n_panels or not all(isinstance(each, Axes) for each in given):
        raise DataError(
            "ax takes Matplotlib axes, as from pyplot.subplots, and this plot has "
            "{n:# panel|# panels}.",
            n=n_panels,
        )
    yield cast(Figure, given[0].figure.figure), [styled(_flat(axes)) for axes in given]
    for axes in given:  # The rest of the user's figure may hold mathematics.
        make_text_literal(axes)


def _flat(axes: Axes) -> Axes:
    """Every panel starts from 2-D axes. The surface puts 3-D ones of its own inside them."""
    if axes.name == "rectilinear":
        return axes
    axes.set_axis_off()
    return axes.inset_axes((0, 0, 1, 1))
