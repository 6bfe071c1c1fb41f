"""The output of `predict`: the user's own cells, then the prediction, as a stream of CSV."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gradfit.cli.csv_output import CsvOutput
from gradfit.design.new_rows import table_records
from gradfit.errors import DataError
from gradfit.inputs.names import match_column
from gradfit.inputs.records import Records
from gradfit.results.intervals import Interval
from gradfit.results.prediction import Doubt, Failures, extrapolations, forecast
from gradfit.results.result import Result
from gradfit.tables import InputTable
from gradfit.tables.writing import csv_bytes


def one_row(result: Result, settings: Sequence[str]) -> dict[str, list[str]]:
    """The table that `--set name=value` describes."""
    row, inputs = {}, result.design.inputs
    for setting in settings:
        # A name may have an equals sign in it, and so may a value.
        named = [name for name in inputs if setting.startswith(f"{name}=")]
        name = max(named, key=len) if named else setting.partition("=")[0]
        if name == setting:
            raise DataError("--set takes name=value, not {setting:q}.", setting=setting)
        if (column := match_column(name, inputs)) in row:
            raise DataError("{column:q} is set twice.", column=column)
        row[column] = [setting[len(name) + 1 :]]
    if unset := [name for name in inputs if name not in row]:
        raise DataError("The model also needs {names:q}. Give a --set for each.", names=unset)
    return row


def write(
    result: Result, table: InputTable, interval: Interval | None, output: CsvOutput
) -> list[str]:
    """Write a row for each row of the table, and return what the user should be told."""
    added = ["prediction", *["lower", "upper"] * bool(interval), "note"]
    for position in range(len(added)):
        while added[position] in table.names:  # The user's own column keeps its name.
            added[position] += "_new"
    failures, notes = Failures(), list(table.notes)
    as_csv = partial(csv_bytes, terminal=output.terminal)
    header = as_csv({name: [] for name in (*table.names, *added)}, header=True)
    parts = table_records(result.design, table, cells=True)
    for text, n_rows, doubts, skipped in parts.map(
        partial(_rendered, result, interval, added, as_csv)
    ):
        output.write(header + text if header else text)  # Not before the first rows prove sound.
        header = b""
        failures.add(n_rows, doubts)
        notes += skipped
    output.write(header)
    return [*notes, *filter(None, [failures.sentence()])]


def _rendered(
    result: Result,
    interval: Interval | None,
    added: Sequence[str],
    as_csv: Callable[..., bytes],
    records: Records,
) -> tuple[bytes, int, list[Doubt], tuple[str, ...]]:
    values, bounds, failures = forecast(result, interval, records)
    notes = np.full(len(records), "", dtype=object)
    for rows, reason in (*failures, *extrapolations(result, records)):
        before = notes[rows]
        notes[rows] = np.where(before == "", before, before + "; ") + reason.replace('"', "")
    ours: list[Any] = [values, *([] if bounds is None else bounds.T), notes.tolist()]
    theirs = dict(zip(records.cells.column_names, records.cells.columns, strict=True))
    text = as_csv(theirs | dict(zip(added, ours, strict=True)), header=False)
    return text, len(records), failures, records.notes
