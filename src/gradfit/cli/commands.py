"""The commands. Each turns its flags into one call of the library, and presents the result."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import click

import gradfit
from gradfit.cli import outputs
from gradfit.cli.flags import CommandGroup, flag, options, parsed, together
from gradfit.cli.presenting import Presentation
from gradfit.cli.progress_bar import progress_bar
from gradfit.cli.terminal import print_note
from gradfit.errors import DataError, DivergenceError
from gradfit.language import speaking
from gradfit.messages import Message
from gradfit.options import DECLARED, Options

if TYPE_CHECKING:
    from gradfit.model import Model
    from gradfit.tables import Reading

PLOT_KINDS = ("fit", "cost", "path", "surface", "residuals", "influence", "drivers", "penalty")
COMPARED = ("method", "scaling", "learning_rate", "momentum", "batch_size", "max_iter")

_OF_A_FIT = [name for name in DECLARED if name != "language"]  # Every command has that flag.
_READING = [name for name, each in DECLARED.items() if each.metadata["group"] == "Reading"]
_READING.remove("scheduler")

# fmt: off
_files = click.argument("files", nargs=-1, required=True)
_json_and_csv = together(
    flag("Output", "--json as_json", Message("Print the figures as JSON.")),
    flag("Output", "-o --output", Message("Write the table to a file, as CSV."), metavar="FILE"),
)
_tables = together(
    flag("Tables", "--all", Message("Print every term, however many there are.")),
    flag("Tables", "--drivers", Message("Add what matters most, and by how much.")),
    flag("Tables", "--anova", Message("Add an F test of each feature.")),
    flag("Tables", "--effects", Message("Add the effects of an absorbed column."), metavar="NAME"),
    flag("Tables", "--test", Message("Add a joint test of hypotheses such as: a = b."),
         multiple=True, metavar="TEXT"),
    flag("Tables", "--steps", Message("Add the cost, theta and gradient of the first N steps."),
         type=click.IntRange(0), metavar="N"),
)
_plot = together(
    flag("Pictures", "--plot", Message("Write a plot: .png, .svg or .pdf."), metavar="FILE"),
    flag("Pictures", "--show", Message("Open the plot in a window.")),
)
_pictures = together(
    _plot,
    flag("Pictures", "--kind", Message("Which plot: {kinds:20or}. Default: fit.", kinds=PLOT_KINDS),
         type=click.Choice(PLOT_KINDS), metavar="KIND"),
    flag("Pictures", "--animate", Message("Write the descent as a .gif."), metavar="FILE"),
    flag("Pictures", "--report", Message("Write a report as one HTML file."), metavar="FILE"),
)


@click.group(
    cls=CommandGroup,
    about=[
        Message("Linear regression by gradient descent that needs no tuning and proves how close "
                "it got."),
        Message("Start with: gradfit fit houses.csv --target price"),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    invoke_without_command=True,
    no_args_is_help=True,
)
@flag("Other", "--version", Message("Show the version."))
def app(version: bool) -> None:
    if version:
        print(f"gradfit {gradfit.__version__}")
        sys.exit()


@app.command(about=[
    Message("Fit a model to a table, and print its equation and summary."),
    Message("FILES are CSV or other text (also compressed), workbooks or Parquet, read as one "
            "table. - is standard input. No option is needed."),
])
@_files
@flag("Input", "--like", Message("Take the options of a saved model. Other flags replace them."),
      metavar="MODEL")
@flag("Output", "--save", Message("Write the model, for the other commands."), metavar="FILE")
@_json_and_csv
@_tables
@_pictures
@options(_OF_A_FIT)
def fit(files: tuple[str, ...], like: str | None, **flags: Any) -> None:
    given, presentation = parsed(flags), Presentation.of(flags, [*files, *filter(None, [like])])
    from gradfit.fitting import fell_short

    fitting: Callable[..., Model] = _loaded(like).refit if like else gradfit.fit
    try:
        with progress_bar():
            model = fitting(files, **given)
    except DivergenceError as error:
        presentation.divergence(cast("Model", error.result))
        raise
    presentation.model(model)
    if fell_short(model, Options.of(model.settings or {})):
        sys.exit(3)


@app.command(about=[
    Message("Predict new rows with a saved model."),
    Message("The rows are in FILES, or one row is given with a --set for each column. The output "
            "is CSV: the rows' own columns, the prediction, and a note on any doubt."),
])
@click.argument("model")
@click.argument("files", nargs=-1)
@flag("Input", "--set row", Message("A cell of one row."), multiple=True, metavar="NAME=VALUE")
@flag("Output", "--interval", Message("Add an interval, such as 0.95."), type=float,
      metavar="LEVEL")
@flag("Output", "--kind", Message("The kind of interval: prediction (default) or mean."),
      metavar="KIND")
@flag("Output", "--explain", Message("Add each feature's part of the prediction."))
@flag("Output", "-o --output", Message("Write the CSV to a file."), metavar="FILE")
@options(_READING)
def predict(model: str, files: tuple[str, ...], row: tuple[str, ...], **flags: Any) -> None:
    if bool(files) == bool(row):
        raise click.UsageError(Message("Give either a file of rows, or --set for each column."))
    if flags["kind"] and flags["interval"] is None:
        raise DataError("--kind is the kind of interval. Give --interval too.")
    outputs.check({"--output": flags["output"]}, [model, *files])
    from gradfit.cli import predictions
    from gradfit.cli.csv_output import csv_output
    from gradfit.results.intervals import Interval
    from gradfit.results.prediction import open_rows

    loaded, interval = _loaded(model), None
    if flags["interval"] is not None:
        interval = Interval(flags["interval"], flags["kind"] or "prediction")
    data = files or predictions.one_row(loaded, interval, row)
    rows = open_rows(loaded, data, interval, _reading(flags), cells=True)
    with csv_output(flags["output"]) as output, progress_bar(not output.terminal):
        notes = predictions.write(loaded, rows, interval, flags["explain"], output)
    for note in notes:
        print_note(note)


@app.command(about=[
    Message("Measure how well a saved model predicts the rows of a table."),
    Message("With a log target the figures are in the original units, so that any two models of "
            "one column can be compared."),
])
@click.argument("model")
@_files
@_json_and_csv
@options(_READING)
def score(model: str, files: tuple[str, ...], **flags: Any) -> None:
    presentation = Presentation.of(flags, [model, *files])
    with progress_bar():
        found = _loaded(model).score(files, **parsed(flags))
    figures = {name: [value] for name, value in found.to_dict().items() if name != "notes"}
    presentation.figures(found, gradfit.Table(figures))


@app.command(about=[
    Message("Name the rows that sway a saved model the most, and check its residuals."),
    Message("FILES are usually those that it was fitted to."),
])
@click.argument("model")
@_files
@flag("Output", "--top", Message("How many rows to name. Default: 10."), type=click.IntRange(0),
      default=10, metavar="N")
@_json_and_csv
@options(_READING)
def diagnose(model: str, files: tuple[str, ...], top: int, **flags: Any) -> None:
    presentation = Presentation.of(flags, [model, *files])
    with progress_bar():
        found = _loaded(model).diagnose(files, top=top, **parsed(flags))
    presentation.figures(found, found.rows)


@app.command(about=[
    Message("Compare methods, scalings and learning rates on one table."),
    Message("Repeat a flag to give a list. Every combination is run. With --report and no list, "
            "each method and scaling is run at rates from too slow to diverging."),
])
@_files
@_json_and_csv
@_plot
@flag("Pictures", "--report", Message("Write one HTML file on which to choose and play the runs."),
      metavar="FILE")
@options(_OF_A_FIT, repeated=COMPARED)
def compare(files: tuple[str, ...], **flags: Any) -> None:
    presentation = Presentation.of(flags, files)
    from gradfit.comparison import compare_widely

    given = parsed(flags)
    with progress_bar():
        comparison = (compare_widely if presentation.report else gradfit.compare)(files, **given)
    presentation.comparison(comparison)


@app.command(about=[
    Message("Print or draw a saved model, or set several side by side."),
])
@click.argument("models", nargs=-1, required=True)
@flag("Input", "--data", Message("Rows to draw, with their target."), multiple=True,
      metavar="FILE")
@flag("Output", "--format", Message("Print a column for each model, as text, markdown or latex."),
      type=click.Choice(["text", "markdown", "latex"]), metavar="FORMAT")
@flag("Output", "--sql", Message("Print one SQL expression that gives the prediction."))
@flag("Output", "--dialect", Message("That of --sql: ansi (default), duckdb, postgresql or "
                                     "sqlite."), metavar="NAME")
@_json_and_csv
@_tables
@_pictures
@options(_READING)
def show(models: tuple[str, ...], data: tuple[str, ...], **flags: Any) -> None:
    presentation = Presentation.of(flags, [*models, *data])
    if data and not presentation.draws:
        raise DataError("--data gives the points for a picture. Ask for one too, as with --plot.")
    if not data and parsed(flags):
        raise DataError("The reading options are those of --data. Give that too.")
    loaded = [_loaded(path) for path in reversed(models)][::-1]  # The first one's language holds.
    if len(models) > 1 or presentation.format:
        presentation.side_by_side(models, loaded)
    elif presentation.sql:
        presentation.expression(loaded[0])
    else:
        presentation.model(loaded[0], data or None, _reading(flags))
# fmt: on


def _loaded(path: str) -> "Model":
    """The rest of the command speaks the model's language, unless --language gives one."""
    context = click.get_current_context()
    model = gradfit.load(path).in_language(context.meta.get("language"))
    context.with_resource(speaking(model.language))
    return model


def _reading(flags: dict[str, Any]) -> "Reading":
    from gradfit.inputs.dispatch import reading_of

    return reading_of(Options.of(parsed(flags)))
