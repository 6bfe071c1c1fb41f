"""The report: one HTML file with its pictures, style and scripts inside, so it works offline."""

import re
from dataclasses import replace
from typing import Any

from gradfit.grid import Grid
from gradfit.results.result import Result
from gradfit.views import plots
from gradfit.views.equation import equation
from gradfit.views.labels import shortened
from gradfit.views.pages import form, pictures
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.summary import Summary

_MOST_COEFFICIENTS = 200
_MOST_EQUATION_TERMS = 12
_MOST_NOTES = 100
_LONGEST_NAME, _LONGEST_PASSAGE = 80, 1500


def render(result: Result) -> bytes:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html").render(_contents(result)).encode()


def _contents(result: Result) -> dict[str, Any]:
    summary, has_points = Summary(result, _MOST_COEFFICIENTS), result.training_sample is not None
    kinds = ["fit", "residuals"] * has_points + ["penalty"] * (result.penalty_path is not None)
    notes = [shortened(note.shared(), _LONGEST_PASSAGE) for note in result.notes[:_MOST_NOTES]]
    if len(result.notes) > _MOST_NOTES:
        notes.append(f"The summary has {len(result.notes) - _MOST_NOTES:,} more notes.")
    written = shortened(equation(result, _MOST_EQUATION_TERMS), _LONGEST_PASSAGE)
    return {
        "target": shortened(result.target, _LONGEST_NAME),
        "equation": re.split(r" (?=[+-] )", written),  # A line breaks only before a sign.
        "summary": summary,
        "coefficients": _with_short_names(summary.coefficients()),
        "notes": notes,
        "plots": {
            kind: [pictures.still(draw, result) for draw in plots.PANELS[kind]] for kind in kinds
        },
        "player": pictures.player(DescentFrames.of(result)),
        "form": form.form_of(result),
    }


def _with_short_names(grid: Grid) -> Grid:
    return replace(grid, rows=[[shortened(row[0], _LONGEST_NAME), *row[1:]] for row in grid.rows])
