"""Open the rows that a fitted model is to be used on, and match their columns to its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gradfit import tables
from gradfit.arrays import Array, is_dask
from gradfit.design import matrices
from gradfit.design.blocks import Records
from gradfit.design.design import Design
from gradfit.design.names import column_finder, match_column
from gradfit.design.opening import as_columns, is_list_of_cells
from gradfit.design.planning import captions_of, columns_to_read
from gradfit.design.totals import without_totals
from gradfit.errors import DataError
from gradfit.source import Source
from gradfit.tables import Chunk, Column, Reading, Table
from gradfit.wording import counted, listed, quoted


def open_new(design: Design, data: Any, reading: Reading) -> Source[Records]:
    """The rows to predict, from a table or a matrix."""
    if is_dask(data) and hasattr(data, "columns"):
        from gradfit.design import cluster

        table = cluster.open_frame(data, reading)
        found = matched(design, table, design.inputs)
        chunks = cluster.frame_chunks(data, table, _wanted(found, design.inputs), keep_total=True)
        return chunks.map(partial(_records, design, found))
    is_table = type(data) is not np.ndarray and tables.is_table(data)
    if is_table and not (design.levels and is_list_of_cells(data)):
        return table_records(design, tables.open_table(data, reading, design.inputs))
    return matrix_records(design, matrices.as_matrix(data))


def matrix_records(design: Design, X: Array, y: Array | None = None) -> Source[Records]:
    """A matrix has a column for each of the model's inputs, in order."""
    if X.shape[1] != len(design.columns or design.features):
        raise DataError(
            f"The model takes {_needs(design)}, and the new rows have {X.shape[1]:,}. "
            "Give a list of rows, even for one row: [[...]]."
        )
    as_is = not design.columns or (not design.levels and list(design.columns) == [*design.features])
    if as_is and is_dask(X):
        from gradfit.design import cluster

        return cluster.array_records(X, y, None)
    if as_is and matrices.is_numeric(X):
        return matrices.in_parts(matrices.block_of(X, y, None), design.degree)
    if not isinstance(X, np.ndarray):
        raise DataError("A model with categories or terms needs a table, or a NumPy array.")
    columns = dict(zip(design.inputs, as_columns(X).values(), strict=True))
    return table_records(design, tables.open_table(columns, Reading(), design.inputs))


def table_records(
    design: Design, table: Table, *, cells: bool = False, with_target: bool = False
) -> Source[Records]:
    needed = columns_to_read(design) if with_target else design.inputs
    found = matched(design, table, needed)
    wanted = _wanted(found, needed)
    if with_target:
        wanted |= captions_of(table, wanted)
    chunks = Source(partial(table.tasks, wanted, cells=cells))
    if with_target and design.response:  # These rows stand in for those of the fit.
        chunks = without_totals(chunks, found[design.response]).chunks
    return chunks.map(partial(_records, design, found))


def matched(design: Design, table: Table, needed: Mapping[str, Column]) -> dict[str, str]:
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
