"""Still pictures of a result, as Matplotlib figures that pyplot never hears of."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import BinaryIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gradfit.errors import DataError
from gradfit.results.result import Result
from gradfit.views.plots import cost, fit, penalty, residuals, surface
from gradfit.views.plots.style import MUTED, StyledFigure, legend
from gradfit.wording import quoted

PANELS: dict[str, tuple[Callable[[Axes, Result], None], ...]] = {
    "fit": (fit.draw_fit,),
    "cost": (cost.draw_cost, cost.draw_excess),
    "path": (surface.draw_path,),
    "surface": (surface.draw_surface,),
    "residuals": (residuals.draw_against_fitted, residuals.draw_quantiles),
    "penalty": (penalty.draw_error, penalty.draw_coefficients),
}
"""What each kind of plot has, from left to right."""

_SINGLE, _DOUBLE = (7.6, 5.4), (10.8, 4.6)
_LEGEND_COLUMNS = 3


def plot(result: Result, kind: str) -> Figure:
    if not isinstance(kind, str) or kind not in PANELS:
        raise DataError(f"There is no plot {quoted(str(kind))}. The kinds are {', '.join(PANELS)}.")
    panels = PANELS[kind]
    figure = StyledFigure(_SINGLE if len(panels) == 1 else _DOUBLE)
    for axes, draw in zip(figure.panels(len(panels)), panels, strict=True):
        draw(axes, result)
    return figure.finished()


def compare(runs: Sequence[tuple[str, Result | None]]) -> Figure:
    """The cost curves of labelled runs. One that diverged is None, and is only in the legend."""
    width, height = _DOUBLE
    figure = StyledFigure((width, height + 0.22 * (1 + len(runs) // _LEGEND_COLUMNS)))
    if results := [result for _, result in runs if result is not None]:
        left, right = figure.panels(2)
        cost.draw_cost(left, *results)
        cost.draw_excess(right, *results)
    else:
        words = "Every run diverged. Try smaller learning rates."
        figure.text(0.5, 0.55, words, ha="center", color=MUTED, fontsize=12)
    styles, crossed = map(cost.curve_style, count()), Line2D([], [], c=MUTED, ls="", marker="x")
    entries = [
        (Line2D([], [], **next(styles)), label) if result else (crossed, f"{label}: diverged")
        for label, result in runs
    ]
    legend(figure, entries, loc="outside lower center", ncols=_LEGEND_COLUMNS)
    return figure.finished()


def save(figure: Figure, stream: BinaryIO, format: str) -> None:
    """Write `png`, `svg` or `pdf`. A PNG has enough pixels for a slide."""
    figure.savefig(stream, format=format, dpi=180)
