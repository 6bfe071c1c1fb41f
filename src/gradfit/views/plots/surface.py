"""The cost over two parameters with the path on it: as contours, and as a surface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.artist import Artist, setp
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.contour import QuadContourSet
from matplotlib.ticker import FuncFormatter

from gradfit.backends.arrays import Floats
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Result
from gradfit.views.descent_frames import described
from gradfit.views.labels import amount, shortened
from gradfit.views.plots.style import DATA, INK, MODEL, MUTED, RULE, heading, legend, style_axis

_DEPTH = LinearSegmentedColormap.from_list("depth", ["#7fb0dc", "#cfe2f3", "#fbfdff"])
_MOST_MARKED_STEPS = 150
_3D_PLACE = (0.04, 0.13, 0.88, 0.76)
"""Where 3-D axes go in the figure. The layout engine cannot measure their labels."""
_STAR: dict[str, Any] = {
    "marker": "*", "markersize": 15, "color": INK, "markeredgecolor": "white", "linestyle": "",
    "zorder": 5, "clip_on": False,
}  # fmt: skip


@dataclass(frozen=True)
class SurfaceView:
    """The part of a surface that a picture shows, and what to call it."""

    result: Result
    surface: CostSurface

    def names(self) -> list[str]:
        replayed = self.surface is not self.result.surface
        scaled = replayed or self.result.scaling != "none" or self.result.design.powers
        suffix = " (scaled)" if scaled else ""
        terms = self.result.terms
        return [
            (shortened(terms[axis - 1], 24) if axis else "intercept") + suffix
            for axis in self.surface.axes
        ]

    def remarks(self) -> list[str]:
        result, remarks = self.result, []
        n_shown, n_parameters = len(self.surface.axes), len(result.terms) + result.design.intercept
        if 0 < n_shown < n_parameters:
            remarks.append(f"Slice at the optimum: {n_shown} of {n_parameters:,} parameters")
        if result.loss == "huber":
            remarks.append("A quadratic approximation of Huber's cost")
        return remarks

    @cached_property
    def limits(self) -> Floats:
        """A row for each axis. They hold the path, and the surface up to the path's highest point."""
        surface = self.surface
        rise = max(float(surface.cost(surface.path).max()) - surface.lowest, 0.0)
        rim = np.sqrt(2 * rise / np.maximum(surface.hessian.diagonal(), np.finfo(float).tiny))
        reach = np.maximum(np.abs(surface.path - surface.optimum).max(axis=0), rim)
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

    def track(self) -> tuple[Floats, Floats]:
        """The path as a flat picture has it: two parameters, or one and the cost."""
        path = self.surface.path
        return path[:, 0], path[:, 1] if path.shape[1] == 2 else self.surface.cost(path)


def draw_contours(axes: Axes, view: SurfaceView) -> list[tuple[Artist, str]]:
    """The surface and its optimum, without the path. Over one parameter, the surface is a curve."""
    surface, names = view.surface, view.names()
    if not names:
        axes.set_axis_off()
        words = "No parameter of this model can move."
        axes.text(0.5, 0.5, words, ha="center", color=MUTED, transform=axes.transAxes)
        return []
    axes.set(xlabel=names[0], xlim=view.limits[0])
    if len(names) == 1:
        axes.plot(*view.grid(201), color=DATA, linewidth=1.5)
        axes.set_ylabel("cost")
        return [(axes.plot(surface.optimum, surface.lowest, **_STAR)[0], "optimum")]
    x, y, cost = view.grid(161)
    # Even steps in the root of the cost give evenly spaced rings.
    depth = np.sqrt(np.maximum(cost - surface.lowest, 0))
    levels = np.linspace(0, depth.max() or 1.0, 13)
    axes.contourf(x, y, depth, levels, cmap=_DEPTH)
    axes.contour(x, y, depth, levels[1:], colors=DATA, linewidths=0.5, alpha=0.5)
    axes.set(ylabel=names[1], ylim=view.limits[1])
    axes.grid(False)
    return [(axes.plot(*surface.optimum, **_STAR)[0], "optimum")]


def draw_path(axes: Axes, result: Result) -> None:
    view = SurfaceView(result, result.surface)
    entries = draw_contours(axes, view)
    heading(axes, "The path down the cost", described(result), *view.remarks())
    if entries:
        legend(axes, [*_draw_track(axes, *view.track()), *entries], loc="upper right")
    for bands in axes.collections[:1]:
        assert isinstance(bands, QuadContourSet)
        bar = axes.figure.colorbar(bands, ax=axes, label="cost", aspect=30, pad=0.02)
        style_axis(bar.ax.yaxis)
        bar.set_ticks(list(bands.levels)[::2])
        bar.formatter = FuncFormatter(lambda depth, _: amount(result.surface.lowest + depth**2, 3))
        bar.ax.spines[:].set_visible(False)


def draw_surface(flat: Axes, result: Result) -> None:
    draw_3d(flat, SurfaceView(result, result.surface), described(result))


def draw_3d(flat: Axes, view: SurfaceView, *remarks: str) -> None:
    """The surface in three dimensions, which take the place of `flat` under its heading."""
    surface = view.surface
    heading(flat, "The bowl of the cost", *remarks, *view.remarks())
    if len(surface.axes) < 2:
        if entries := draw_contours(flat, view):
            legend(flat, [*_draw_track(flat, *view.track()), *entries], loc="upper center")
        return
    flat.set_axis_off()
    # The surface is seen through, so the path goes on top whatever its distance.
    axes: Any = flat.figure.add_axes(_3D_PLACE, projection="3d", computed_zorder=False)
    axes.plot_surface(
        *view.grid(25), cmap=_DEPTH, alpha=0.75, edgecolor=(DATA, 0.35), linewidth=0.3
    )
    entries = _draw_track(axes, *surface.path.T, surface.cost(surface.path))
    entries.append((axes.plot(*surface.optimum, surface.lowest, **_STAR)[0], "optimum"))
    names = [*view.names(), "cost"]
    # Centred on their ticks, the numbers would collide with each other and with the box.
    placing = ((axes.xaxis, "right", 10), (axes.yaxis, "left", 20), (axes.zaxis, "left", 26))
    for (axis, side, pad), name in zip(placing, names, strict=True):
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


def _draw_track(axes: Axes, *coordinates: Floats) -> list[tuple[Artist, str]]:
    (path,) = axes.plot(
        *coordinates, color=MODEL, linewidth=1.6, marker="o", markersize=3.5, zorder=3,
        markevery=slice(_MOST_MARKED_STEPS),
    )  # fmt: skip
    (start,) = axes.plot(
        *(each[:1] for each in coordinates), color=MODEL, linestyle="", marker="o", markersize=8,
        markerfacecolor="white", markeredgewidth=1.8, zorder=4, clip_on=False,
    )  # fmt: skip
    return [(start, "start"), (path, "path")]
