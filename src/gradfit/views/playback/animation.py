"""The descent as a GIF: the line settling onto the points, beside the path and the cost."""

import io
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D
from PIL import Image

from gradfit.results.result import Result
from gradfit.views.playback import moving_panels
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.plots.fit import point_style
from gradfit.views.plots.fonts import in_english_without_a_font, make_literal
from gradfit.views.plots.style import INK, MODEL, MUTED, StyledFigure

_PLAYING_MS = 5000
_LONGEST_FRAME_MS = 600
_FIRST_FRAME_MS, _LAST_FRAME_MS = 700, 2200


@in_english_without_a_font()
def render(result: Result) -> bytes:
    images = list(_images(DescentFrames.of(result)))
    palette = _palette(images[len(images) // 2])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in images)
    durations = [min(_PLAYING_MS // len(images), _LONGEST_FRAME_MS)] * len(images)
    durations[0], durations[-1] = _FIRST_FRAME_MS, _LAST_FRAME_MS
    stream = io.BytesIO()
    duration = durations if rest else _LAST_FRAME_MS
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return stream.getvalue()


def _palette(frame: Image.Image) -> Image.Image:
    """One for all frames, so that nothing flickers and each stores only what changed."""
    palette = frame.quantize(255)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    # Pillow matches colours to six bits, and would tint the background with a nearly white one.
    colours[colours.min(axis=1) >= 248] = 255
    palette.putpalette(colours.ravel().tolist())
    return palette


def _images(frames: DescentFrames) -> Iterator[Image.Image]:
    """The still parts are drawn once. Each frame restores them, and adds what moves."""
    figure = StyledFigure(figsize=(12.6, 4.4), dpi=96)
    marks: list[tuple[moving_panels.Motion, Line2D]] = []
    panels = (moving_panels.fit_panel, moving_panels.path_panel, moving_panels.cost_panel)
    for axes, panel in zip(figure.panels(len(panels)), panels, strict=True):
        (motion,) = panel(axes, [frames])
        marks.append((motion, _mark(axes, motion)))
    title = figure.suptitle(frames.title, x=0.01, ha="left", fontsize=12, color=INK)
    caption = figure.text(0.99, 0.0, "", ha="right", va="top", fontsize=11, color=MUTED)
    canvas = FigureCanvasAgg(figure.finished())
    canvas.draw()  # type: ignore[no-untyped-call]
    still = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
    caption.set_y(title.get_position()[1])
    for frame, words in enumerate(frames.captions()):
        canvas.restore_region(still)  # type: ignore[no-untyped-call]
        for motion, mark in marks:
            mark.set_data(*motion.at(frame))
            figure.draw_artist(mark)
        caption.set_text(words)
        make_literal(caption)
        figure.draw_artist(caption)
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        yield Image.fromarray(pixels).convert("RGB")


def _mark(axes: Axes, motion: moving_panels.Motion) -> Line2D:
    (mark,) = axes.plot([], [], color=MODEL, linewidth=2.2, animated=True)
    if motion.style == "dots":
        size, alpha = point_style(len(motion.x))
        mark.set(linestyle="", marker="o", markersize=size, markeredgewidth=0, alpha=alpha)
    elif motion.style == "trail" and len(motion.x):
        axes.plot(motion.x, motion.y, color=MUTED, linewidth=0.8, alpha=0.7)  # The whole way.
        mark.set(marker="o", markersize=8, markeredgecolor="white", markevery=[-1])
    return mark
