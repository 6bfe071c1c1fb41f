"""Open the rows that a fitted model is to be used on, and match their columns to its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import namespace
from gradfit.backends.parts import Parts
from gradfit.design.choosing.planning import columns_to_read
from gradfit.design.design import Design
from gradfit.design.encoding import to_records, unseen_rows
from gradfit.design.training import TableRows, Training, cut_for_encoding
from gradfit.errors import DataError
from gradfit.inputs import matrices, vectors
from gradfit.inputs.dispatch import NO_READING, MatrixInput, TableInput, open_input
from gradfit.inputs.names import column_finder, match_column
from gradfit.inputs.records import Records
from gradfit.inputs.selection import Selection, role_names, vectors_of, with_given
from gradfit.messages import Message
from gradfit.options import Options, Totals
from gradfit.tables import Chunk, Column, InputTable, Labels, Reading


@dataclass(frozen=True)
class NewRows:
    """Every row that was given, in order."""

    records: Parts[Records]
    names: Sequence[str] = ()
    """The columns of the table that they come from."""
    notes: Sequence[Message] = ()
    heights: Sequence[float] | None = None
    """For a Dask array, the rows in each part."""


def open_new(
    design: Design,
    data: Any,
    reading: Reading,
    *,
    optional: Collection[str] = (),
    weighted: bool = False,
    weights: Any = None,
    cells: bool = False,
) -> NewRows:
    """The rows to predict. A table may lack the `optional` columns, which are then all missing.

    If `weighted`, the model's column of weights is read too, where the table has it.
    """
    given = {} if weights is None else {"weights": weights}
    vectors.refuse_reordered(data, given)
    source = _opened(design, data, reading, design.all_inputs)
    if isinstance(source, MatrixInput):
        return NewRows(source.records(given, design.degree)[0], heights=source.heights)
    needed = dict(design.all_inputs)
    if weighted and design.weights is not None:
        needed[design.weights] = columns_to_read(design)[design.weights]
        optional = [*optional, design.weights]
    found = _matched(design, source.table, needed, optional)
    chunks = source.stream({found[name]: needed[name] for name in found}, cells)
    chunks = vectors.with_vectors(chunks, given, None, False)
    records = cut_for_encoding(design, chunks.map(partial(_records, design, found)))
    return NewRows(records, source.table.names, source.table.notes)


def open_with_target(
    design: Design,
    data: Any,
    y: Any,
    reading: Reading,
    *,
    where: str | None = None,
    totals: Totals = "drop",
    weights: Any = None,
    cluster: Any = None,
    identify: bool = False,
) -> Training:
    """Rows with their target, on which to judge a model. They are chosen as a fit's are.

    To `identify` them is to give each its number from 1, in the role `row`, and to read a column
    that names them, if there is one.
    """
    options = Options.of({"where": where, "totals": totals, "cluster": cluster})
    options = replace(options, weights=weights, match_case=design.match_case)
    given = vectors_of(y, options)
    vectors.refuse_reordered(data, given)
    needed = columns_to_read(design)
    if y is not None:
        needed.pop(design.response or "", None)
    source = _opened(design, data, reading, needed)
    if y is None and (design.response is None or isinstance(source, MatrixInput)):
        raise DataError("These rows need a target. Give its values as y, beside the data.")
    if isinstance(source, MatrixInput) and (where or role_names(options)):
        source = source.as_table(list(design.inputs), reading, design.inputs)
    finish = partial(_usable, design, design.log_target and y is not None)
    if isinstance(source, MatrixInput):
        records, whole = source.records(given, design.degree, numbered=identify)
        sparse, n_rows = source.is_sparse, None if whole is None else len(whole)
        return Training(design, records.map(finish), [], sparse, n_rows)

    table = source.table
    found = _matched(design, table, needed, [design.weights or ""])
    used = {found[name]: needed[name] for name in found}
    selection = Selection.of(table, used, options, identify)
    chunks, n_rows = source.chunks(selection.wanted)
    chunks = vectors.with_vectors(chunks, given, n_rows, False)
    target = found[design.response] if y is None and design.response else vectors.column_of("y")
    rows = TableRows(chunks, selection, partial(_records, design, found), target)
    summaries = rows.summary_rows() if totals == "drop" and rows.are_suspect() else None
    records = cut_for_encoding(design, rows.without(summaries, numbered=identify).map(finish))
    notes = [*(summaries.notes if summaries else ()), *table.notes]
    return Training(
        design,
        records,
        notes,
        design.sparse,
        n_rows,
        paths=source.paths,
        identifier=selection.identifier,
    )


def _opened(
    design: Design, data: Any, reading: Reading, expect: Mapping[str, Column]
) -> MatrixInput | TableInput:
    """A matrix stays one only if its columns are the model's numbers as they are."""
    inputs = design.all_inputs
    may_be_cells = len(inputs) == 1 and next(iter(inputs.values())).kind != "number"
    if may_be_cells and _are_levels(design, data):
        data = np.array(data, object)
    source = open_input(data, reading, expect=expect, may_be_cells=may_be_cells)
    if isinstance(source, TableInput):
        return source
    if source.X.shape[1] != len(inputs):
        raise DataError(
            "The model takes {n:# column|# columns} ({names:q}), and the new rows have {width}. "
            "Give a list of rows, even for one row: [[...]].",
            n=len(inputs),
            names=list(inputs),
            width=source.X.shape[1],
        )
    as_is = not design.columns or (not design.codings and [*inputs] == [*design.features])
    # A number that means missing, or a date such as 20240305, has to go through the reader.
    as_is &= not any(c.na_values or _is_numeric(c.date_format) for c in design.columns.values())
    if as_is and not design.absorbed and matrices.is_numeric(source.X) and reading == NO_READING:
        return source
    return source.as_table(list(inputs), reading, inputs)


