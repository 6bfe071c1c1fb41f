"""What a command prints, writes and opens of its result."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast

from gradfit.cli import outputs
from gradfit.cli.progress_bar import progress_bar
from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.wording import encodable, printable

if TYPE_CHECKING:
    from gradfit.analysis.diagnostics import Diagnosis
    from gradfit.analysis.scoring import Score
    from gradfit.comparison import Comparison
    from gradfit.grid import Grid
    from gradfit.model import Model
    from gradfit.table import Table
    from gradfit.tables import Reading


@dataclass(frozen=True)
class Presentation:
    """The flags that say what to do with a result. A command may have only some of them."""

    as_json: bool = False
    format: str | None = None
    sql: bool = False
    dialect: str | None = None
    output: str | None = None
    save: str | None = None
    all: bool = False
    drivers: bool = False
    anova: bool = False
    effects: str | None = None
    test: Sequence[str] = ()
    steps: int | None = None
    plot: str | None = None
    kind: str | None = None
    animate: str | None = None
    report: str | None = None
    show: bool = False

    @classmethod
    def of(cls, flags: Mapping[str, Any], inputs: Sequence[str]) -> "Presentation":
        """Take the output flags, and refuse now whatever would fail after the work."""
        asked = cls(**{each.name: flags[each.name] for each in fields(cls) if each.name in flags})
        if asked.kind and not (asked.plot or asked.show):
            raise DataError("--kind picks the plot for --plot or --show. Give one of those too.")
        if asked.dialect and not asked.sql:
            raise DataError("--dialect is that of --sql. Give that too.")
        printed = {"--json": asked.as_json, "--format": asked.format, "--sql": asked.sql}
        if len(given := [name for name in printed if printed[name]]) > 1:
            raise DataError("{flags} each choose what is printed. Give one.", flags=given)
        if asked.output and len(asked._added) > 1:
            raise DataError(
                "--output writes one table. Give one of {flags:or}.", flags=asked._added
            )
        names = ("output", "save", "plot", "animate", "report")
        outputs.check({f"--{name}": getattr(asked, name) for name in names}, inputs)
        if asked.show:
            from gradfit.views.plots.window import require_display

            require_display()
        return asked

    @property
    def draws(self) -> bool:
        return bool(self.plot or self.show or self.animate or self.report)

    @property
    def _added(self) -> list[str]:
        """The flags that ask for a table beside the summary."""
        given = {
            "--drivers": self.drivers,
            "--anova": self.anova,
            "--effects": self.effects,
            "--steps": self.steps is not None,
        }
        return [name for name in given if given[name]]

    def model(self, model: "Model", data: Any = None, reading: "Reading | None" = None) -> None:
        """`data` has the rows to draw, if they are not the model's own."""
        from gradfit.results import storage

        if self.draws:  # The rows are read once, however many pictures there are.
            from gradfit.results.drawn_rows import with_drawn_rows
            from gradfit.tables import Reading
            from gradfit.views.plots import WITH_ROWS

            plotted = (self.plot or self.show) and (self.kind or "fit") in WITH_ROWS
            with progress_bar():
                extremes = bool(plotted or self.report)
                found = with_drawn_rows(model, data, None, reading or Reading(), extremes=extremes)
            model = cast("Model", found)
        tables = self._tables(model)
        files = {self.save: storage.encoded(model)} if self.save else {}
        if self.output:
            (table,) = tables.values() or [model.coefficients()]
            files[self.output] = _csv(table)
        shown: Any = model.to_dict() if self.as_json else model.summary(all=self.all)
        shown = self._with_tables(shown, tables)
        if self.test:
            test = model.test(*self.test)
            shown = shown | {"test": test.to_dict()} if self.as_json else f"{shown}\n\n{test}"
        self._finish(files | self._pictures(model), shown, model)

    def expression(self, model: "Model") -> None:
        """The SQL alone. Control characters in its levels are spelt out only on a terminal."""
        if self.draws or self._added or self.test:
            raise DataError("--sql prints the expression alone. Ask for the rest separately.")
        sql = model.to_sql(self.dialect or "ansi")
        if self.output:
            outputs.write_all({self.output: f"{sql}\n".encode()})
        elif sys.stdout.isatty():
            print("\n".join(map(printable, sql.split("\n"))))
        else:
            sys.stdout.buffer.write(f"{sql}\n".encode())

    def divergence(self, run: "Model") -> None:
        """The pictures and the steps, which show the blow-up. There is no model to save."""
        tables = replace(self, drivers=False, anova=False, effects=None)._tables(run)
        files = {self.output: _csv(tables["steps"])} if self.output and tables else {}
        shown = self._with_tables({} if self.as_json else "", tables)
        self._finish(files | self._pictures(run), shown, run)

    def side_by_side(self, paths: Sequence[str], models: Sequence["Model"]) -> None:
        from gradfit.views.side_by_side import side_by_side

        if self.draws or self._added or self.test or self.sql:
            raise DataError(
                "Pictures, SQL and further tables are of one model at a time, without --format."
            )
        stems = [PurePath(path).stem for path in paths]
        names = stems if len(set(stems)) == len(stems) else paths
        grid = side_by_side(list(zip(names, models, strict=True)), self.all)
        shown = getattr(grid, self.format or "text")()
        files = {}
        if self.output:
            files[self.output] = f"{shown}\n".encode() if self.format else _csv(grid)
        if self.as_json:
            shown = {path: model.to_dict() for path, model in zip(paths, models, strict=True)}
        self._finish(files, shown)

    def comparison(self, comparison: "Comparison") -> None:
        files = {self.output: _csv(comparison.table())} if self.output else {}
        if self.report:
            files[self.report] = comparison.report().content
        self._finish(files, comparison.to_dict() if self.as_json else comparison, comparison)

    def figures(self, found: "Score | Diagnosis", table: "Table") -> None:
        files = {self.output: _csv(table)} if self.output else {}
        self._finish(files, found.to_dict() if self.as_json else found)

    def _tables(self, model: "Model") -> dict[str, "Table"]:
        tables = {"drivers": model.drivers()} if self.drivers else {}
        if self.anova:
            tables["anova"] = model.anova()
        if self.effects:
            tables["effects"] = model.effects(self.effects)
        if self.steps is not None:
            steps = model.steps()
            tables["steps"] = steps.head(int((steps["step"] <= self.steps).sum()))
        return tables

    def _with_tables(self, shown: Any, tables: Mapping[str, "Table"]) -> Any:
        if self.as_json:
            return shown | {name: table.to_dict() for name, table in tables.items()}
        headings = {
            "drivers": Message("What matters most (associations, and not causes)"),
            "anova": Message("Analysis of variance (type II)"),
            "effects": Message("Absorbed effects"),
            "steps": Message("Steps, in the scaled parameters"),
        }
        parts = [f"{headings[name]}\n{table.text(self.all)}" for name, table in tables.items()]
        return "\n\n".join(filter(None, [str(shown), *parts]))

    def _pictures(self, model: "Model") -> dict[str, bytes]:
        makers = [(self.animate, model.animate), (self.report, model.report)]
        return {path: make().content for path, make in makers if path}

    def _finish(self, files: dict[str, bytes], shown: Any, drawn: Any = None) -> None:
        """`drawn` is what `--plot` and `--show` draw."""
        kind = [self.kind] if self.kind else []
        if self.plot:
            files[self.plot] = outputs.picture(drawn.plot(*kind), self.plot)
        outputs.write_all(files)
        if shown:
            text = json.dumps(shown, indent=2, allow_nan=False) if self.as_json else str(shown)
            print(encodable(text), flush=True)
        if self.show:
            from gradfit.views.plots.window import show

            show(drawn.plot(*kind))


def _csv(table: "Table | Grid") -> bytes:
    from gradfit.cli.csv_output import csv_file  # It loads Arrow, which --help does not need.

    return csv_file(table)
