"""Open the rows that a fitted model is to be used on, and match their columns to its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gradfit import tables
from gradfit.backends.arrays import Array, is_dask
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.planning import captions_of, columns_to_read
from gradfit.design.training import Training
from gradfit.design.training_input import as_columns, is_list_of_cells
from gradfit.errors import DataError
from gradfit.inputs import matrices
from gradfit.inputs.names import column_finder, match_column
from gradfit.inputs.records import Records
from gradfit.inputs.summary_rows import without_totals
from gradfit.inputs.vectors import with_vectors
from gradfit.tables import Chunk, Column, InputTable, Reading
from gradfit.wording import counted, listed, quoted


def open_new(design: Design, data: Any, reading: Reading) -> Parts[Records]:
    """The rows to predict, from a table or a matrix."""
    if is_dask(data) and hasattr(data, "columns"):
        from gradfit.inputs import remote

        table = remote.open_frame(data, reading)
        found = matched(design, table, design.inputs)
        chunks = remote.frame_chunks(data, table, _wanted(found, design.inputs), keep_total=True)
        return chunks.map(partial(_records, design, found))
    is_table = type(data) is not np.ndarray and tables.is_table(data)
    if is_table and not (design.levels and is_list_of_cells(data)):
        return table_records(design, tables.open_table(data, reading, design.inputs))
    return matrix_records(design, matrices.as_matrix(data))


def matrix_records(design: Design, X: Array, y: Array | None = None) -> Parts[Records]:
    """A matrix has a column for each of the model's inputs, in order."""
    if X.shape[1] != len(design.columns or design.features):
        raise DataError(
            f"The model takes {_needs(design)}, and the new rows have {X.shape[1]:,}. "
            "Give a list of rows, even for one row: [[...]]."
        )
    as_is = not design.columns or (not design.levels and list(design.columns) == [*design.features])
    if as_is and is_dask(X):
        from gradfit.inputs import remote

        return remote.array_records(X, y, None)
    if as_is and matrices.is_numeric(X):
        return matrices.in_parts(matrices.block_of(X, y, None), design.degree)
    if not isinstance(X, np.ndarray):
        raise DataError("A model with categories or terms needs a table, or a NumPy array.")
    columns = dict(zip(design.inputs, as_columns(X).values(), strict=True))
    return table_records(design, tables.open_table(columns, Reading(), design.inputs))


def table_records(
    design: Design, table: InputTable, *, cells: bool = False, with_target: bool = False
) -> Parts[Records]:
    needed = columns_to_read(design) if with_target else design.inputs
    found = matched(design, table, needed)
    wanted = _wanted(found, needed)
    if with_target:
        wanted |= captions_of(table, wanted)
    chunks = Parts(partial(table.tasks, wanted, cells=cells))
    if with_target and design.response:  # These rows stand in for those of the fit.
        chunks = without_totals(chunks, found[design.response]).chunks
    return chunks.map(partial(_records, design, found))


def matched(design: Design, table: InputTable, needed: Mapping[str, Column]) -> dict[str, str]:
    """For each column that the model needs, the table's name for it."""
    names = dict.fromkeys(table.names)
    find = column_finder(names)
    nameless = not design.named and not any(map(find, needed))
    if table.has_header and not nameless:
        return {name: find(name) or match_column(name, names) for name in needed}
    by_position = dict(zip(_layout(design, needed, len(names)), names, strict=True))
    return {name: by_position[name] for name in needed}


def _layout(design: Design, needed: Mapping[str, Column], width: int) -> Sequence[str]:
    """The training table's columns, perhaps without the target, or only those that are needed."""
    without_target = [name for name in design.layout if name != design.response]
    without_weights = [name for name in without_target if name != design.weights]
    for layout in (design.layout, without_target, without_weights, list(needed)):
        if len(layout) == width and needed.keys() <= set(layout):
            return layout
    raise DataError(
        f"The model takes {_needs(design)}. The new rows have {width:,}, without those names, so "
        "they cannot be matched. Give them a header."
    )


def _needs(design: Design) -> str:
    names = [quoted(name) for name in design.inputs]
    return f"{counted(len(names), 'column')} ({listed(names)})"


def _wanted(found: Mapping[str, str], needed: Mapping[str, Column]) -> dict[str, Column]:
    if len(set(found.values())) < len(found):
        raise DataError("Two of the model's columns differ only in case. Spell both exactly.")
    return {found[name]: column for name, column in needed.items()}


def _records(design: Design, found: Mapping[str, str], chunk: Chunk) -> Records:
    numbers = {
        name: chunk.numbers[theirs] for name, theirs in found.items() if name not in design.levels
    }
    labels = {name: chunk.labels[found[name]] for name in design.levels}
    return design.records(replace(chunk, numbers=numbers, labels=labels))


def open_with_target(design: Design, data: Any, y: Any, reading: Reading) -> Training:
    """Rows with their target, to set beside a model that was not fitted to them."""
    if y is not None:
        records = with_vectors(open_new(design, data, reading), y, None)
        if design.log_target:
            records = records.map(lambda part: replace(part, y=np.log(part.y)))
    elif design.response is not None and tables.is_table(data):
        table = tables.open_table(data, reading, columns_to_read(design))
        records = table_records(design, table, with_target=True)
    else:
        raise DataError("The points need a target. Give its values as y= beside data=.")
    return Training(design, records.map(partial(_known_levels, design)), [], design.sparse)


def _known_levels(design: Design, records: Records) -> Records:
    known = np.ones(len(records), dtype=bool)
    for name, index in design.indexes.items():
        known &= index.positions(records.labels[name]) >= 0
    return records if known.all() else records.take(np.flatnonzero(known))
