"""The choice of a penalty: the held-out error and the coefficients at each weight tried."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.results.penalty_path import PenaltyPath
from gradfit.results.result import Result
from gradfit.views.labels import amount, held_out_loss, shortened
from gradfit.views.plots.style import (
    DATA,
    FAINT,
    INK,
    SERIES,
    LegendEntries,
    heading,
    legend,
    style_log_axis,
)

_MOST_CURVES = 200


def draw_error(axes: Axes, result: Result) -> None:
    path, chosen = _prepared(axes, result)
    axes.plot(path.weights, path.criterion, color=DATA, linewidth=1.8, marker="o", markersize=3)
    axes.set_ylabel(Message("held-out RMSE") if path.loss is None else held_out_loss(result))
    heading(axes, Message("The held-out error"), Message("The weight with the least is chosen"))
    legend(axes, [chosen], loc="best")


def draw_coefficients(axes: Axes, result: Result) -> None:
    """The largest at the chosen weight are named, and the others are grey."""
    path, _ = _prepared(axes, result)
    sizes, best = np.abs(path.coefficients), path.criterion.argmin()
    order = np.lexsort((-sizes.max(axis=0), -sizes[best]))[:_MOST_CURVES]
    named, entries = SERIES[:-1], LegendEntries()
    for term, colour in zip(order, named, strict=False):
        (curve,) = axes.plot(path.weights, path.coefficients[:, term], color=colour, zorder=3)
        entries.append((curve, shortened(result.terms[term], 20)))
    if len(others := order[len(named) :]):
        curves = axes.plot(path.weights, path.coefficients[:, others], color=FAINT, linewidth=0.7)
        entries.append((curves[0], Message("{n} more", n=len(others))))
    axes.set_ylabel(Message("coefficient"))
    remark = Message("Of the standardised columns")
    if len(order) < len(result.terms):
        remark = Message(
            "Of the standardised columns: the largest {k} of {n}", k=len(order), n=len(result.terms)
        )
    heading(axes, Message("The coefficients"), remark)
    legend(axes, entries, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def _prepared(axes: Axes, result: Result) -> tuple[PenaltyPath, tuple[Artist, str]]:
    """The path, and a legend's entry for the line that marks the chosen weight."""
    if (path := result.penalty_path) is None:
        raise DataError(
            "The penalty plot shows the weights that cross-validation tried, and this fit tried "
            'none. Fit with l1="auto" or l2="auto" (--l1 auto on the command line).'
        )
    axes.set(
        xscale="log", xlabel=Message("{penalty} (stronger to the right)", penalty=path.penalty)
    )
    style_log_axis(axes.xaxis)
    weight = result.l1 if path.penalty == "l1" else result.l2
    line = axes.axvline(weight, color=INK, linewidth=1, linestyle="--")
    return path, (line, f"{path.penalty} = {amount(weight, 3)}")
