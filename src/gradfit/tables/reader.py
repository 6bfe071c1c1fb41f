"""The one table: any sources, one after the other, as typed chunks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gradfit import progress
from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.cells import spelling
from gradfit.tables.cells.values import numpy_numbers
from gradfit.tables.chunks import Chunk, Column, Kind, Labels, Reading
from gradfit.tables.source import Cells, Hint, LazyBlock, RawBlock, TableSource, option
from gradfit.tables.text.footer import is_total_label, total_labels
from gradfit.wording import quoted

if TYPE_CHECKING:
    from gradfit.tables.cells.interpreter import Interpreter

TaskList = Callable[[], Iterable[Callable[[], Chunk]]]
"""Lists the tasks for some consecutive chunks."""

_LABEL_ROWS = 1_000
_MOST_GROUPS = 100


class Reader:
    """A `InputTable` over sources that have the same columns.

    NumPy columns pass straight through. Arrow is imported only when another kind turns up.
    """

    def __init__(self, sources: Sequence[TableSource], reading: Reading) -> None:
        self._sources, self._reading = sources, reading
        self.names = sources[0].outline.names
        self.has_header = sources[0].outline.has_header

    def check_date_format(self) -> None:
        """Refuse a format that no column has."""
        if self._reading.date_format is not None:
            self._interpreter.check_format_is_used(self._reading.date_format)

    @cached_property
    def _interpreter(self) -> "Interpreter":
        from gradfit.tables.cells.interpreter import Interpreter

        return Interpreter(self._sources, self._reading)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the layout skipped, and on what `describe` has had to assume."""
        assumed = self._interpreter.notes if "_interpreter" in vars(self) else ()
        return [*(note for source in self._sources for note in source.outline.notes), *assumed]

    @property
    def n_bytes(self) -> int | None:
        sizes = [source.outline.n_bytes for source in self._sources]
        return None if None in sizes else sum(filter(None, sizes))

    @cached_property
    def has_row_labels(self) -> bool:
        if not self._sources[0].outline.first_is_unnamed:
            return False
        labels = self._first_cells(self.names[0])
        return len(set(labels)) == len(labels)

    def grouping(self, names: Sequence[str]) -> list[str]:
        texts = self._texts(names)
        return [name for name in texts if _may_label_totals([*{*self._first_cells(name)}])]

    def _texts(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that may hold text."""
        kinds = self._sources[0].outline.kinds
        return [name for name in names if kinds.get(name, "text") == "text"]

    def _first_cells(self, name: str) -> list[str]:
        from gradfit.tables.cells.typed import as_text

        texts: list[str] = []
        for part in self._sources[0].parts("sample", [name]):
            cells = part.load({name: "text"}).columns[name]
            texts += as_text(cells[: _LABEL_ROWS - len(texts)]).to_pylist()
            if len(texts) == _LABEL_ROWS:
                break
        return texts

    @property
    def n_rows(self) -> int | None:
        counts = [getattr(source, "_n_rows", None) for source in self._sources]
        return None if None in counts else sum(filter(None, counts))

    def count_distinct(self, names: Sequence[str], n_rows: int) -> dict[str, tuple[int, int]]:
        import pyarrow as pa

        from gradfit.tables.cells.typed import as_text

        pieces: dict[str, list[Cells]] = {name: [] for name in names}
        seen = 0
        for part in (part for source in self._sources for part in source.parts("sample", names)):
            block = part.load(dict.fromkeys(names, "text"))
            for name, found in pieces.items():
                found.append(as_text(block.columns[name][: n_rows - seen]).cast(pa.large_string()))
            if (seen := min(seen + block.n_rows, n_rows)) == n_rows:
                break
        columns = {name: pa.chunked_array(pieces[name], pa.large_string()) for name in names}
        return {name: (len(cells.unique()), seen) for name, cells in columns.items()}

    def transpose_advice(self, name: str | None = None) -> Message | None:
        if name not in self._first_cells(self.names[0]):
            return None
        return Message("If the variables are in rows, give transpose=True (--transpose).")

    def describe(
        self, names: Sequence[str], categorical: Collection[str] = ()
    ) -> dict[str, Column]:
        found = self._describe([name for name in names if name not in categorical])
        return {name: found.get(name, Column("text")) for name in names}

    def _describe(self, names: Sequence[str]) -> dict[str, Column]:
        declared = self._sources[0].outline.kinds
        if all(name in declared for name in names):
            return {name: Column(declared[name]) for name in names}
        return self._interpreter.describe(names)

    def tasks(
        self, wanted: Mapping[str, Column], *, cells: bool = False
    ) -> Iterator[Callable[[], Chunk]]:
        sizes = [source.outline.n_bytes or 1 for source in self._sources]
        total, done = sum(sizes), 0
        for index, size in enumerate(sizes):
            for part in self._sources[index].parts("stream", self.names if cells else [*wanted]):
                progress.report("Reading", done + part.progress * size, total)
                yield self.task(index, part, wanted, cells)
            done += size

    def portable_runs(self, wanted: Mapping[str, Column]) -> list[TaskList]:
        """Work for other processes. Each run pickles, and names a stretch of a file, not its rows.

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
        faults: list[tuple[int, str]] = []
        for name, column in wanted.items():
            if column.kind == "caption":
                continue
            if column.kind == "text":
                from gradfit.tables.cells.typed import as_labels

                labels[name] = as_labels(block.columns[name])
                continue
            numbers[name], stray = self._numbers(index, name, column, block.columns[name])
            if stray.any():
                faults.append((int(stray.argmax()), name))
        if faults:
            row, name = min(faults, key=lambda fault: fault[0])
            raise _stray_cell(part.load({name: "text"}), row, name, wanted[name])
        written = self._cells(part) if cells else None
        return Chunk(block.n_rows, numbers, labels, block.locate, block.notes, written)

    def _numbers(
        self, index: int, name: str, column: Column, cells: Cells
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        kind: Kind = "date" if column.kind == "date" else "number"
        if isinstance(cells, np.ndarray) and (values := numpy_numbers(cells, kind)) is not None:
            return values, np.isinf(values)
        from gradfit.tables.cells.typed import as_text, typed_numbers

        if not isinstance(cells, np.ndarray) and (values := typed_numbers(cells, kind)) is not None:
            return values, np.isinf(values)
        return self._interpreter.read(index, name, column, as_text(cells))

    def _cells(self, part: LazyBlock) -> Any:
        import pyarrow as pa

        from gradfit.tables.cells.typed import as_text

        columns = part.load(dict.fromkeys(self.names, "text")).columns
        return pa.Table.from_arrays([as_text(columns[name]) for name in self.names], self.names)


def _may_label_totals(texts: Sequence[str]) -> bool:
    is_few_words = len(texts) <= _MOST_GROUPS and not any(map(spelling.is_number, texts))
    return is_few_words or bool(total_labels(texts))


def _stray_cell(block: RawBlock, row: int, name: str, column: Column) -> DataError:
    from gradfit.tables.cells.typed import as_text

    text = spelling.trimmed(as_text(block.columns[name][row : row + 1])[0].as_py())
    what = f"the text {quoted(text)}"
    advice = "Correct it, or fit the column as categorical (--categorical)."
    if text == spelling.UNCALCULATED:
        what = "a formula with no saved value"
        advice = "Open the workbook in a spreadsheet program and save it again."
    elif is_total_label(text):
        advice = "If that row adds up others, remove it."
    elif column.kind == "date":
        what = f"{quoted(text)}, which does not read as one of its dates,"
        advice = f"Correct it, give {option('date_format')}, or fit the column as categorical."
    elif spelling.is_failed_number(text) or ("e" in text.lower() and spelling.is_number(text)):
        what = f"{quoted(text)}, which is not a finite number,"
        advice = "Correct it, or empty the cell to mark it as missing."
    elif spelling.mark_shown(spelling.narrowed(text)):
        what = f"{quoted(text)}, whose decimal mark is not the column's,"
        advice = f"Correct it, give {option('decimal')}, or fit the column as categorical."
    return DataError(f"Column {quoted(name)} has {what} in {block.locate(row)}. {advice}")
