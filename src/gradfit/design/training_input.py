"""Open whatever the caller gave to `fit`, as a design and a source of records."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.planning import Plan, columns_to_read, plan
from gradfit.design.survey import complete
from gradfit.design.training import TableRows, Training
from gradfit.errors import DataError
from gradfit.inputs import matrices, vectors
from gradfit.inputs.dispatch import NO_READING, MatrixSource, TableSource, open_input
from gradfit.inputs.dispatch import paths_of as paths_of
from gradfit.inputs.dispatch import reading_of as reading_of
from gradfit.inputs.records import Records
from gradfit.inputs.selection import Selection, role_names, vectors_of
from gradfit.inputs.summary_rows import SummaryRowsSuspectedError
from gradfit.messages import Message
from gradfit.options import Options
from gradfit.tables import InputTable

T = TypeVar("T")
_NEED_NAMES = ("formula", "features", "exclude", "categorical", "baseline", "where", "na_values")


def open_training(X: Any, y: Any, options: Options) -> Training:
    """For a numeric matrix, in which no row is taken for a summary."""
    return with_training(X, y, replace(options, totals="keep"), lambda training: training)


def with_training(data: Any, y: Any, options: Options, first_pass: Callable[[Training], T]) -> T:
    """Open the data and make the first pass over it: a second time, if it has summary rows."""
    if y is not None and options.target is not None:
        raise DataError("The target is given twice, as y and as target. Give only one.")
    given = vectors_of(y, options)
    vectors.refuse_reordered(data, given)
    reading, on_workers = reading_of(options), options.scheduler is not None
    source = open_input(data, reading, may_be_cells=y is not None, on_workers=on_workers)
    if isinstance(source, TableSource):
        return _from_table(source, given, options, first_pass)
    if y is None:
        raise DataError(
            "There is no target. Give a table (a file, a dict of columns or a frame), or give y "
            "beside this {kind}: fit(X, y).",
            kind=type(data).__name__,
        )
    names = source.names or [f"x{j}" for j in range(1, source.X.shape[1] + 1)]
    by_name = any(getattr(options, name) not in (None, ()) for name in _NEED_NAMES)
    by_name |= isinstance(options.weights, str) or bool(role_names(options))
    if by_name or not matrices.is_numeric(source.X):
        table = source.as_table(names, reading)
        return _from_table(table, given, options, first_pass, named=bool(source.names))
    design = Design(vectors.target_name(y), names, options.fit_intercept, named=bool(source.names))
    return first_pass(_from_matrix(source, design, given, options))


def _from_matrix(
    source: MatrixSource, design: Design, given: vectors.Vectors, options: Options
) -> Training:
    if (reading := reading_of(options)) != NO_READING:
        raise DataError(
            "{names} can only say how to read a table, and this is a matrix. Leave that unset.",
            names=[name for name, each in vars(reading).items() if each != vars(NO_READING)[name]],
        )
    if (sparse := source.is_sparse) and options.degree > 1:
        raise DataError("degree would fill a sparse matrix. Add the powers as columns yourself.")
    records, whole = source.records(given, options.degree, bool(options.match_case))
    design, notes = complete(Plan(design), records, options)
    return Training(design, records, notes, sparse, None if whole is None else len(whole), whole)


def _from_table(
    source: TableSource,
    given: vectors.Vectors,
    options: Options,
    first_pass: Callable[[Training], T],
    named: bool = True,
) -> T:
    target = vectors.target_name(given["y"]) if "y" in given else None
    # A worker may do the planning, and needs none of the arrays.
    unset: dict[str, Any] = dict.fromkeys(given.keys() - {"y"})
    planned, selection = source.inspect(partial(_planned, replace(options, **unset), target))
    if not named:
        planned = replace(planned, design=replace(planned.design, named=False))
    chunks, n_rows = source.chunks(selection.wanted)
    chunks = vectors.with_vectors(chunks, given, n_rows, bool(options.match_case))
    response = planned.design.response or vectors.column_of("y")
    rows = TableRows(chunks, selection, planned.design.records, response)
    roles = {role: tuple(columns) for role, columns in selection.roles.items()}

    def start(records: Parts[Records], *earlier: Message) -> T:
        design, notes = complete(planned, records, options)
        notes = [*earlier, *notes]
        return first_pass(
            Training(design, records, notes, design.sparse, n_rows, None, source.paths, roles)
        )

    try:
        return start((rows if options.totals == "keep" else rows.watched()).all())
    except SummaryRowsSuspectedError:
        pass
    summaries = rows.summary_rows()
    return start(rows.without(summaries), *summaries.notes)


def _planned(options: Options, target: str | None, table: InputTable) -> tuple[Plan, Selection]:
    planned = plan(table, options, target)
    selection = Selection.of(table, columns_to_read(planned.design), options)
    # Describing the columns of `where` may have added to the table's notes.
    return replace(planned, notes=tuple(dict.fromkeys([*planned.notes, *table.notes]))), selection
