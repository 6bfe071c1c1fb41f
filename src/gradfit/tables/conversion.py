"""Turn a block of raw cells into a typed chunk, and deal with the cells that cannot be read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.messages import Message, Private
from gradfit.tables.cells import Cells, faults, spelling
from gradfit.tables.cells.summary_labels import find_labels, labelled_rows
from gradfit.tables.cells.values import numpy_numbers, without_markers
from gradfit.tables.chunks import Chunk, Column, Kind, Labels
from gradfit.tables.source import Hint, LazyBlock, Request

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Conversion:
    request: Request
    wanted: Mapping[str, Column]
    read_text: Callable[[str, Column, Cells], tuple[NDArray[Any], Mask]]
    """`Interpreter.read`, for the source that the blocks come from."""
    echoed: Sequence[str] | None
    """The columns to keep as they were written, in `Chunk.cells`."""

    def chunk(self, part: LazyBlock, hints: Mapping[str, Hint]) -> Chunk:
        block = part.load(hints)
        numbers: dict[str, NDArray[Any]] = {}
        labels: dict[str, Labels] = {}
        strays: dict[str, NDArray[np.intp]] = {}
        captions: dict[int, str] = {}
        for name, column in self.wanted.items():
            cells = block.columns[name]
            na_values = (*self.request.reading.na_values, *(column.na_values or ()))
            if column.kind == "caption":
                captions = _captions(cells) | captions
            elif column.kind == "text":
                labels[name] = _labels(cells, na_values, column.only_keys)
            else:
                numbers[name], is_stray = self._numbers(name, column, cells, na_values)
                if np.count_nonzero(is_stray):
                    strays[name] = np.flatnonzero(is_stray)
                    numbers[name] = np.where(is_stray, np.nan, numbers[name])
        chunk = Chunk(
            block.n_rows, numbers, labels, block.locate, block.notes,
            None if self.echoed is None else _as_written(part, self.echoed),
            captions, block.bad_rows, skipped=block.skipped,
        )  # fmt: skip
        return self._with_strays(chunk, part, strays) if strays else chunk

    def _numbers(
        self, name: str, column: Column, cells: Cells, na_values: Sequence[str]
    ) -> tuple[NDArray[Any], Mask]:
        """A column's numbers or dates, and its strays: the cells that are not that, nor missing."""
        kind: Kind = "date" if column.kind == "date" else "number"
        if (values := typed_values(cells, kind, na_values)) is not None:
            return values, np.isinf(values)
        from gradfit.tables.cells.typed import without

        values, is_stray = self.read_text(name, column, without(na_values, cells))
        return (values if kind == "date" else without_markers(values, na_values)), is_stray

    def _with_strays(
        self, chunk: Chunk, part: LazyBlock, strays: Mapping[str, NDArray[np.intp]]
    ) -> Chunk:
        """A stray cell is part of a repeated header, or else makes its row bad."""
        loaded = part.load(dict.fromkeys(strays, "text")).columns
        written = {name: _labels(loaded[name]) for name in strays}
        captions = dict(chunk.captions)
        for name, rows in strays.items():
            found = labelled_rows(written[name])
            captions = {row: found[row] for row in rows.tolist() if row in found} | captions
        # A frame that was read from files joined end to end has their headers among its rows.
        headers = reduce(np.intersect1d, strays.values())
        for name, column in {**chunk.labels, **written}.items():
            own = [code for code, text in enumerate(column.levels) if text.lstrip("\ufeff") == name]
            headers = headers[np.isin(column.codes[headers], own)]
        first_strays = {
            row: (name, written[name].levels[written[name].codes[row]])
            for name in reversed([*strays])
            for row in np.setdiff1d(strays[name], headers).tolist()
        }
        # A summary row may hold anything, such as "12 shops" in a column of numbers.
        labelled = {*captions}.union(*map(labelled_rows, chunk.labels.values()))
        bad = sorted(first_strays.keys() - labelled)
        if bad and not self.request.reading.skip_bad_rows:
            (name, cell), where = first_strays[bad[0]], chunk.locate(bad[0])
            is_new = self.request.expect is not None
            raise faults.stray_cell(name, self.wanted[name], cell, where, is_new=is_new)
        places = {row: partial(_bad_cell, *x, chunk.locate, row) for row, x in first_strays.items()}
        # A bad row keeps its other numbers, since a total below it includes them.
        return replace(
            chunk,
            labels={name: _emptied(x, [*bad, *headers]) for name, x in chunk.labels.items()},
            captions=captions,
            bad_rows={**places, **chunk.bad_rows},
            header_rows=headers.tolist(),
        )


def typed_values(cells: Cells, kind: Kind, na_values: Sequence[str] = ()) -> NDArray[Any] | None:
    """The values of a column whose type is of this kind. None for any other column."""
    if isinstance(cells, np.ndarray):
        values = numpy_numbers(cells, kind)
    else:
        from gradfit.tables.cells.typed import typed_numbers

        values = typed_numbers(cells, kind)
    return values if values is None or kind == "date" else without_markers(values, na_values)


def _labels(cells: Cells, na_values: Sequence[str] = (), only_keys: bool = False) -> Labels:
    from gradfit.tables.cells.typed import as_labels

    return as_labels(cells, na_values, only_keys)


def _captions(cells: Cells) -> dict[int, str]:
    """The labelled rows of a column. It is not made into levels, as it may have millions."""
    if typed_values(cells, "number") is not None or typed_values(cells, "date") is not None:
        return {}
    from gradfit.tables.cells.typed import as_text

    texts = as_text(cells)
    return {row: spelling.trimmed(texts[row].as_py()) for row in find_labels(texts)}


def _as_written(part: LazyBlock, names: Sequence[str]) -> Any:
    import pyarrow as pa

    from gradfit.tables.cells.typed import as_text

    columns = part.load(dict.fromkeys(names, "text")).columns
    return pa.Table.from_arrays([as_text(columns[name]) for name in names], names)


def _emptied(column: Labels, rows: list[int]) -> Labels:
    levels, codes = [*column.levels, ""], column.codes.astype(np.intp)
    codes[rows] = levels.index("")
    used, codes = np.unique(codes, return_inverse=True)
    return Labels(codes, [levels[code] for code in used])


def _bad_cell(name: str, cell: str, locate: Callable[[int], Message], row: int) -> Message:
    return Message(
        "{where} ({cell:q} in column {name:q})", where=locate(row), cell=Private(cell), name=name
    )
