"""The one table: any sources, one after the other, as typed chunks."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from gradfit import progress
from gradfit.messages import Message, Private
from gradfit.tables.cells import Cells, faults, spelling
from gradfit.tables.cells.summary_labels import find_labels, labelled_rows
from gradfit.tables.cells.values import PACKED, are_packed_dates, numpy_numbers
from gradfit.tables.chunks import Chunk, Column, Kind, Labels
from gradfit.tables.skipped import MOST_NAMED, Example, Skipped
from gradfit.tables.source import Hint, LazyBlock, Request, TableSource

if TYPE_CHECKING:
    from gradfit.tables.cells.interpreter import Interpreter

TaskList = Callable[[], Iterable[Callable[[], Chunk]]]
"""Lists the tasks for some consecutive chunks."""

_FIRST_ROWS = 1_000
_MOST_GROUPS = 100
_PERIOD = re.compile(r"(FY ?|Q\d )?(19|20)\d\d|\d\d?月")
_DECLARED: dict[str, Column] = {kind: Column(kind) for kind in get_args(Kind)}


class Reader:
    """An `InputTable` over sources that have the same columns.

    NumPy columns pass straight through. Arrow is imported only when another kind turns up.
    """

    def __init__(self, sources: Sequence[TableSource], request: Request) -> None:
        self._sources, self._request, self._reading = sources, request, request.reading
        self._is_new = request.expect is not None
        self.names = sources[0].outline.names
        self.has_header = sources[0].outline.has_header

    def with_late_units(self, found: Mapping[str, Any]) -> "Reader":
        """The table afresh, with these columns judged by all their cells. See `LateUnitError`."""
        table = copy(self)
        vars(table).pop("_interpreter", None)
        table._request = self._request._replace(late_units=found)
        return table

    def check_date_format(self) -> None:
        """Refuse a format that no column has."""
        if self._reading.date_format is not None:
            self._interpreter.check_format_is_used(self._reading.date_format)

    @cached_property
    def _interpreter(self) -> "Interpreter":
        from gradfit.tables.cells.interpreter import Interpreter

        return Interpreter(self._sources, self._request)

    @property
    def notes(self) -> list[Message]:
        assumed = self._interpreter.notes if "_interpreter" in vars(self) else ()
        return [*(note for source in self._sources for note in source.outline.notes), *assumed]

    @property
    def n_bytes(self) -> int | None:
        return _total([source.outline.n_bytes for source in self._sources])

    @property
    def n_rows(self) -> int | None:
        return _total([source.outline.n_rows for source in self._sources])

    @cached_property
    def has_row_labels(self) -> bool:
        if not self._sources[0].outline.first_is_unnamed:
            return False
        labels = self._first_cells(self.names[0])
        return len(set(labels)) == len(labels)

    def grouping(self, names: Sequence[str]) -> list[str]:
        texts = [name for name in names if not self.is_stored_as_number(name)]
        found: list[str] = []
        for name, first in self._first_columns(texts) if texts else ():
            cells = [*{*first}]
            has_numbers = any(map(spelling.is_number, cells))
            is_likely = not has_numbers and (len(cells) <= _MOST_GROUPS or not found)
            if is_likely or find_labels([cell for cell in cells if cell.strip("-.,0123456789")]):
                found.append(name)
        return found

    def is_stored_as_number(self, name: str) -> bool:
        return self._sources[0].outline.kinds.get(name) in ("number", "date")

    def _first_cells(self, name: str) -> list[str]:
        return next(self._first_columns([name]))[1]

    def _first_columns(self, names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        return self._interpreter.samplers[0].first_cells(names, _FIRST_ROWS)

    def count_distinct(self, names: Sequence[str], n_rows: int) -> dict[str, tuple[int, int]]:
        import pyarrow as pa

        from gradfit.tables.cells.typed import as_text

        pieces: dict[str, list[Cells]] = {name: [] for name in names}
        seen = 0
        for part in (part for source in self._sources for part in source.parts("stream", names)):
            block = part.load(dict.fromkeys(names, "text"))
            for name, found in pieces.items():
                found.append(as_text(block.columns[name][: n_rows - seen]).cast(pa.large_string()))
            if (seen := min(seen + block.n_rows, n_rows)) == n_rows:
                break
        columns = {name: pa.chunked_array(pieces[name], pa.large_string()) for name in names}
        return {name: (len(cells.unique()), seen) for name, cells in columns.items()}

    def transpose_advice(self, sought: str = "") -> Message | None:
        others = self.names[1:]
        if self._reading.transpose or len(others) < 2:
            return None
        are_periods = 2 * sum(map(bool, map(_PERIOD.match, others))) > len(others)
        if not (sought or are_periods) or self.is_stored_as_number(self.names[0]):
            return None
        cells = [spelling.trimmed(cell).casefold() for cell in self._first_cells(self.names[0])]
        if len(set(cells)) < len(cells) or any(map(spelling.is_number, cells)):
            return None
        whole_names = (rf"(?<!\w){re.escape(cell)}(?!\w)" for cell in cells if cell)
        if are_periods or any(re.search(each, sought.casefold()) for each in whole_names):
            return Message("If the variables are in rows, give transpose=True (--transpose).")
        return None

    def describe(
        self, names: Sequence[str], categorical: Collection[str] = ()
    ) -> dict[str, Column]:
        outline = self._sources[0].outline
        judged = [name for name in names if name not in categorical]
        if all(outline.kinds.get(name, "empty") != "empty" for name in judged):
            found = {name: _DECLARED[outline.kinds[name]] for name in judged}
        else:
            found = self._interpreter.describe(judged)
        found |= self._typed_dates([name for name in judged if outline.kinds.get(name) == "number"])
        columns = {name: found.get(name, _DECLARED["text"]) for name in names}
        for name in columns.keys() & outline.levels.keys():
            columns[name] = replace(columns[name], levels=outline.levels[name])
        if na_values := tuple(self._reading.na_values):
            return {name: replace(each, na_values=na_values) for name, each in columns.items()}
        return columns

    def _typed_dates(self, names: Sequence[str]) -> dict[str, Column]:
        """Those of these numeric columns that a text file's reader would take for dates."""
        if (date_format := self._reading.date_format) is not None:
            samples = self._interpreter.samplers[0].samples(names)
            column = Column("date", date_format=date_format)
            return {name: column for name, sample in samples.items() if sample.has_format}
        for part in self._sources[0].parts("sample", names) if names else ():
            block = part.load(dict.fromkeys(names, "text"))
            found = {name: _typed(block.columns[name][:_FIRST_ROWS], "number") for name in names}
            return {
                name: Column("date", date_format=PACKED)
                for name, values in found.items()
                if values is not None
                and are_packed_dates(_unmarked(values, self._reading.na_values))
            }
        return {}

    def tasks(
        self, wanted: Mapping[str, Column], *, cells: bool = False
    ) -> Iterator[Callable[[], Chunk]]:
        sizes = [source.outline.n_bytes or 1 for source in self._sources]
        total, done = sum(sizes), 0
        for index, size in enumerate(sizes):
            for part in self._sources[index].parts("stream", self.names if cells else [*wanted]):
                progress.report(Message("Reading"), done + part.progress * size, total)
                yield self.task(index, part, wanted, cells)
            done += size

    def portable_runs(self, wanted: Mapping[str, Column]) -> list[TaskList]:
        """Work for other processes. Each run pickles, and holds a place in a file, not its rows.

        A sequential source is one run, since parts of it would each have to read from its start.
        """
        runs: list[TaskList] = []
        for index, source in enumerate(self._sources):
            if source.outline.is_sequential:
                runs.append(partial(self._streamed, index, wanted))
            else:
                parts = source.parts("portable", [*wanted])
                runs += [partial(list, [self.task(index, part, wanted, False)]) for part in parts]
        return runs

    def _streamed(self, index: int, wanted: Mapping[str, Column]) -> Iterator[Callable[[], Chunk]]:
        for part in self._sources[index].parts("stream", [*wanted]):
            yield self.task(index, part, wanted, False)

    def task(
        self, index: int, part: LazyBlock, wanted: Mapping[str, Column], cells: bool
    ) -> Callable[[], Chunk]:
        """The task for one part of one of the sources."""
        hints: dict[str, Hint] = dict.fromkeys(wanted, "text")
        if any(name not in self._sources[index].outline.kinds for name in wanted):
            # Asked anew for each part, since an earlier one may have settled a doubt.
            hints = self._interpreter.hints(index, wanted)
        return partial(self._chunk, index, part, wanted, hints, cells)

    def _chunk(
        self,
        index: int,
        part: LazyBlock,
        wanted: Mapping[str, Column],
        hints: Mapping[str, Hint],
        cells: bool,
    ) -> Chunk:
        block = part.load(hints)
        numbers: dict[str, NDArray[Any]] = {}
        labels: dict[str, Labels] = {}
        strays: dict[str, NDArray[np.intp]] = {}
        captions: dict[int, str] = {}
        for name, column in wanted.items():
            raw = block.columns[name]
            na_values = (*self._reading.na_values, *(column.na_values or ()))
            if column.kind == "caption":
                captions = self._captions(raw) | captions
            elif column.kind == "text":
                labels[name] = _labels(raw, na_values, column.only_keys)
            else:
                numbers[name], stray = self._numbers(index, name, column, raw, na_values)
                if stray.any():
                    strays[name] = np.flatnonzero(stray)
                    numbers[name] = np.where(stray, np.nan, numbers[name])
        chunk = Chunk(
            block.n_rows, numbers, labels, block.locate, block.notes,
            self._cells(part) if cells else None, captions, block.bad_rows, block.skipped,
        )  # fmt: skip
        if strays:
            chunk = self._with_strays(chunk, part, wanted, strays)
        return _without_bad_cells(chunk) if len(chunk.bad_rows) else chunk

    def _with_strays(
        self,
        chunk: Chunk,
        part: LazyBlock,
        wanted: Mapping[str, Column],
        strays: Mapping[str, NDArray[np.intp]],
    ) -> Chunk:
        """Each cell that could not be read is a label, or makes its row bad, or is an error."""
        texts = part.load(dict.fromkeys(strays, "text")).columns
        written = {name: _labels(texts[name]) for name in strays}
        captions = dict(chunk.captions)
        for name, rows in strays.items():
            found = labelled_rows(written[name])
            captions = {row: found[row] for row in rows.tolist() if row in found} | captions
        # A summary row may hold anything, such as "12 shops" in a column of numbers.
        labelled = {*captions}.union(*map(labelled_rows, chunk.labels.values()))
        # A frame that was read from files joined end to end has their headers among its rows.
        headers = reduce(np.intersect1d, strays.values())
        for name, column in {**chunk.labels, **written}.items():
            own = [code for code, text in enumerate(column.levels) if text.lstrip("\ufeff") == name]
            headers = headers[np.isin(column.codes[headers], own)]
        columns = {
            row: name
            for name in reversed([*strays])
            for row in np.setdiff1d(strays[name], headers).tolist()
        }

        def cell(row: int) -> str:
            column = written[columns[row]]
            return column.levels[int(column.codes[row])]

        def example(row: int) -> Example:
            return partial(_bad_cell, columns[row], cell(row), chunk.locate, row)

        bad = sorted(columns.keys() - labelled)
        if bad and not self._reading.skip_bad_rows:
            name, where = columns[bad[0]], chunk.locate(bad[0])
            raise faults.stray_cell(name, wanted[name], cell(bad[0]), where, is_new=self._is_new)
        bad_rows = np.union1d(chunk.bad_rows, np.array(bad, np.intp))
        n_bad = len(bad_rows) - len(chunk.bad_rows)
        skipped = chunk.skipped + Skipped.of("bad", [*map(example, bad[:MOST_NAMED])], n_bad)
        skipped += Skipped.of("header", [partial(chunk.locate, row) for row in headers.tolist()])
        excused = {row: example(row) for row in sorted(columns.keys() & labelled)}
        bad_rows = np.union1d(bad_rows, headers)
        return replace(
            chunk, captions=captions, bad_rows=bad_rows, skipped=skipped, excused=excused
        )

    def _captions(self, cells: Cells) -> dict[int, str]:
        """The same for a column that is not needed, which may have a million different texts."""
        if _typed(cells, "number") is not None or _typed(cells, "date") is not None:
            return {}
        from gradfit.tables.cells.typed import as_text

        texts = as_text(cells)
        rows = find_labels(texts if len(texts) > _FIRST_ROWS else texts.to_pylist())
        return {row: spelling.trimmed(texts[row].as_py()) for row in rows}

    def _numbers(
        self, index: int, name: str, column: Column, cells: Cells, na_values: Sequence[str]
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """A column's numbers or dates, and which of its cells are neither that nor missing."""
        kind: Kind = "date" if column.kind == "date" else "number"
        if (values := _typed(cells, kind)) is None:
            from gradfit.tables.cells.typed import without

            values, stray = self._interpreter.read(index, name, column, without(na_values, cells))
            return (values if kind == "date" else _unmarked(values, na_values)), stray
        values = values if kind == "date" else _unmarked(values, na_values)
        return values, np.isinf(values)

    def _cells(self, part: LazyBlock) -> Any:
        import pyarrow as pa

        from gradfit.tables.cells.typed import as_text

        columns = part.load(dict.fromkeys(self.names, "text")).columns
        return pa.Table.from_arrays([as_text(columns[name]) for name in self.names], self.names)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _typed(cells: Cells, kind: Kind) -> NDArray[Any] | None:
    """The values of a column whose type is of this kind."""
    if isinstance(cells, np.ndarray):
        return numpy_numbers(cells, kind)
    from gradfit.tables.cells.typed import typed_numbers

    return typed_numbers(cells, kind)


def _labels(cells: Cells, na_values: Sequence[str] = (), only_keys: bool = False) -> Labels:
    from gradfit.tables.cells.typed import as_labels

    return as_labels(cells, na_values, only_keys)


def _unmarked(values: NDArray[Any], na_values: Sequence[str]) -> NDArray[Any]:
    """With NaN for the numbers that mean missing, however they were written: -200 or -200.0."""
    for text in na_values:
        try:
            marker = float(text.replace(",", ".") if spelling.mark_shown(text) == "," else text)
        except ValueError:
            continue
        with np.errstate(over="ignore"):
            if (is_marker := values == marker).any():
                values = np.where(is_marker, np.nan, values)
    return values


def _without_bad_cells(chunk: Chunk) -> Chunk:
    is_bad = np.isin(np.arange(chunk.n_rows), chunk.bad_rows)
    numbers = {name: np.where(is_bad, np.nan, each) for name, each in chunk.numbers.items()}
    labels = {name: _emptied(each, is_bad) for name, each in chunk.labels.items()}
    return replace(chunk, numbers=numbers, labels=labels)


def _emptied(column: Labels, rows: NDArray[np.bool_]) -> Labels:
    levels = [*column.levels, ""]
    used, codes = np.unique(np.where(rows, levels.index(""), column.codes), return_inverse=True)
    return Labels(codes, [levels[code] for code in used])


def _bad_cell(name: str, cell: str, locate: Callable[[int], Message], row: int) -> Message:
    return Message(
        "{where} ({cell:q} in column {name:q})", where=locate(row), cell=Private(cell), name=name
    )
