"""The panels on which a descent plays: each a still picture, and marks that move over it.

The animation and both HTML pages use them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.messages import Message
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.plots import cost, fit, surface
from gradfit.views.plots.style import heading, padded
from gradfit.views.points import FitPoints

_WHOLE_TRAIL = 500
_CURVE_POINTS = 64
_MOST_DOTS_IN_ALL = 6000


@dataclass(frozen=True)
class Motion:
    """One run's marks, in the data coordinates of a panel.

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


Panel = Callable[[Axes, Sequence[DescentFrames]], list[Motion]]
"""It draws the still picture that some runs share, and returns each run's motion."""


def fit_panel(axes: Axes, runs: Sequence[DescentFrames]) -> list[Motion]:
    result = runs[0].result
    points = FitPoints.of(result, _CURVE_POINTS if result.design.degree > 1 else 2)
    if points.feature is None:  # Every dot is stored for every frame of every run.
        points = points.thinned(_MOST_DOTS_IN_ALL // len(runs))
    heights = [points.heights_of(run.lines()) for run in runs]
    fit.draw_actual(axes, points)
    title = Message("The line") if points.feature else Message("The predictions")
    remarks = [Message("With the effects already fitted")] * bool(result.fixed_effects)
    heading(axes, title, *remarks + points.remarks() or [Message("Every row is drawn")])
    # Each run's start is in view, or all of a single run, unless it is far from the points.
    ends = np.ravel(heights[0] if len(runs) == 1 else [each[0] for each in heights])
    low, high = padded(points.actual, 2)
    axes.set_ylim(padded(np.r_[points.actual, ends[(low <= ends) & (ends <= high)]]))
    return [Motion("line" if points.feature else "dots", points.x, each) for each in heights]


def path_panel(axes: Axes, runs: Sequence[DescentFrames]) -> list[Motion]:
    """The runs must have stepped on the same scaled columns."""
    views = [surface.SurfaceView.of(run.result, run.surface) for run in runs]
    # A run whose cost rises far would shrink the others to a dot.
    stays_low = [run.history.cost.max() <= 2 * run.history.cost[0] for run in runs]
    shown = list(compress(views, stays_low)) or views
    paths = [path for view in shown for path in view.paths]
    view = surface.SurfaceView(shown[0].result, shown[0].surface, paths)
    surface.draw_contours(axes, view)
    heading(axes, Message("The path"), *view.remarks() or [Message("On contours of the cost")])
    if not view.surface.axes:
        return [Motion("trail", np.empty(0), np.empty(0), run.entries * 0) for run in runs]
    return [
        _trail(*surface.flat_path(run.surface), run.surface.path_index[run.entries]) for run in runs
    ]


def cost_panel(axes: Axes, runs: Sequence[DescentFrames]) -> list[Motion]:
    """One run's cost, on a plain scale."""
    (run,) = runs
    step, costs = run.history.step, run.history.cost
    cost.scale_steps(axes, int(step[-1]), {run.in_epochs}, logarithmic=step[-1] > 300)
    axes.set(ylabel=Message("cost"), ylim=padded(np.r_[0, costs]))
    heading(axes, Message("The cost"), Message("Over the whole descent"))
    return [_trail(step, costs, run.entries)]


def excess_panel(axes: Axes, runs: Sequence[DescentFrames]) -> list[Motion]:
    """The cost above the lowest, on a logarithmic scale, which tells many runs apart."""
    results = [run.result for run in runs]
    lowest, floor = cost.set_up_excess(axes, results)
    cost.set_up_steps(axes, results)
    return [
        _trail(run.history.step, np.maximum(run.history.cost - lowest, floor), run.entries)
        for run in runs
    ]


def _trail(x: NDArray[np.number], y: Floats, ends: NDArray[np.intp]) -> Motion:
    """The first steps, which are the long ones, are all kept. The later ones are thinned."""
    later = np.geomspace(1, len(x), _WHOLE_TRAIL).astype(np.intp) - 1
    kept = np.unique(np.r_[np.arange(min(len(x), _WHOLE_TRAIL)), later, ends])
    return Motion("trail", x[kept].astype(np.float64), y[kept], np.searchsorted(kept, ends) + 1)