def _is_numeric(date_format: str | None) -> bool:
    return date_format is not None and {*date_format} <= {*"%Yymd."}


def _are_levels(design: Design, data: Any) -> bool:
    """Whether this is a list of a category's levels, and so not of files with those names."""
    return isinstance(data, list | tuple) and any(
        all(isinstance(each, str) and index.position(each) >= 0 for each in data)
        for index in design.indexes.values()
    )


def _matched(
    design: Design, table: InputTable, needed: Mapping[str, Column], optional: Collection[str]
) -> dict[str, str]:
    """The table's name for each column that the model needs. Optional ones may be absent."""
    names = dict.fromkeys(table.names)
    find = column_finder(names)
    nameless = not design.named and not any(map(find, needed))
    if table.has_header and not nameless:
        present = [name for name in needed if name not in optional or find(name)]
        found = {name: find(name) or match_column(name, names) for name in present}
    else:
        layout = _layout(design, [name for name in needed if name != design.weights], len(names))
        found = {ours: theirs for ours, theirs in zip(layout, names, strict=True) if ours in needed}
    if len(set(found.values())) < len(found):
        raise DataError("Two of the model's columns differ only in case. Spell both exactly.")
    return found


def _layout(design: Design, needed: Sequence[str], width: int) -> Sequence[str]:
    """Names for a table without a header: the training columns, less any that it need not have."""
    without_target = [name for name in design.layout if name != design.response]
    without_weights = [name for name in without_target if name != design.weights]
    for layout in (design.layout, without_target, without_weights, needed):
        if len(layout) == width and set(needed) <= set(layout):
            return layout
    raise DataError(
        "The model takes {n:# column|# columns} ({names:q}). The new rows have {width}, without "
        "those names, so they cannot be matched. Give them a header.",
        n=len(needed),
        names=list(needed),
        width=width,
    )


def _records(design: Design, found: Mapping[str, str], chunk: Chunk) -> Records:
    numbers = {ours: chunk.numbers[name] for ours, name in found.items() if name in chunk.numbers}
    labels = {ours: chunk.labels[name] for ours, name in found.items() if name in chunk.labels}
    for name in design.inputs.keys() - found.keys():
        if design.inputs[name].kind == "text":
            labels[name] = Labels(np.zeros(chunk.n_rows, np.int32), [""])
        else:
            numbers[name] = np.full(chunk.n_rows, np.nan)
    records = to_records(design, replace(chunk, numbers=numbers, labels={**chunk.labels, **labels}))
    unread = chunk.unread() if chunk.bad_rows or chunk.header_rows else None
    return with_given(replace(records, skipped=chunk.all_skipped(), unread=unread), chunk)


def _usable(design: Design, take_log: bool, records: Records) -> Records:
    """Leave out the rows with a level that the model has not seen, and take the logarithm of y."""
    if take_log:
        xp, y = namespace(records.y), records.y
        records = replace(records, y=xp.where(y <= 0, xp.inf, xp.log(y)))
    if not (unseen := list(unseen_rows(design, records).values())):
        return records
    return records.only(~np.any(unseen, axis=0), "unseen")
