"""Open whatever the caller gave to `fit`, as a design and a source of records."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from gradfit.backends.parts import Parts
from gradfit.design.choosing.planning import Plan, columns_to_read, plan
from gradfit.design.choosing.survey import complete
from gradfit.design.design import Design
from gradfit.design.encoding import to_records
from gradfit.design.training import TableRows, Training, cut_for_encoding
from gradfit.errors import DataError
from gradfit.inputs import matrices, vectors
from gradfit.inputs.dispatch import NO_READING, MatrixInput, TableInput, open_input, reading_of
from gradfit.inputs.records import Records
from gradfit.inputs.selection import Selection, role_names, vectors_of
from gradfit.inputs.summaries.summary_rows import SummaryRowsSuspectedError
from gradfit.messages import Caution, Message, sentences
from gradfit.options import Options
from gradfit.tables import InputTable, LateUnitError

T = TypeVar("T")
_NEED_NAMES = (
    "formula", "features", "exclude", "categorical", "baseline", "absorb", "where", "na_values"
)  # fmt: skip


def open_training(data: Any, y: Any, options: Options, *, identify: bool = False) -> Training:
    """The rows of a fit. A table may take a pass of its own here, for its summary rows.

    To `identify` them is to give each its number from 1, in the role `row`, and to read a column
    that names them, if there is one.
    """
    return _start(data, y, options, lambda training: training, False, identify)


def with_training(data: Any, y: Any, options: Options, first_pass: Callable[[Training], T]) -> T:
    """Open the data and call `first_pass` on it, looking for summary rows during that pass.

    If a row may be one, the pass is abandoned, and made again once such rows are judged.
    """
    return _start(data, y, options, first_pass, True, False)


def _start(
    data: Any, y: Any, options: Options, use: Callable[[Training], T], watch: bool, identify: bool
) -> T:
    if y is not None and options.target is not None:
        raise DataError("The target is given twice, as y and as target. Give only one.")
    given = vectors_of(y, options)
    vectors.refuse_reordered(data, given)
    reading, on_workers = reading_of(options), options.scheduler is not None
    source = open_input(data, reading, may_be_cells=y is not None, on_workers=on_workers)
    named = True
    if isinstance(source, MatrixInput):
        if y is None:
            raise DataError(
                "There is no target. Give a table (a file, a dict of columns or a frame), or give "
                "y beside this {kind}: fit(X, y).",
                kind=type(data).__name__,
            )
        named = bool(source.names)
        names = source.names or _default_names(source.X.shape[1])
        if matrices.is_numeric(source.X) and not _needs_names(options):
            design = Design(vectors.target_name(y), names, options.fit_intercept, named=named)
            return use(_from_matrix(source, design, given, options, identify))
        source = source.as_table(names, reading)
    late: dict[str, Any] = {}
    while True:  # Each repeat knows the units of one more column.
        try:
            table = source.with_late_units(late)
            return _use_table(table, given, options, named, use, watch, identify)
        except LateUnitError as error:
            late = {**late, **error.found}


def _use_table(
    source: TableInput,
    given: vectors.Vectors,
    options: Options,
    named: bool,
    use: Callable[[Training], T],
    watch: bool,
    identify: bool,
) -> T:
    y = given.get("y")
    # The options may be sent to a Dask worker for planning, so their arrays are left out.
    unset: dict[str, Any] = dict.fromkeys(given.keys() - {"y"})
    target = None if y is None else vectors.target_name(y)
    planned, selection = source.inspect(
        partial(_planned, replace(options, **unset), target, named, identify)
    )
    chunks, n_rows = source.chunks(selection.wanted)
    chunks = vectors.with_vectors(chunks, given, n_rows, bool(options.match_case))
    if y is not None and options.na_values:
        chunks = chunks.map(partial(vectors.with_missing_target, reading_of(options).na_values))
    response = planned.design.response or vectors.column_of("y")
    rows = TableRows(chunks, selection, partial(to_records, planned.design), response)
    training = partial(_from_table, planned, selection, options, n_rows, source.paths)
    if options.totals == "keep" and not watch:
        chunks.reduce(vectors.length)  # Any `LateUnitError` must be raised before this returns.
    if options.totals == "keep" or not (watch or rows.are_suspect()):
        return use(training(rows.without(None, identify)))
    if watch:
        with suppress(SummaryRowsSuspectedError):
            return use(training(rows.watched().without(None)))
    summaries = rows.summary_rows()
    return use(training(rows.without(summaries, identify), *summaries.notes))


@lru_cache(maxsize=4)
def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(1, n_columns + 1))


def _needs_names(options: Options) -> bool:
    by_name = any(getattr(options, name) not in (None, ()) for name in _NEED_NAMES)
    return by_name or isinstance(options.weights, str) or bool(role_names(options))


def _from_matrix(
    source: MatrixInput, design: Design, given: vectors.Vectors, options: Options, identify: bool
) -> Training:
    if (reading := reading_of(options)) != NO_READING:
        raise DataError(
            "{names} can only say how to read a table, and this is a matrix. Leave that unset.",
            names=[name for name, each in vars(reading).items() if each != vars(NO_READING)[name]],
        )
    if (sparse := source.is_sparse) and options.degree > 1:
        raise DataError("degree would fill a sparse matrix. Add the powers as columns yourself.")
    records, whole = source.records(given, options.degree, bool(options.match_case), identify)
    design, notes = complete(Plan(design), records, options)
    return Training(design, records, notes, sparse, None if whole is None else len(whole), whole)


def _planned(
    options: Options, target: str | None, named: bool, identify: bool, table: InputTable
) -> tuple[Plan, Selection]:
    try:
        planned = plan(table, options, target)
        selection = Selection.of(table, columns_to_read(planned.design), options, identify)
    except LateUnitError:
        raise
    except DataError as error:
        sought = [options.target, options.formula, *(options.features or ())]
        if advice := table.transpose_advice(" ".join(filter(None, sought))):
            raise DataError(sentences([error.message, advice])) from None
        raise
    # Describing the columns of `where` may have added to the table's notes.
    notes = tuple(dict.fromkeys([*planned.notes, *table.notes]))
    is_default = not (target or options.target or options.formula or options.features)
    if is_default and (advice := table.transpose_advice()):
        notes += (Caution("The columns are named as periods. {advice}", advice=advice),)
    design = planned.design if named else replace(planned.design, named=False)
    return replace(planned, design=design, notes=notes), selection


def _from_table(
    planned: Plan,
    selection: Selection,
    options: Options,
    n_rows: int | None,
    paths: tuple[str, ...],
    records: Parts[Records],
    *earlier: Message,
) -> Training:
    design, notes = complete(planned, records, options)
    roles = {role: tuple(columns) for role, columns in selection.roles.items()}
    return Training(
        design, cut_for_encoding(design, records), [*earlier, *notes], design.sparse, n_rows,
        paths=paths, roles=roles, identifier=selection.identifier,
    )  # fmt: skip
