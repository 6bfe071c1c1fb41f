"""The report of one model: its main findings first, and then the details."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views import plots
from gradfit.views.labels import grouped, shortened
from gradfit.views.pages import pictures
from gradfit.views.pages.checks import checks_of
from gradfit.views.pages.findings import findings_of
from gradfit.views.pages.form import form_of
from gradfit.views.pages.rendering import rendered
from gradfit.views.playback import moving_panels
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.plots.surface import SurfaceView, draw_3d
from gradfit.views.points import plain_target
from gradfit.views.summary import Summary

_MOST_COEFFICIENTS = 200
_MOST_NOTES = 100
_LONGEST_TITLE, _LONGEST_NAME, _LONGEST_NOTE = 80, 200, 1500


def render(result: Result) -> bytes:
    summary, frames = Summary(result, _MOST_COEFFICIENTS, grouped), DescentFrames.of(result)
    player = pictures.Player([frames])
    if result.training_sample is not None:
        player.add(moving_panels.fit_panel)
    player.add(moving_panels.path_panel)
    player.add(moving_panels.cost_panel)
    surface = SurfaceView.of(result, frames.surface)
    contents: dict[str, Any] = {
        "target": shortened(plain_target(result), _LONGEST_TITLE),
        "summary": summary,
        "warnings": _shared(summary.warnings()),
        "notes": _shared(summary.notes()),
        "player": player,
        "surface": pictures.still(draw_3d, surface) if len(frames.surface.axes) == 2 else None,
        "findings": None,
    }
    if result.outcome == "diverged":
        warning = Message("The descent diverged, so there is no model. This page shows its steps.")
        return rendered("report.html", **contents | {"warnings": [warning]})
    return rendered("report.html", **contents | _of_the_model(summary))


def _of_the_model(summary: Summary) -> dict[str, Any]:
    result, grid = summary.result, summary.coefficients()
    has_rows, has_penalties = result.training_sample is not None, result.penalty_path is not None
    kinds = ["fit", "residuals"] * has_rows + ["penalty"] * has_penalties
    rows = [[shortened(name, _LONGEST_NAME), *cells] for name, *cells in grid.rows]
    return {
        "findings": findings_of(result),
        "form": form_of(result),
        "equation": [shortened(piece, _LONGEST_NAME) for piece in summary.equation()],
        "coefficients": replace(grid, rows=rows),
        "checks": checks_of(result) if has_rows else None,
        "plots": {
            kind: [pictures.still(draw, result) for draw in plots.PANELS[kind]] for kind in kinds
        },
    }


def _shared(notes: Sequence[Message]) -> list[str]:
    """A report is shared with others, so it holds no private text."""
    shown = [shortened(note.shared(), _LONGEST_NOTE) for note in notes[:_MOST_NOTES]]
    more = Message("The summary has {n} more notes.", n=len(notes) - _MOST_NOTES)
    return shown + [more] * (len(notes) > _MOST_NOTES)
