"""The cost over two parameters with the path on it: as contours, and as a surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.contour import QuadContourSet
from matplotlib.ticker import FuncFormatter

from gradfit.backends.arrays import Floats
from gradfit.cached import cached_property
from gradfit.messages import Message
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Result
from gradfit.views.descent_words import run_title
from gradfit.views.labels import amount, shortened
from gradfit.views.plots.style import (
    DATA,
    INK,
    MODEL,
    MUTED,
    RULE,
    LegendEntries,
    heading,
    legend,
    room,
    style_axis,
)
from gradfit.views.run_table import settings_label

_DEPTH = LinearSegmentedColormap.from_list("depth", ["#7fb0dc", "#cfe2f3", "#fbfdff"])
_MOST_MARKED_STEPS = 150
_LEAST_ROOM_FOR_A_COLORBAR = 60
_MOST_RISE = 30
"""A diverging path is followed until it is so many times as far above the optimum as its start."""
_3D_PLACE = (0.0, 0.19, 0.88, 0.85)
"""Where 3-D axes go within their panel. The layout engine cannot measure their labels."""
_STAR: dict[str, Any] = {
    "marker": "*", "markersize": 15, "color": INK, "markeredgecolor": "white", "linestyle": "",
    "zorder": 5, "clip_on": False,
}  # fmt: skip


@dataclass(frozen=True)
class SurfaceView:
    """The part of the cost surface that a picture shows, and its labels."""

    result: Result
    surface: CostSurface
    paths: Sequence[Floats]
    """The paths that must be in view."""

    @classmethod
    def of(cls, result: Result, surface: CostSurface | None = None) -> "SurfaceView":
        """`surface` is that of a replay, if not the result's own."""
        surface = surface or result.surface
        n_shown = len(surface.path)
        if result.outcome == "diverged":
            excess = surface.cost(surface.path) - surface.lowest
            too_high = np.flatnonzero(excess > _MOST_RISE * excess[0])
            n_shown = max(too_high[0], 2) if len(too_high) else n_shown
        return cls(result, surface, [surface.path[:n_shown]])

    @property
    def scaled(self) -> bool:
        result, is_replay = self.result, self.surface is not self.result.surface
        return is_replay or result.scaling != "none" or bool(result.design.powers)

    def names(self, cells: int) -> list[str]:
        return [
            shortened(self.result.terms[axis - 1], cells) if axis else Message("intercept")
            for axis in self.surface.axes
        ]

    def remarks(self) -> list[Message]:
        result, remarks = self.result, []
        n_shown, n_parameters = len(self.surface.axes), len(result.terms) + result.design.intercept
        if 0 < n_shown < n_parameters:
            remarks.append(
                Message("Slice at the optimum: {k} of {n} parameters", k=n_shown, n=n_parameters)
            )
        if result.loss != "squared":
            remarks.append(Message("A quadratic approximation of the cost"))
        return remarks

    @cached_property
    def limits(self) -> Floats:
        """A row for each axis. They hold the paths, and the surface up to their highest point."""
        surface, points = self.surface, np.vstack(self.paths)
        rise = max(float(surface.cost(points).max()) - surface.lowest, 0.0)
        at_rise = np.sqrt(2 * rise / np.maximum(surface.hessian.diagonal(), np.finfo(float).tiny))
        reach = np.maximum(np.abs(points - surface.optimum).max(axis=0), at_rise)
        size = np.abs(surface.optimum)
        reach = 1.12 * np.where(reach > 1e-9 * size, reach, np.maximum(size, 1))
        low = surface.optimum - reach
        if self.result.positive:  # Past the constraint, the cost may be lower than the optimum's.
            low = np.where(np.array(surface.axes) > 0, np.maximum(low, 0), low)
        return np.column_stack([low, surface.optimum + reach])

    def grid(self, size: int) -> tuple[Floats, ...]:
        """Each parameter over the limits, and then the cost."""
        parameters = np.meshgrid(*(np.linspace(low, high, size) for low, high in self.limits))
        return *parameters, self.surface.cost(np.stack(parameters, axis=-1))


def flat_path(surface: CostSurface) -> tuple[Floats, Floats]:
    """The path as a 2-D picture has it: two parameters, or one and the cost."""
    path = surface.path
    return path[:, 0], path[:, 1] if path.shape[1] == 2 else surface.cost(path)


