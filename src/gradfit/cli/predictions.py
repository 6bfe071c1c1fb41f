"""The output of `predict`: the user's own cells, then the prediction, as a stream of CSV."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gradfit.analysis import drivers
from gradfit.cli.csv_output import CsvOutput
from gradfit.design.new_rows import NewRows
from gradfit.errors import DataError
from gradfit.inputs.names import match_column
from gradfit.inputs.records import Records
from gradfit.messages import Message
from gradfit.results.doubts import PredictionNotes, notes_on
from gradfit.results.intervals import Interval
from gradfit.results.prediction import forecast
from gradfit.results.result import Result
from gradfit.results.unused import encoded, required
from gradfit.tables.writing import csv_bytes


def one_row(
    result: Result, interval: Interval | None, settings: Sequence[str]
) -> Mapping[str, list[str]]:
    """The table that `--set name=value` describes."""
    design, row = result.design, {}
    known = dict.fromkeys([*design.all_inputs, *filter(None, [design.weights])])
    for setting in settings:
        # A name may have an equals sign in it, and so may a value.
        named = [name for name in known if setting.startswith(f"{name}=")]
        name = max(named, key=len) if named else setting.partition("=")[0]
        if name == setting:
            raise DataError("--set takes name=value, not {setting:q}.", setting=setting)
        if (column := match_column(name, known)) in row:
            raise DataError("{column:q} is set twice.", column=column)
        row[column] = [setting[len(name) + 1 :]]
    if unset := [name for name in required(result, interval) if name not in row]:
        raise DataError("The model also needs {names:q}. Give a --set for each.", names=unset)
    return row


def write(
    result: Result, rows: NewRows, interval: Interval | None, explain: bool, output: CsvOutput
) -> list[Message]:
    """Write a row for each row given, and return what the user should be told."""
    parts = [f"part:{name}" for name in drivers.part_names(result.design)] if explain else []
    added = ["prediction", *["lower", "upper"] * bool(interval), *parts, "note"]
    for position in range(len(added)):
        while added[position] in rows.names:  # The user's own column keeps its name.
            added[position] += "_new"
    header = csv_bytes(
        [(name, []) for name in (*rows.names, *added)], True, terminal=output.terminal
    )
    notes, render = PredictionNotes([*rows.notes]), partial(_lines, result, interval, explain)
    for lines, of_part in rows.records.map(partial(render, output.terminal)):
        output.write(header + lines)  # So that an error in the first rows leaves no output.
        header = b""
        notes.add(of_part)
    output.write(header)
    if explain and result.design.log_target:
        notes.reading.append(Message("The parts add up to the logarithm of the prediction."))
    return [*notes.on_reading(), *notes.on_failures()]


def _lines(
    result: Result, interval: Interval | None, explain: bool, terminal: bool, records: Records
) -> tuple[bytes, PredictionNotes]:
    block = encoded(result, records, interval)
    values, bounds, failures = forecast(result, interval, records, block)
    notes = np.full(len(records), "", dtype=object)
    for rows, reason in (*failures, *notes_on(result, records, block)):
        before = notes[rows]
        notes[rows] = np.where(before == "", before, before + "; ") + reason.replace('"', "")
    columns: list[Any] = [*records.cells.columns, values, *([] if bounds is None else bounds.T)]
    if explain:
        columns += drivers.parts(result, records).values()
    unnamed = [("", column) for column in (*columns, notes.tolist())]
    lines = csv_bytes(unnamed, header=False, terminal=terminal)
    return lines, PredictionNotes.of(records, failures)
