"""Which rows sway the fit: each one's studentized residual against its leverage."""

import numpy as np
from matplotlib.axes import Axes

from gradfit.analysis.diagnostics import influence
from gradfit.messages import Message
from gradfit.results.drawn_rows import training_sample_of
from gradfit.results.result import Result
from gradfit.views.plots.fit import point_style
from gradfit.views.plots.style import DATA, FAINT, INK, MODEL, heading, padded
from gradfit.views.points import FitPoints

_LABEL_SIDES = ((0, 1, "center", "bottom"), (1, 0, "left", "center"), (0, -1, "center", "top"))
_LARGEST_AREA = 260


def draw_influence(axes: Axes, result: Result) -> None:
    points = FitPoints.of(result)
    leverage, studentized, cooks = influence(result, points.rows, training_sample_of(result).own)
    drawn = np.flatnonzero(np.isfinite(studentized) & np.isfinite(cooks))
    drawn = drawn[np.argsort(-cooks[drawn], kind="stable")]
    x, y, cooks = leverage[drawn], studentized[drawn], cooks[drawn]
    size, alpha = point_style(len(drawn))
    areas = 0.6 * size**2 + _LARGEST_AREA * cooks / (cooks.max(initial=0) or 1)
    colours = [MODEL if rank < len(_LABEL_SIDES) else DATA for rank in range(len(drawn))]
    axes.scatter(x, y, areas, colours, alpha=alpha, linewidths=0)
    for height in (-2, 2):
        axes.axhline(height, color=FAINT, linewidth=1, linestyle="--")
    if (numbers := points.row_numbers) is not None:
        # The highest is named above its dot and the lowest below, so that neighbours stay apart.
        named = np.argsort(-y[: len(_LABEL_SIDES)])
        for at, (right, up, ha, va) in zip(named, _LABEL_SIDES, strict=False):
            reach = 3 + np.sqrt(areas[at]) / 2
            axes.annotate(
                Message("row {n}", n=numbers[drawn[at]]),
                (x[at], y[at]),
                (right * reach, up * reach),
                textcoords="offset points",
                ha=ha,
                va=va,
                fontsize=9,
                color=INK,
            )
    axes.set(xlabel=Message("leverage"), xlim=padded(np.r_[0, x], 0.14))
    axes.set(ylabel=Message("studentized residual"), ylim=padded(np.r_[-2.5, 2.5, y], 0.14))
    remarks = [Message("A larger dot sways the fit more (Cook's distance)"), *points.remarks()]
    if n_left := len(points.rows) - len(drawn):
        remarks.append(Message("Not drawn: {n:# row|# rows} fitted exactly", n=n_left))
    heading(axes, Message("Influence"), *remarks)
