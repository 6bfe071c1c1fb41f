"""What matters most: a bar for each feature."""

import numpy as np
from matplotlib.axes import Axes

from gradfit.analysis.drivers import drivers, part_names
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views.labels import rounded, shortened, with_unit
from gradfit.views.plots.style import DATA, INK, heading

_MOST_BARS, _FEWEST_SLOTS = 15, 4


def draw_drivers(axes: Axes, result: Result) -> None:
    table, n_features = drivers(result, _MOST_BARS), len(part_names(result.design)) - 1
    sizes, places = table["importance"], np.arange(len(table))
    bars = axes.barh(places, np.nan_to_num(sizes), height=0.6, color=DATA)
    figures = [rounded(size, 3) if np.isfinite(size) else "?" for size in sizes]
    axes.bar_label(bars, figures, padding=4, fontsize=9, color=INK)
    axes.set_yticks(places, [shortened(name, 28) for name in table["feature"]], color=INK, size=10)
    axes.tick_params(axis="y", length=0)
    axes.yaxis.grid(False)
    target = with_unit(result, result.target, 30)
    axes.set(
        xlabel=Message("standard deviation of its part of {target}", target=target),
        xlim=(0, 1.15 * (np.nan_to_num(sizes).max(initial=0) or 1)),
        ylim=(max(len(table), _FEWEST_SLOTS) - 0.4, -0.6),
    )
    remarks = [Message("Associations in the training rows, and not causes")]
    if len(table) < n_features:
        remarks.append(Message("The first {k} of {n} features", k=len(table), n=n_features))
    heading(axes, Message("What matters most"), *remarks)
