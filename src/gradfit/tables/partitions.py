"""A table that lives elsewhere as pandas frames, such as the partitions of a Dask frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.errors import DataError
from gradfit.tables.chunks import Chunk, Column, Reading
from gradfit.tables.formats.frames import FrameSource
from gradfit.tables.opening import checked
from gradfit.tables.reader import Reader
from gradfit.tables.source import LazyBlock, Pace, refuse_for_typed
from gradfit.tables.text.footer import is_total_label


class _Heads:
    """The first rows of each partition, fetched once and only when they are reached."""

    def __init__(self, heads: Iterable[Any], reading: Reading) -> None:
        self._coming = (_source(frame, number, reading) for number, frame in enumerate(heads))
        self._fetched: list[FrameSource] = []
        first = next(self._sources(), None)
        if first is None:
            raise DataError("The data has no partitions. Give a frame that has rows.")
        # A column that is empty here may be filled further on, so its cells have to be looked at.
        kinds = {name: kind for name, kind in first.outline.kinds.items() if kind != "empty"}
        self.outline = replace(first.outline, title="the data", kinds=kinds)

    def _sources(self) -> Iterator[FrameSource]:
        yield from self._fetched
        for source in self._coming:
            self._fetched.append(source)
            yield source

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        for source in self._sources():
            yield from source.parts(pace, names)


class Partitions(Reader):
    """Describes itself from the partitions' heads, and has their rows typed where they are."""

    def converter(
        self, wanted: Mapping[str, Column], cells: bool = False, closing: int | None = None
    ) -> Callable[[Any, int], Chunk]:
        """A function that pickles, from a partition and its number (from 0) to one chunk.

        The partition numbered `closing` loses a last row of totals, as a local frame does.
        """
        untyped = set(self._sources[0].outline.untyped)
        numeric = [name for name in wanted if name in untyped and wanted[name].kind == "number"]
        marks = self._interpreter.marks(numeric) if numeric else {}
        texts = self._texts(self.names) if closing is not None else []
        # In a short table the sample ends in the closing row, which cannot vouch for itself.
        above = (cell for name in texts for cell in self._first_cells(name)[:-1])
        levels = set(filter(is_total_label, above))
        return partial(_convert, self._reading, marks, dict(wanted), cells, closing, levels)


def open_partitions(
    heads: Callable[[], Iterable[Any]], reading: Reading, expect: Any = None, is_label: Any = None
) -> Partitions:
    """`heads()` yields the first rows of each partition. Later ones are taken only in doubt."""
    reading = checked(reading)
    source = _Heads(heads(), reading)
    refuse_for_typed(reading, source.outline)
    table = Partitions([source], reading)
    table.check_date_format()
    return table


def _source(frame: Any, number: int, reading: Reading, keep_total: bool = True) -> FrameSource:
    title = f"partition {number} of the data"
    return FrameSource(frame, reading, keep_total=keep_total, title=title)


def _convert(
    reading: Reading,
    marks: Mapping[str, str],
    wanted: Mapping[str, Column],
    cells: bool,
    closing: int | None,
    total_levels: set[str],
    frame: Any,
    number: int,
) -> Chunk:
    keep_total = number != closing or bool(frame.tail(1).isin(total_levels).any(axis=None))
    source = _source(frame, number, reading, keep_total)
    source.outline = replace(source.outline, marks={**marks, **source.outline.marks})
    chunk = Reader([source], reading).task(0, source.whole(), wanted, cells)()
    return replace(chunk, notes=(*source.outline.notes, *chunk.notes))
