"""The commands: fit, predict, compare and show."""

import json
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gradfit
from gradfit.cli import outputs
from gradfit.cli.flags import parsed, with_options
from gradfit.cli.progress_bar import progress_bar
from gradfit.errors import DataError
from gradfit.files import replacing
from gradfit.options import DECLARED, Options

if TYPE_CHECKING:
    from gradfit.result import Result

app = typer.Typer(
    help="Linear regression by gradient descent that needs no tuning and proves how close it got.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_READING = [name for name, each in DECLARED.items() if each.metadata["group"] == "Reading"]
_READING.remove("scheduler")
_KINDS = ("fit", "cost", "path", "surface", "residuals", "penalty")


def _output(flag: str, meaning: str, metavar: str | None = "FILE") -> Any:
    return typer.Option(flag, help=meaning, metavar=metavar, rich_help_panel="Output")


Files = Annotated[
    list[str],
    typer.Argument(help="CSV or other text (also gzipped), xlsx or Parquet; - is standard input."),
]
ModelFile = Annotated[str, typer.Argument(help="A file written by fit --save.")]
AsJson = Annotated[bool, _output("--json", "Print the figures as JSON.", None)]
Plot = Annotated[str | None, _output("--plot", "Write a plot: .png, .svg or .pdf.")]
Kind = Annotated[
    str | None, _output("--kind", f"Which plot: {', '.join(_KINDS)}. Default: fit.", "KIND")
]
Animate = Annotated[str | None, _output("--animate", "Write the descent as a .gif.")]
Report = Annotated[str | None, _output("--report", "Write a report as one HTML file.")]
Show = Annotated[bool, _output("--show", "Open the plot in a window.", None)]


def _version(asked: bool) -> None:
    if asked:
        print(f"gradfit {gradfit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    pass


@dataclass(frozen=True)
class _Views:
    """What to print, write and open of a model."""

    as_json: bool
    plot: str | None
    kind: str | None
    animate: str | None
    report: str | None
    show: bool
    save: str | None = None

    def check(self, inputs: list[str]) -> None:
        if self.kind not in (None, *_KINDS):
            raise DataError(f"--kind must be one of {', '.join(_KINDS)}.")
        if self.kind and not (self.plot or self.show):
            raise DataError("--kind picks the plot for --plot or --show. Give one of those too.")
        files = {name: getattr(self, name) for name in ("save", "plot", "animate", "report")}
        outputs.check({f"--{name}": path for name, path in files.items()}, inputs)
        if self.show:
            from gradfit.views import window

            window.require_display()

    def present(self, result: "Result") -> None:
        from gradfit import storage
        from gradfit.views import digest, summary

        writers: dict[str, outputs.Writer] = {}
        if self.save:
            writers[self.save] = lambda stream: stream.write(storage.encoded(result))
        if self.plot or self.show or self.animate or self.report:
            from gradfit.views import animation, plots, report

            if self.plot:
                writers[self.plot] = outputs.picture(
                    plots.plot(result, self.kind or "fit"), self.plot
                )
            if self.animate:
                writers[self.animate] = lambda stream: stream.write(animation.render(result))
            if self.report:
                writers[self.report] = lambda stream: stream.write(report.render(result))
        outputs.write_all(writers)
        print(
            _as_json(digest.to_dict(result)) if self.as_json else summary.Summary(result),
            flush=True,
        )
        if self.show:
            from gradfit.views import window

            window.show(plots.plot(result, self.kind or "fit"))


def _as_json(figures: Any) -> str:
    return json.dumps(figures, indent=2, allow_nan=False)


@app.command()
@with_options(DECLARED)
def fit(
    files: Files,
    as_json: AsJson = False,
    save: Annotated[str | None, _output("--save", "Write the model, for predict and show.")] = None,
    plot: Plot = None,
    kind: Kind = None,
    animate: Animate = None,
    report: Report = None,
    show: Show = False,
    **flags: Any,
) -> None:
    """Fit a model to a table, and print its equation and summary."""
    options, views = parsed(flags), _Views(as_json, plot, kind, animate, report, show, save)
    settings = Options.of(options)
    views.check(files)
    from gradfit.fitting import fell_short

    with progress_bar():
        model = gradfit.fit(files, **options)
    views.present(model)
    if fell_short(model, settings):
        raise typer.Exit(3)


@app.command()
@with_options(_READING)
def predict(
    model: ModelFile,
    files: Annotated[list[str] | None, typer.Argument(help="The rows to predict.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Predict one row. Repeat for each column."
        ),
    ] = None,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add an interval, such as 0.95.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="The interval is for a prediction (the default) or the mean.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write the CSV to a file.")
    ] = None,
    **flags: Any,
) -> None:
    """Predict new rows with a saved model, as CSV: their own columns, the prediction and a note."""
    if bool(files) == bool(settings):
        raise typer.BadParameter("Give either a file of rows or --set for each column.")
    if kind and interval is None:
        raise DataError("--kind is the kind of interval. Give --interval too.")
    outputs.check({"--output": output}, [model, *(files or ())])
    from gradfit.cli import predictions
    from gradfit.design.training import reading_of
    from gradfit.prediction import Interval
    from gradfit.tables import open_table

    loaded = gradfit.load(model)
    bounds = None if interval is None else Interval(interval, kind or "prediction")
    if bounds:
        bounds.check(loaded)
    data = files or predictions.one_row(loaded, settings or ())
    table = open_table(data, reading_of(Options.of(parsed(flags))), loaded.design.inputs)
    if output is None:
        notes = predictions.write(loaded, table, bounds, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with progress_bar(), replacing(output) as stream:
            notes = predictions.write(loaded, table, bounds, stream)
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


@app.command()
@with_options(DECLARED, repeated=("method", "learning_rate", "max_iter"))
def compare(
    files: Files, as_json: AsJson = False, plot: Plot = None, show: Show = False, **flags: Any
) -> None:
    """Compare methods, learning rates and step counts on one table."""
    _Views(as_json, plot, None, None, None, show).check(files)
    with progress_bar():
        comparison = gradfit.compare(files, **parsed(flags))
    if plot:
        outputs.write_all({plot: outputs.picture(comparison.plot(), plot)})
    runs = [
        {"options": run.options, "outcome": run.outcome, "model": run.model and run.model.to_dict()}
        for run in comparison.runs
        if as_json
    ]
    print(
        _as_json({"runs": runs, "notes": comparison.notes}) if as_json else comparison, flush=True
    )
    if show:
        from gradfit.views import window

        window.show(comparison.plot())


@app.command()
@with_options(_READING)
def show(
    model: ModelFile,
    data: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Rows to draw, with their target.")
    ] = None,
    as_json: AsJson = False,
    plot: Plot = None,
    kind: Kind = None,
    animate: Animate = None,
    report: Report = None,
    show: Show = False,
    **flags: Any,
) -> None:
    """Print the summary of a saved model, or draw it."""
    views = _Views(as_json, plot, kind, animate, report, show)
    views.check([model, *(data or ())])
    if data and not (plot or animate or report or show):
        raise DataError("--data gives the points for a picture. Ask for one too, as with --plot.")
    from gradfit.design.training import reading_of
    from gradfit.views.evidence import observing

    reading = reading_of(Options.of(parsed(flags)))
    with progress_bar():
        result = observing(gradfit.load(model), data or None, None, reading)
    views.present(result)
