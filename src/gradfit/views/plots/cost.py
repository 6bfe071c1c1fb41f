"""The cost by step, for one run or for several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gradfit.backends.arrays import EPSILON
from gradfit.messages import Message
from gradfit.options import STOCHASTIC
from gradfit.results.result import Result
from gradfit.views.descent_words import run_title
from gradfit.views.labels import scientific
from gradfit.views.plots.style import FAINT, MUTED, SERIES, heading, padded, style_log_axis

_DASHES = ("-", "--", ":", "-.")
_MOST_MARKED_STEPS = 40
# Beside runs that fall, one that rises is followed until it is so many times their start.
_PLAIN_RISE, _LOGARITHMIC_RISE = 2.0, 1e4


def curve_style(index: int) -> dict[str, Any]:
    dashes, colour = divmod(index, len(SERIES))
    return {"color": SERIES[colour], "linestyle": _DASHES[dashes % len(_DASHES)], "linewidth": 1.8}


def draw_cost(axes: Axes, *results: Result) -> None:
    """The cost itself, which soon looks flat."""
    _draw_curves(axes, results, 0.0, 0.0)
    highest = _highest_shown(results, _PLAIN_RISE)
    axes.set(ylabel=Message("cost"), ylim=padded(np.array([0, highest]), 0.03))
    remark = run_title(results[0]) if len(results) == 1 else Message("On a plain scale")
    heading(axes, Message("The cost"), remark)


def draw_excess(axes: Axes, *results: Result) -> None:
    """What is left to gain, on a logarithmic scale, where steady convergence is a straight line."""
    _draw_curves(axes, results, *set_up_excess(axes, results))


def set_up_excess(axes: Axes, results: Sequence[Result]) -> tuple[float, float]:
    """Everything of `draw_excess` but the curves and the steps' axis.

    It returns the lowest cost, and the excess below which all is rounding.
    """
    lowest = min(min(each.surface.lowest, each.history.cost.min()) for each in results)
    start = max(each.history.cost[0] for each in results) or 1.0
    floor = EPSILON * max(lowest, EPSILON * start)
    bottom = max(min(each.history.cost.min() for each in results) - lowest, floor)
    top = max(_highest_shown(results, _LOGARITHMIC_RISE) - lowest, floor)
    bottom = min(bottom, top / 20)  # Room for a tick.
    margin = (top / bottom) ** 0.08
    axes.set(yscale="log", ylim=(bottom / margin, top * margin))
    axes.set_ylabel(Message("cost − lowest cost"))
    style_log_axis(axes.yaxis)
    axes.yaxis.set_major_formatter(lambda value, _: scientific(value, 3))
    if bottom <= floor:
        axes.axhline(floor, color=FAINT, linewidth=1, linestyle=":")
        axes.annotate(
            Message("at the lowest cost, to rounding"),
            (0, floor),
            (4, -10),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            color=MUTED,
            fontsize=8,
        )
    heading(axes, Message("The cost that is left to gain"), Message("On a logarithmic scale"))
    return lowest, floor


def _highest_shown(results: Sequence[Result], rise: float) -> float:
    highest = max(each.history.cost.max() for each in results)
    starts = [each.history.cost[0] for each in results if each.outcome != "diverged"]
    return float(min(highest, rise * max(starts)) if starts and len(results) > 1 else highest)


def _draw_curves(axes: Axes, results: Sequence[Result], lowest: float, floor: float) -> None:
    longest = max(each.n_iter for each in results)
    for index, result in enumerate(results):
        axes.plot(
            result.history.step,
            np.maximum(result.history.cost - lowest, floor),
            marker="o",
            markersize=4,
            markevery=None if longest <= _MOST_MARKED_STEPS else [-1],
            zorder=2 + 1 / (2 + result.n_iter),  # A shorter run of one descent would be hidden.
            **curve_style(index),
        )
    set_up_steps(axes, results)


def set_up_steps(axes: Axes, results: Sequence[Result]) -> None:
    """The horizontal axis. It is logarithmic if a short run would be lost beside a long one."""
    longest, shortest = (pick(each.n_iter for each in results) for pick in (max, min))
    in_epochs = {each.method in STOCHASTIC for each in results}
    logarithmic = longest > max(20 * shortest, _MOST_MARKED_STEPS)
    scale_steps(axes, longest, in_epochs, logarithmic=logarithmic)


def scale_steps(axes: Axes, last: int, in_epochs: set[bool], *, logarithmic: bool) -> None:
    """`in_epochs` says, of each curve, whether it counts epochs."""
    unit = Message("epoch") if True in in_epochs else Message("step")
    if len(in_epochs) == 2:
        unit = Message("step or epoch")
    if logarithmic:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        style_log_axis(axes.xaxis)
        axes.set_xticks([0, *10 ** np.arange(len(str(last)))])
        axes.set(xlabel=Message("{unit} (logarithmic)", unit=unit), xlim=(-0.2, 1.25 * last))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.set(xlabel=unit, xlim=np.array([-0.03, 1.03]) * max(last, 1))
