"""A page's pictures. Each panel is an image of its own, so that a phone can stack them."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gradfit.messages import Message
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.playback.moving_panels import Motion, Panel
from gradfit.views.plots.fit import point_style
from gradfit.views.plots.fonts import in_english_without_a_font
from gradfit.views.plots.style import StyledFigure

Subject = TypeVar("Subject")
# Pixels and not vectors, because their size does not grow with the number of points.
_DPI = 200
_HALF_PAGE, _THIRD_PAGE = (5.4, 4.0), (4.1, 3.6)
_FARTHEST_PIXEL = 999_999
"""A line that is far out of view would otherwise take hundreds of digits."""


@dataclass(frozen=True)
class Picture:
    source: str
    """A data URI."""
    description: str
    width: int
    height: int
    box: list[float]
    """The left, top, width and height of its axes, in pixels."""


@dataclass
class Player:
    """Still panels and, for each run, the marks that player.js moves over them."""

    frames: Sequence[DescentFrames]
    panels: list[Picture] = field(default_factory=list)
    _motions: dict[int, list[dict[str, Any]]] = field(default_factory=dict)

    @in_english_without_a_font()
    def add(self, panel: Panel, runs: Sequence[int] | None = None) -> None:
        """A panel for these runs, or for all."""
        runs = range(len(self.frames)) if runs is None else runs
        figure = StyledFigure(_THIRD_PAGE, _DPI)
        (axes,) = figure.panels(1)
        motions = panel(axes, [self.frames[run] for run in runs])
        picture = _picture(figure, axes)  # Drawing settles the layout, and so the marks' pixels.
        for run, motion in zip(runs, motions, strict=True):
            marks = {"panel": len(self.panels), **_in_pixels(motion, axes)}
            self._motions.setdefault(run, []).append(marks)
        self.panels.append(picture)

    def data(self) -> dict[str, Any]:
        runs = [
            {"captions": frames.captions(), "motions": self._motions.get(run, [])}
            for run, frames in enumerate(self.frames)
        ]
        return {"runs": runs, "words": {"play": Message("Play"), "pause": Message("Pause")}}


@in_english_without_a_font()
def still(draw: Callable[[Axes, Subject], object], subject: Subject) -> Picture:
    figure = StyledFigure(_HALF_PAGE, _DPI)
    (axes,) = figure.panels(1)
    draw(axes, subject)
    return _picture(figure, axes)


def _picture(figure: StyledFigure, axes: Axes) -> Picture:
    description, x, y = axes.get_title("left"), axes.get_xlabel(), axes.get_ylabel()
    if axes.axison and x and y:
        description = Message("{title}: {y} against {x}", title=description, x=x, y=y)
    stream = io.BytesIO()
    FigureCanvasAgg(figure.finished()).print_png(stream)  # type: ignore[no-untyped-call]
    source = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
    width, height, box = round(figure.bbox.width), round(figure.bbox.height), axes.bbox
    place = np.round([box.x0, height - box.y1, box.width, box.height], 1).tolist()
    return Picture(source, description, width, height, place)


def _in_pixels(motion: Motion, axes: Axes) -> dict[str, Any]:
    """Whole pixels from the top left corner of the axes, which clip what lies outside them."""
    box = axes.bbox
    points = np.stack(np.broadcast_arrays(motion.x, motion.y), axis=-1)
    with np.errstate(all="ignore"):
        pixels = axes.transData.transform(points.reshape(-1, 2)).reshape(points.shape)
        pixels = np.nan_to_num((pixels - (box.x0, box.y1)) * (1, -1), nan=-_FARTHEST_PIXEL)
    pixels = np.clip(pixels, -_FARTHEST_PIXEL, _FARTHEST_PIXEL).round().astype(int)
    size, opacity = point_style(len(motion.x))
    return {
        "style": motion.style,
        "x": np.atleast_2d(pixels[..., 0])[0].tolist(),
        "y": pixels[..., 1].tolist(),
        "ends": None if motion.ends is None else motion.ends.tolist(),
        "dot": {"size": round(size * _DPI / 72), "opacity": opacity},
    }