def draw_contours(axes: Axes, view: SurfaceView) -> LegendEntries:
    """The surface and its optimum, without the path. Over one parameter, it is a curve."""
    surface, names = view.surface, view.names(24)
    if view.scaled:
        names = [Message("{parameter} (scaled)", parameter=name) for name in names]
    if not names:
        axes.set_axis_off()
        words = Message("No parameter of this model can move.")
        axes.text(0.5, 0.5, words, ha="center", color=MUTED, transform=axes.transAxes)
        return []
    axes.set(xlabel=names[0], xlim=view.limits[0])
    if len(names) == 1:
        x, cost = view.grid(201)
        axes.plot(x, cost, color=DATA, linewidth=1.5)
        axes.set(ylabel=Message("cost"), ylim=axes.get_ylim())
        return [(axes.plot(surface.optimum, surface.lowest, **_STAR)[0], Message("optimum"))]
    x, y, cost = view.grid(161)
    # Even steps in the root of the cost give evenly spaced rings.
    depth = np.sqrt(np.maximum(cost - surface.lowest, 0))
    levels = np.linspace(0, depth.max() or 1.0, 13)
    axes.contourf(x, y, depth, levels, cmap=_DEPTH)
    axes.contour(x, y, depth, levels[1:], colors=DATA, linewidths=0.5, alpha=0.5)
    axes.set(ylabel=names[1], ylim=view.limits[1])
    axes.grid(False)
    return [(axes.plot(*surface.optimum, **_STAR)[0], Message("optimum"))]


def draw_path(axes: Axes, result: Result) -> None:
    view, surface, n_earlier = SurfaceView.of(result), result.surface, len(axes.collections)
    entries = draw_contours(axes, view)
    settings = {"scaling": result.scaling, "batch_size": (result.settings or {}).get("batch_size")}
    label = settings_label({name: value for name, value in settings.items() if value})
    heading(axes, Message("The path on the cost"), run_title(result), label, *view.remarks())
    if entries:
        entries = _draw_steps(axes, surface, *flat_path(surface)) + entries
        legend(axes, entries, loc="upper right")
    if room(axes) < _LEAST_ROOM_FOR_A_COLORBAR:
        return
    for bands in axes.collections[n_earlier : n_earlier + 1]:
        assert isinstance(bands, QuadContourSet)
        bar = axes.figure.colorbar(bands, ax=axes, label=Message("cost"), aspect=30, pad=0.02)
        style_axis(bar.ax.yaxis)
        bar.set_ticks(list(bands.levels)[::2])
        bar.formatter = FuncFormatter(lambda depth, _: amount(surface.lowest + depth**2, 3))
        bar.ax.spines[:].set_visible(False)


def draw_surface(flat: Axes, result: Result) -> None:
    draw_3d(flat, SurfaceView.of(result), run_title(result))


def draw_3d(flat: Axes, view: SurfaceView, *remarks: str) -> None:
    """The surface in three dimensions, which take the place of `flat` under its heading."""
    surface, (path,) = view.surface, view.paths
    # The slanted axes have no room to say it.
    scaled = [Message("The parameters are scaled")] * (view.scaled and len(surface.axes) == 2)
    heading(flat, Message("The cost surface"), *remarks, *view.remarks(), *scaled)
    if len(surface.axes) < 2:
        if entries := draw_contours(flat, view):
            entries = _draw_steps(flat, surface, *flat_path(surface)) + entries
            legend(flat, entries, loc="upper center")
        return
    flat.set_axis_off()
    # The surface is translucent, so the path goes on top whatever its distance.
    axes: Any = flat.inset_axes(_3D_PLACE, projection="3d", computed_zorder=False, zorder=1)
    axes.set_in_layout(False)
    axes.plot_surface(
        *view.grid(25), cmap=_DEPTH, alpha=0.75, edgecolor=(DATA, 0.35), linewidth=0.3
    )
    entries = _draw_steps(axes, surface, *path.T, surface.cost(path))
    entries.append((axes.plot(*surface.optimum, surface.lowest, **_STAR)[0], Message("optimum")))
    # Centred on their ticks, the numbers would collide with each other and with the box.
    placing = ((axes.xaxis, "right", 10), (axes.yaxis, "left", 20), (axes.zaxis, "left", 26))
    for (axis, side, pad), name in zip(placing, [*view.names(18), Message("cost")], strict=True):
        style_axis(axis, most_ticks=4)
        axis.set_tick_params(labelsize=8, pad=-2)
        setp(axis.get_ticklabels(), ha=side)
        axis.set_label_text(name, fontsize=9.5)
        axis.labelpad = pad
        axis.set_pane_color((RULE, 0.3))
        axis.line.set_color(MUTED)
    axes.set(facecolor="none")
    axes.view_init(elev=32, azim=-58)
    legend(flat, entries, loc="upper left", borderaxespad=0)


def _draw_steps(axes: Axes, surface: CostSurface, *coordinates: Floats) -> LegendEntries:
    """A dot for each step or epoch. Between epochs, a thin line shows each update."""
    marked = surface.path_index[:_MOST_MARKED_STEPS]
    thickness = 1.4 if surface.path_steps is None else 0.8
    dots: dict[str, Any] = {"color": MODEL, "marker": "o"}
    (path,) = axes.plot(
        *coordinates,
        **dots,
        linewidth=thickness,
        markersize=3.5,
        markevery=marked[marked < len(coordinates[0])].tolist(),
    )
    (start,) = axes.plot(*(each[:1] for each in coordinates), **dots, linestyle="", markersize=8)
    path.set(zorder=3)
    start.set(markerfacecolor="white", markeredgewidth=1.8, zorder=4, clip_on=False)
    return [(start, Message("start")), (path, Message("path"))]
