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
from gradfit.views.playback import Playback
from gradfit.views.plots import cost, fit, surface
from gradfit.views.plots.style import MUTED, heading, padded
from gradfit.views.scene import Scene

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


Panel = Callable[[Axes, Playback], Motion]


def fit_panel(axes: Axes, playback: Playback) -> Motion:
    scene = Scene.of(playback.result)
    heights = scene.heights_of(playback.lines())
    fit.draw_backdrop(axes, scene)
    title = "The line" if scene.feature else "The predictions"
    heading(axes, title, *scene.remarks() or ["Every row is drawn"])
    # The start is kept in view, unless it is so far off that the points would be a smear.
    (low, high), start = padded(scene.actual, 2), heights[0]
    axes.set_ylim(padded(np.r_[scene.actual, heights[-1], start[(low <= start) & (start <= high)]]))
    return Motion("line" if scene.feature else "dots", scene.x, heights)


def path_panel(axes: Axes, playback: Playback) -> Motion:
    view = surface.SurfaceView(playback.result, playback.surface)
    surface.draw_ground(axes, view)
    heading(axes, "The path", *view.remarks() or ["Downhill, to the optimum"])
    if not playback.surface.axes:
        return Motion("trail", np.empty(0), np.empty(0), playback.stops * 0)
    return _trail(axes, *view.track(), playback.stops)


def cost_panel(axes: Axes, playback: Playback) -> Motion:
    step, costs = playback.history.step, playback.history.cost
    motion = _trail(axes, step.astype(np.float64), costs, playback.stops)
    cost.scale_steps(axes, int(step[-1]), playback.unit, logarithmic=step[-1] > 300)
    axes.set(ylabel="cost", ylim=padded(np.r_[0, costs]))
    heading(axes, "The cost", "Over the whole descent")
    return motion


def _trail(axes: Axes, x: Floats, y: Floats, stops: NDArray[np.intp]) -> Motion:
    """The whole way is drawn faintly. Its first steps, which are the long ones, are all kept."""
    later = np.geomspace(1, len(x), _WHOLE_TRAIL).astype(np.intp) - 1
    kept = np.unique(np.r_[np.arange(min(len(x), _WHOLE_TRAIL)), later, stops])
    axes.plot(x[kept], y[kept], color=MUTED, linewidth=0.8, alpha=0.7)
    return Motion("trail", x[kept], y[kept], np.searchsorted(kept, stops) + 1)
