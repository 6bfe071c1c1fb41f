"""The commands: fit, predict, compare and show."""

import sys
from typing import Any

import click

import gradfit
from gradfit.atomic import replacing
from gradfit.cli import outputs
from gradfit.cli.flags import Command, flag, options, parsed, together
from gradfit.cli.presenting import Presentation
from gradfit.cli.progress_bar import progress_bar
from gradfit.errors import DataError
from gradfit.options import DECLARED, Options

PLOT_KINDS = ("fit", "cost", "path", "surface", "residuals", "penalty")

_READING = [name for name, each in DECLARED.items() if each.metadata["group"] == "Reading"]
_READING.remove("scheduler")
_files = click.argument("files", nargs=-1, required=True)
_json_and_plot = together(
    flag("Output", "--json", "as_json", is_flag=True, help="Print the figures as JSON."),
    flag("Output", "--plot", metavar="FILE", help="Write a plot: .png, .svg or .pdf."),
    flag("Output", "--show", is_flag=True, help="Open the plot in a window."),
)
_pictures = together(
    flag("Output", "--kind", type=click.Choice(PLOT_KINDS), help="Which plot. Default: fit."),
    flag("Output", "--animate", metavar="FILE", help="Write the descent as a .gif."),
    flag("Output", "--report", metavar="FILE", help="Write a report as one HTML file."),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(gradfit.__version__, message="gradfit %(version)s")
def app() -> None:
    """Linear regression by gradient descent that needs no tuning and proves how close it got.

    Start with: gradfit fit houses.csv --target price
    """


@app.command(cls=Command)
@_files
@flag("Output", "--save", metavar="FILE", help="Write the model, for predict and show.")
@_json_and_plot
@_pictures
@options(DECLARED)
def fit(files: tuple[str, ...], **flags: Any) -> None:
    """Fit a model to a table, and print its equation and summary.

    FILES are CSV or other text (also gzipped), xlsx or Parquet, read as one table. - is standard
    input. No option is needed.
    """
    given = parsed(flags)
    settings, presentation = Options.of(given), Presentation.of(flags, files)
    from gradfit.fitting import fell_short

    with progress_bar():
        model = gradfit.fit(files, **given)
    presentation.model(model)
    if fell_short(model, settings):
        sys.exit(3)


@app.command(cls=Command)
@click.argument("model")
@click.argument("files", nargs=-1)
@flag("Input", "--set", "row", multiple=True, metavar="NAME=VALUE", help="A cell of one row.")
@flag("Output", "--interval", type=float, metavar="LEVEL", help="Add an interval, such as 0.95.")
@flag("Output", "--kind", metavar="KIND", help="The interval's: prediction (default) or mean.")
@flag("Output", "-o", "--output", metavar="FILE", help="Write the CSV to a file.")
@options(_READING)
def predict(
    model: str,
    files: tuple[str, ...],
    row: tuple[str, ...],
    interval: float | None,
    kind: str | None,
    output: str | None,
    **flags: Any,
) -> None:
    """Predict new rows with a saved model.

    The rows are in FILES, or one row is given with a --set for each column. The output is CSV:
    the rows' own columns, the prediction, and a note on any doubt.
    """
    if bool(files) == bool(row):
        raise click.UsageError("Give either a file of rows, or --set for each column.")
    if kind and interval is None:
        raise DataError("--kind is the kind of interval. Give --interval too.")
    outputs.check({"--output": output}, [model, *files])
    from gradfit.cli import predictions
    from gradfit.design.training_input import reading_of
    from gradfit.results.intervals import Interval
    from gradfit.tables import open_table

    loaded = gradfit.load(model)
    bounds = None if interval is None else Interval(interval, kind or "prediction")
    if bounds:
        bounds.check(loaded)
    data = files or predictions.one_row(loaded, row)
    table = open_table(data, reading_of(Options.of(parsed(flags))), loaded.design.inputs)
    if output is None:
        notes = predictions.write(loaded, table, bounds, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with progress_bar(), replacing(output) as stream:
            notes = predictions.write(loaded, table, bounds, stream)
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


@app.command(cls=Command)
@_files
@_json_and_plot
@options(DECLARED, repeated=("method", "learning_rate", "max_iter"))
def compare(files: tuple[str, ...], **flags: Any) -> None:
    """Compare methods, learning rates and step counts on one table.

    Repeat --method, --learning-rate and --max-iter; every combination is run.
    """
    presentation = Presentation.of(flags, files)
    with progress_bar():
        comparison = gradfit.compare(files, **parsed(flags))
    presentation.comparison(comparison)


@app.command(cls=Command)
@click.argument("model")
@flag("Input", "--data", multiple=True, metavar="FILE", help="Rows to draw, with their target.")
@_json_and_plot
@_pictures
@options(_READING)
def show(model: str, data: tuple[str, ...], **flags: Any) -> None:
    """Print the summary of a saved model, or draw it."""
    presentation = Presentation.of(flags, [model, *data])
    if data and not presentation.draws:
        raise DataError("--data gives the points for a picture. Ask for one too, as with --plot.")
    from gradfit.design.training_input import reading_of
    from gradfit.results.observing import observing

    reading = reading_of(Options.of(parsed(flags)))
    with progress_bar():
        result = observing(gradfit.load(model), data or None, None, reading)
    presentation.model(result)
