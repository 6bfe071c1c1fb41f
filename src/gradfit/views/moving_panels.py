"""The panels on which a descent plays: each a still picture, and marks that move over it.

The animation and the report's slider show the same panels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.views.descent_frames import DescentFrames
from gradfit.views.plots import cost, fit, surface
from gradfit.views.plots.style import MUTED, heading, padded
from gradfit.views.points import FitPoints

_WHOLE_TRAIL = 500


@dataclass(frozen=True)
class Motion:
    """Marks in the data coordinates of a panel.

    A `line` or `dots` has a row of `y` for each frame. A `trail` has one `y`, and grows.
    """

    style: Literal["line", "dots", "trail"]
    x: Floats
    y: Floats
    ends: NDArray[np.intp] | None = None
    """How many points of a trail each frame shows."""

    def at(self, frame: int) -> tuple[Floats, Floats]:
        if self.ends is None:
            return self.x, self.y[frame]
        return self.x[: self.ends[frame]], self.y[: self.ends[frame]]


Panel = Callable[[Axes, DescentFrames], Motion]


def fit_panel(axes: Axes, frames: DescentFrames) -> Motion:
    points = FitPoints.of(frames.result)
    heights = points.heights_of(frames.lines())
    fit.draw_actual(axes, points)
    title = "The line" if points.feature else "The predictions"
    heading(axes, title, *points.remarks() or ["Every row is drawn"])
    # The start is kept in view, unless it is so far off that the points would be a smear.
    (low, high), start = padded(points.actual, 2), heights[0]
    axes.set_ylim(
        padded(np.r_[points.actual, heights[-1], start[(low <= start) & (start <= high)]])
    )
    return Motion("line" if points.feature else "dots", points.x, heights)


def path_panel(axes: Axes, frames: DescentFrames) -> Motion:
    view = surface.SurfaceView(frames.result, frames.surface)
    surface.draw_contours(axes, view)
    heading(axes, "The path", *view.remarks() or ["Downhill, to the optimum"])
    if not frames.surface.axes:
        return Motion("trail", np.empty(0), np.empty(0), frames.entries * 0)
    return _trail(axes, *view.track(), frames.entries)


def cost_panel(axes: Axes, frames: DescentFrames) -> Motion:
    step, costs = frames.history.step, frames.history.cost
    motion = _trail(axes, step.astype(np.float64), costs, frames.entries)
    cost.scale_steps(axes, int(step[-1]), frames.unit, logarithmic=step[-1] > 300)
    axes.set(ylabel="cost", ylim=padded(np.r_[0, costs]))
    heading(axes, "The cost", "Over the whole descent")
    return motion


def _trail(axes: Axes, x: Floats, y: Floats, entries: NDArray[np.intp]) -> Motion:
    """The whole way is drawn faintly. Its first steps, which are the long ones, are all kept."""
    later = np.geomspace(1, len(x), _WHOLE_TRAIL).astype(np.intp) - 1
    kept = np.unique(np.r_[np.arange(min(len(x), _WHOLE_TRAIL)), later, entries])
    axes.plot(x[kept], y[kept], color=MUTED, linewidth=0.8, alpha=0.7)
    return Motion("trail", x[kept], y[kept], np.searchsorted(kept, entries) + 1)
