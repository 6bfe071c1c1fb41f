"""The cost by step, for one run or for several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gradfit.backends.arrays import EPSILON
from gradfit.results.result import Result
from gradfit.views.descent_frames import described, step_unit
from gradfit.views.plots.style import FAINT, MUTED, SERIES, heading, padded, style_log_axis

_DASHES = ("-", "--", ":", "-.")
_MOST_MARKED_STEPS = 40


def curve_style(index: int) -> dict[str, Any]:
    lap, place = divmod(index, len(SERIES))
    return {"color": SERIES[place], "linestyle": _DASHES[lap % len(_DASHES)], "linewidth": 1.8}


def draw_cost(axes: Axes, *results: Result) -> None:
    """The cost itself, which soon looks flat."""
    _draw_curves(axes, results, 0.0, 0.0)
    highest = max(each.history.cost.max() for each in results)
    axes.set(ylabel="cost", ylim=padded(np.array([0, highest]), 0.03))
    heading(axes, "The cost", described(results[0]) if len(results) == 1 else "On a plain scale")


def draw_excess(axes: Axes, *results: Result) -> None:
    """What is left to gain, on a logarithmic scale, where steady convergence is a straight line."""
    lowest = min(min(each.surface.lowest, each.history.cost.min()) for each in results)
    highest = max(each.history.cost.max() for each in results) or 1.0
    floor = EPSILON * max(lowest, EPSILON * highest)
    axes.set(yscale="log", ymargin=0.08)
    style_log_axis(axes.yaxis)
    if any(each.history.cost.min() - lowest <= floor for each in results):
        axes.axhline(floor, color=FAINT, linewidth=1, linestyle=":")
        axes.annotate(
            "at the lowest cost, to rounding", (0, floor), (4, -10), color=MUTED, fontsize=8,
            xycoords=("axes fraction", "data"), textcoords="offset points",
        )  # fmt: skip
    _draw_curves(axes, results, lowest, floor)
    bottom, top = axes.get_ylim()
    axes.set(ylabel="cost − lowest cost", ylim=(min(bottom, top / 20), top))  # Room for a tick.
    heading(axes, "The cost that is left to gain", "On a logarithmic scale")


def _draw_curves(axes: Axes, results: Sequence[Result], lowest: float, floor: float) -> None:
    longest, shortest = (pick(each.n_iter for each in results) for pick in (max, min))
    for index, result in enumerate(results):
        history = result.history
        axes.plot(
            history.step, np.maximum(history.cost - lowest, floor), marker="o", markersize=4,
            markevery=None if longest <= _MOST_MARKED_STEPS else [-1],
            zorder=2 + 1 / (2 + result.n_iter),  # A shorter run of one descent would be hidden.
            **curve_style(index),
        )  # fmt: skip
    unit = " or ".join(sorted({step_unit(each) for each in results}, reverse=True))
    scale_steps(axes, longest, unit, logarithmic=longest > max(20 * shortest, _MOST_MARKED_STEPS))


def scale_steps(axes: Axes, last: int, unit: str, *, logarithmic: bool) -> None:
    if logarithmic:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        style_log_axis(axes.xaxis)
        axes.set_xticks([0, *10 ** np.arange(len(str(last)))])
        axes.set(xlabel=f"{unit} (logarithmic)", xlim=(-0.2, 1.25 * last))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.set(xlabel=unit, xlim=np.array([-0.03, 1.03]) * max(last, 1))
