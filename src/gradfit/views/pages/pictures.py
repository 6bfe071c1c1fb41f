"""The report's pictures. Each panel is an image of its own, so that a phone can stack them."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gradfit.messages import Message
from gradfit.views.playback import moving_panels
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.plots.fit import point_style
from gradfit.views.plots.style import StyledFigure
from gradfit.views.plots.surface import SurfaceView, draw_3d

Subject = TypeVar("Subject")
# Pixels and not vectors, because their size does not grow with the number of points.
_INCHES, _DPI = (5.0, 3.9), 200
_WIDTH, _HEIGHT = (round(each * _DPI) for each in _INCHES)


@dataclass(frozen=True)
class Picture:
    source: str
    """A data URI."""
    description: str
    motion: dict[str, Any] | None = None
    """What the slider moves over it, in the picture's pixels."""
    width: int = _WIDTH
    height: int = _HEIGHT


@dataclass(frozen=True)
class Player:
    replay: str | None
    """What is played, if it is not the fit's own descent."""
    captions: list[Message]
    pictures: list[Picture]


def still(draw: Callable[[Axes, Subject], object], subject: Subject) -> Picture:
    figure = StyledFigure(_INCHES, _DPI)
    (axes,) = figure.panels(1)
    draw(axes, subject)
    return _picture(figure, axes)


def player(frames: DescentFrames) -> Player:
    panels: list[moving_panels.Panel] = [moving_panels.path_panel, moving_panels.cost_panel]
    if frames.result.training_sample is not None:
        panels.insert(0, moving_panels.fit_panel)
    pictures = [_moving(panel, frames) for panel in panels]
    if len(frames.surface.axes) == 2:
        pictures.append(still(draw_3d, SurfaceView.of(frames.result, frames.surface)))
    return Player(frames.title if frames.replayed else None, frames.captions(), pictures)


def _moving(panel: moving_panels.Panel, frames: DescentFrames) -> Picture:
    figure = StyledFigure(_INCHES, _DPI)
    (axes,) = figure.panels(1)
    (motion,) = panel(axes, [frames])
    picture = _picture(figure, axes)  # Drawing settles the layout, and so the pixels of the marks.
    return replace(picture, motion=_in_pixels(motion, axes))


def _picture(figure: StyledFigure, axes: Axes) -> Picture:
    description = axes.get_title("left")
    if axes.axison:
        description += f": {axes.get_ylabel()} against {axes.get_xlabel()}"
    stream = io.BytesIO()
    FigureCanvasAgg(figure.finished()).print_png(stream)  # type: ignore[no-untyped-call]
    source = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return Picture(source, description)


def _in_pixels(motion: moving_panels.Motion, axes: Axes) -> dict[str, Any]:
    """Whole pixels from the top left corner of the axes, which clip what lies outside them."""
    box = axes.bbox
    points = np.stack(np.broadcast_arrays(motion.x, motion.y), axis=-1)
    pixels = axes.transData.transform(points.reshape(-1, 2)).reshape(points.shape)
    # A start that is far out of view would otherwise take hundreds of digits.
    pixels = np.clip((pixels - (box.x0, box.y1)) * (1, -1), -9999, 9999).round().astype(int)
    size, opacity = point_style(len(motion.x))
    return {
        "box": np.round([box.x0, _HEIGHT - box.y1, box.width, box.height], 1).tolist(),
        "style": motion.style,
        "x": np.atleast_2d(pixels[..., 0])[0].tolist(),
        "y": pixels[..., 1].tolist(),
        "ends": None if motion.ends is None else motion.ends.tolist(),
        "dot": {"size": round(size * _DPI / 72), "opacity": opacity},
    }
