"""The look that all pictures share. It is set on each figure, so `rcParams` stay the user's."""

import io
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from gradfit.backends.arrays import Floats
from gradfit.views.labels import amount, shortened
from gradfit.views.plots.fonts import make_literal
from gradfit.wording import printable, width, wrapped

INK, MUTED, FAINT, RULE = "#1f2933", "#5b6773", "#a9b4bf", "#e8ecf0"
DATA, MODEL = "#2a6fb0", "#d9541e"
SERIES = (DATA, MODEL, "#1a9673", "#a855a0", "#d9a000", "#4fb0dd", "#7a5230", MUTED)

LegendEntries = list[tuple[Artist, str]]

_ROUND_STEPS = (1, 2, 5, 10)
_REMARK_POINTS = 9
_CELLS_PER_INCH = 14.5
"""How many characters of a remark or a tick fit in an inch."""


class StyledFigure(Figure):
    """A figure that lays itself out, and shows in a notebook without pyplot."""

    def __init__(self, figsize: tuple[float, float], dpi: int = 110) -> None:
        super().__init__(figsize, dpi, facecolor="white", layout="constrained")
        self.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)

    def panels(self, count: int) -> list[Axes]:
        """So many axes, side by side."""
        return [styled(axes) for axes in self.subplots(1, count, squeeze=False)[0]]

    def finished(self) -> Self:
        """Call it once all text is in place."""
        make_text_literal(self)
        return self

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


def styled(axes: Axes) -> Axes:
    axes.set(facecolor="white", axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.grid(color=RULE, linewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        style_axis(axis)
    axes.xaxis.set_major_locator(_SpacedLocator(axes))
    return axes


def make_text_literal(owner: Artist) -> None:
    for text in owner.findobj(Text):
        if text.get_text():
            make_literal(text)


class _SpacedLocator(MaxNLocator):
    """As many round ticks along the bottom as their labels leave room for."""

    def __init__(self, axes: Axes) -> None:
        super().__init__(steps=_ROUND_STEPS)
        self._axes = axes

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        cells = _CELLS_PER_INCH * self._axes.bbox.width / self._axes.figure.dpi
        for most in range(8, 1, -1):
            self.set_params(nbins=most)
            ticks = super().tick_values(vmin, vmax)
            needed = 3 + max(len(amount(tick)) for tick in ticks)
            if needed * abs(vmax - vmin) <= cells * (ticks[1] - ticks[0]):
                break
        return ticks


def style_axis(axis: Axis, most_ticks: int = 7) -> None:
    axis.set_major_locator(MaxNLocator(most_ticks, steps=_ROUND_STEPS))
    axis.set_major_formatter(FuncFormatter(_tick))
    axis.set_tick_params(color=FAINT, labelcolor=MUTED, labelsize=9)
    axis.label.set(color=INK, fontsize=10.5)


def style_log_axis(axis: Axis) -> None:
    """For an axis whose scale was just set, which undoes `style_axis`."""
    axis.set_major_locator(LogLocator(numticks=7))
    axis.set_major_formatter(FuncFormatter(_tick))
    axis.set_minor_locator(NullLocator())


def _tick(value: float, position: int | None) -> str:
    """Without a position, it is for a window's readout of the pointer."""
    return amount(value, 6) if position is None else amount(value)


def room(axes: Axes) -> int:
    """About how many characters a remark above these axes can have."""
    place, figure = axes.get_subplotspec(), axes.figure
    if place is None:
        inches = axes.bbox.width / figure.dpi
    else:  # The layout is not settled yet. An inch goes to the ticks and the label on the left.
        share = len(place.colspan) / place.get_gridspec().ncols
        inches = share * figure.bbox.width / figure.dpi - 1
    return int(max(inches, 1) * _CELLS_PER_INCH)


def heading(axes: Axes, title: str, *remarks: str) -> None:
    """A title, with the remarks in smaller type under it. Each takes one line, or two."""
    lines = []
    for remark in remarks:
        first, *rest = wrapped(printable(remark), room(axes))
        lines += [first, printable(remark)[len(first) :].strip()] if rest else [first]
    pad = 8 + 1.4 * _REMARK_POINTS * len(lines)
    points = min(12.5, _REMARK_POINTS * room(axes) / max(width(title), 1))
    axes.set_title(title, loc="left", y=1, fontsize=max(points, 8), color=INK, pad=pad)
    for height, line in enumerate(reversed(lines)):
        axes.annotate(
            shortened(line, room(axes)),
            (0, 1),
            (0, 7 + 1.4 * _REMARK_POINTS * height),
            xycoords="axes fraction",
            textcoords="offset points",
            fontsize=_REMARK_POINTS,
            color=MUTED,
        ).set_in_layout(False)


def legend(owner: Axes | Figure, entries: LegendEntries, **placing: Any) -> None:
    """The labels are set afterwards, since Matplotlib would skip one that starts with `_`."""
    handles = [handle for handle, _ in entries]
    look: dict[str, Any] = {"facecolor": "white", "edgecolor": "none", "framealpha": 0.85}
    box = owner.legend(handles, ["-"] * len(entries), fontsize=9, labelcolor=INK, **look, **placing)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def padded(values: Floats, share: float = 0.05) -> tuple[float, float]:
    """Limits that hold these values with a margin, even if they are all the same."""
    low, high = float(np.min(values)), float(np.max(values))
    size = max(abs(low), abs(high))
    margin = share * (high - low if high - low > 1e-12 * size else size or 1.0)
    return low - margin, high + margin
