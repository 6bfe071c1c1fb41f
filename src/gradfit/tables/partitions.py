"""A table that lives elsewhere as pandas frames, such as the partitions of a Dask frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.chunks import Chunk, Column, Reading
from gradfit.tables.formats.frames import FrameSource
from gradfit.tables.input_table import InputTable
from gradfit.tables.opening import checked
from gradfit.tables.source import LazyBlock, Purpose, Request, refuse_for_typed

Heads = Callable[[int], Iterable[Any]]
"""Yields the first `n` rows of each partition."""

_HEAD_ROWS = 1000


class _Heads:
    """The first rows of each partition, fetched once and only when they are reached."""

    def __init__(self, fetch: Heads, n_rows: int, reading: Reading) -> None:
        self.fetch = fetch
        self._coming = (_source(frame, at, reading) for at, frame in enumerate(fetch(n_rows)))
        self._fetched: list[FrameSource] = []
        first = next(self._sources(), None)
        if first is None:
            raise DataError("The data has no partitions. Give a frame that has rows.")
        # A column that is empty here may be filled further on, so its cells have to be looked at.
        kinds = {name: kind for name, kind in first.outline.kinds.items() if kind != "empty"}
        self.outline = replace(first.outline, title=Message("the data"), kinds=kinds, n_rows=None)

    def _sources(self) -> Iterator[FrameSource]:
        yield from self._fetched
        for source in self._coming:
            self._fetched.append(source)
            yield source

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        for source in self._sources():
            yield from source.parts(purpose, names)


class Partitions(InputTable):
    """Its columns are described from the partitions' first rows. Workers convert the rest."""

    def count_distinct(self, names: Sequence[str], n_rows: int) -> dict[str, tuple[int, int]]:
        heads = self._sources[0]
        assert isinstance(heads, _Heads)
        if n_rows > _HEAD_ROWS:
            heads = _Heads(heads.fetch, n_rows, self._reading)
        return InputTable([heads], self._request).count_distinct(names, n_rows)

    def converter(
        self, wanted: Mapping[str, Column], cells: bool = False
    ) -> Callable[[Any, int], Chunk]:
        """A function that pickles, from a partition and its number (from 0) to one chunk."""
        untyped = set(self._sources[0].outline.untyped)
        numeric = [name for name in wanted if name in untyped and wanted[name].kind == "number"]
        marks = self._interpreter.marks({name: wanted[name] for name in numeric}) if numeric else {}
        return partial(_convert, self._request, marks, dict(wanted), cells)


def open_partitions(
    heads: Heads, reading: Reading, expect: Mapping[str, Column] | None = None
) -> Partitions:
    """Later partitions are fetched only if the first does not show what a column holds."""
    reading = checked(reading)
    if reading.transpose:
        raise DataError("transpose needs the whole table in memory. Call compute() on the frame.")
    source = _Heads(heads, _HEAD_ROWS, reading)
    refuse_for_typed(reading, source.outline)
    table = Partitions([source], Request(reading, expect))
    table.check_date_format()
    return table


def _source(frame: Any, number: int, reading: Reading) -> FrameSource:
    return FrameSource(frame, reading, Message("partition {n} of the data", n=number))


def _convert(
    request: Request,
    marks: Mapping[str, str],
    wanted: Mapping[str, Column],
    cells: bool,
    frame: Any,
    number: int,
) -> Chunk:
    source = _source(frame, number, request.reading)
    source.outline = replace(source.outline, marks={**marks, **source.outline.marks})
    return InputTable([source], request).task(0, source.whole(), wanted, cells)()
