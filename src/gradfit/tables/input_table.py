"""One table, made of any sources with the same columns: what it holds, and its typed chunks."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from gradfit import progress
from gradfit.cached import cached_property
from gradfit.messages import Message
from gradfit.tables.cells import Cells, spelling
from gradfit.tables.cells.summary_labels import find_labels
from gradfit.tables.cells.values import PACKED, are_packed_dates
from gradfit.tables.chunks import Chunk, Column, Kind
from gradfit.tables.conversion import Conversion, typed_values
from gradfit.tables.source import Hint, LazyBlock, Request, TableSource

if TYPE_CHECKING:
    from gradfit.tables.cells.interpreter import Interpreter

TaskList = Callable[[], Iterable[Callable[[], Chunk]]]
"""Lists the tasks for some consecutive chunks."""

_FIRST_ROWS = 1_000
_MOST_GROUPS = 100
_PERIOD = re.compile(r"(FY ?|Q\d )?(19|20)\d\d|\d\d?月")
_DECLARED: dict[str, Column] = {kind: Column(kind) for kind in get_args(Kind)}


class InputTable:
    """It can be read from the start any number of times.

    NumPy columns pass straight through. Arrow is imported only for a column of another kind.
    """

    def __init__(self, sources: Sequence[TableSource], request: Request) -> None:
        self._sources, self._request, self._reading = sources, request, request.reading
        self.names = sources[0].outline.names
        """All distinct. Nameless columns are x1, x2, ... by position."""
        self.has_header = sources[0].outline.has_header

    def with_late_units(self, found: Mapping[str, Any]) -> "InputTable":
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
        """What the layout skipped, and what `describe` has had to assume."""
        assumed = self._interpreter.notes if "_interpreter" in vars(self) else ()
        return [*(note for source in self._sources for note in source.outline.notes), *assumed]

    @property
    def n_bytes(self) -> int | None:
        """Roughly how much there is to read, unpacked. None if it is already in memory."""
        return _total([source.outline.n_bytes for source in self._sources])

    @property
    def n_rows(self) -> int | None:
        """None if only a pass could tell."""
        return _total([source.outline.n_rows for source in self._sources])

    @cached_property
    def has_row_labels(self) -> bool:
        """Whether the first column has a blank name in a header, and distinct values."""
        if not self._sources[0].outline.first_is_unnamed:
            return False
        labels = self._first_cells(self.names[0])
        return len(set(labels)) == len(labels)

    def caption_columns(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that may label summary rows, going by their first rows."""
        texts = [name for name in names if not self._is_typed(name)]
        found: list[str] = []
        for name, first in self._first_columns(texts) if texts else ():
            cells = [*map(spelling.trimmed, {*first})]
            has_numbers = any(map(spelling.is_number, cells))
            is_likely = not has_numbers and (len(cells) <= _MOST_GROUPS or not found)
            if is_likely or find_labels([cell for cell in cells if cell.strip("-.,0123456789")]):
                found.append(name)
        return found

    def _is_typed(self, name: str) -> bool:
        """Whether a column has a numeric or date type, and is not text that may spell numbers."""
        return self._sources[0].outline.kinds.get(name) in ("number", "date")

    def _first_cells(self, name: str) -> list[str]:
        return next(self._first_columns([name]))[1]

    def _first_columns(self, names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        return self._interpreter.samplers[0].first_cells(names, _FIRST_ROWS)

    def count_distinct(self, names: Sequence[str], n_rows: int) -> dict[str, tuple[int, int]]:
        """How many different cells each column has in its first `n_rows`, and in how many rows."""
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
        """A sentence to add, if the columns are periods, or a name in `sought` is that of a row."""
        others = self.names[1:]
        if self._reading.transpose or len(others) < 2:
            return None
        are_periods = 2 * sum(map(bool, map(_PERIOD.match, others))) > len(others)
        if not (sought or are_periods) or self._is_typed(self.names[0]):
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
        """What these columns hold. It reads past the first rows only while they leave a doubt.

        Those that are also in `categorical` are text, whatever they hold.
        """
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

    def describe_keys(self, name: str) -> Column:
        """A column that only groups rows. Written numbers stay text, so that no digit is lost."""
        if self._is_typed(name) or self._interpreter.samplers[0].sample(name).is_boolean:
            return self.describe([name])[name]
        return replace(self.describe([name], [name])[name], only_keys=True)

    def _typed_dates(self, names: Sequence[str]) -> dict[str, Column]:
        """Those of these numeric columns that a text file's reader would take for dates."""
        if (date_format := self._reading.date_format) is not None:
            samples = self._interpreter.samplers[0].samples(names)
            column = Column("date", date_format=date_format)
            return {name: column for name, sample in samples.items() if sample.has_format}
        for part in self._sources[0].parts("sample", names) if names else ():
            block = part.load(dict.fromkeys(names, "text"))
            firsts = ((name, block.columns[name][:_FIRST_ROWS]) for name in names)
            return {
                name: Column("date", date_format=PACKED)
                for name, cells in firsts
                if (values := typed_values(cells, "number", self._reading.na_values)) is not None
                and are_packed_dates(values)
            }
        return {}

    def tasks(
        self, wanted: Mapping[str, Column], *, cells: bool = False
    ) -> Iterator[Callable[[], Chunk]]:
        """One task for each chunk, in row order, from the start.

        Listing the tasks is the sequential part of reading. The tasks do the rest, in any thread.
        """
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
            # Asked anew for each part, since an earlier one may have shown a decimal mark.
            hints = self._interpreter.hints(index, wanted)
        read_text = partial(self._read_text, index)
        echoed = self.names if cells else None
        return partial(Conversion(self._request, wanted, read_text, echoed).chunk, part, hints)

    def _read_text(self, index: int, name: str, column: Column, cells: Cells) -> Any:
        return self._interpreter.read(index, name, column, cells)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
