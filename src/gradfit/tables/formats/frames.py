"""Tables that are already in memory: dicts, lists of rows, and pandas, Polars and Arrow frames."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.cells import Cells
from gradfit.tables.cells.values import from_objects, numpy_kind
from gradfit.tables.chunks import Kind, Reading
from gradfit.tables.source import Hint, LazyBlock, Outline, Purpose, RawBlock, name_columns

CHUNK_ROWS = 65_536
_FEW_ROWS = 10_000
_ROW_TYPES = (dict, Mapping)  # The first test is many times quicker than the second.
_BLANK_NAMES = ("", "Unnamed: 0")  # The second is what pandas makes of the first.


class FrameSource:
    """Columns in memory, handed out in slices."""

    def __init__(self, data: Any, reading: Reading, title: Message | None = None) -> None:
        title = title or Message("the data")
        keys, raw = _take_apart(data)
        has_header = not all(_is_position(key, at) for at, key in enumerate(keys))
        written = [str(key) if has_header else "" for key in keys]
        names = name_columns(written, title)
        if not names:
            raise DataError("There are no columns in {source}.", source=title)
        mark = reading.decimal or "."
        self._columns: dict[str, Cells] = {}
        kinds: dict[str, Kind] = {}
        marks: dict[str, str] = {}
        levels: dict[str, tuple[str, ...]] = {}
        for name, values in zip(names, raw, strict=True):
            self._columns[name], has_fractions = _column(name, values, mark)
            if kind := _declared_kind(self._columns[name]):
                kinds[name] = kind
            if kind == "text":
                from gradfit.tables.cells.typed import declared_levels

                if (declared := declared_levels(self._columns[name])) is not None:
                    levels[name] = declared
            if has_fractions:
                marks[name] = mark
        self._n_rows = _common_length(self._columns)
        unnamed = has_header and written[0].strip() in _BLANK_NAMES
        self.outline = Outline(
            title,
            names,
            has_header,
            unnamed,
            n_rows=self._n_rows,
            kinds=kinds,
            levels=levels,
            marks=marks,
        )

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        for start in range(0, self._n_rows, CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, self._n_rows)
            yield LazyBlock(partial(self._load, start, stop), stop / self._n_rows)

    def whole(self) -> LazyBlock:
        return LazyBlock(partial(self._load, 0, self._n_rows), 1.0)

    def _load(self, start: int, stop: int, hints: Mapping[str, Hint]) -> RawBlock:
        columns = {name: _in_one_piece(self._columns[name][start:stop]) for name in hints}
        return RawBlock(stop - start, columns, row_locator(self.outline.title, start))


def is_frame(data: object) -> bool:
    if isinstance(data, Mapping):
        return not hasattr(data, "tocsr")  # SciPy's dictionary-of-keys matrix is a dict.
    if isinstance(data, list | tuple):
        return len(data) > 0 and isinstance(data[0], Mapping)
    if _is(data, "pandas", "DataFrame") or _is(data, "polars", "LazyFrame"):
        return True
    is_column = _is(data, "pyarrow", "ChunkedArray") or type(data).__name__ == "Series"
    return hasattr(type(data), "__arrow_c_stream__") and not is_column


def row_locator(title: Message, start: int) -> Callable[[int], Message]:
    return partial(_locate, title, start)


def _locate(title: Message, start: int, row: int) -> Message:
    return Message("row {n} of {source}", n=start + row + 1, source=title)


def _is(data: object, module: str, name: str) -> bool:
    """An instance test that imports nothing."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _is_position(key: object, position: int) -> bool:
    return isinstance(key, int | np.integer) and bool(key == position)


def _take_apart(data: Any) -> tuple[list[Any], list[Any]]:
    """A table's column names and its columns, as they come."""
    if isinstance(data, Mapping):
        return list(data), list(data.values())
    if isinstance(data, list | tuple):
        for number, row in enumerate(data, 1):
            if not isinstance(row, _ROW_TYPES):
                raise DataError(
                    "Row {n} is not a dict like the first. Make each row one.", n=number
                )
        keys = list(dict.fromkeys(chain.from_iterable(data)))
        return keys, [[row.get(key) for row in data] for key in keys]
    if _is(data, "pandas", "DataFrame"):
        # On few rows, even a copy takes less time than making a Series of each column.
        dtype, *others = set(data.dtypes.tolist()) or [None]
        if len(data) <= _FEW_ROWS and isinstance(dtype, np.dtype) and not others:
            return data.columns.tolist(), list(data.to_numpy().T)
        return data.columns.tolist(), [series for _, series in data.items()]
    import pyarrow as pa

    if _is(data, "polars", "LazyFrame"):
        data = data.collect()
    if _is(data, "polars", "DataFrame"):
        return data.columns, data.get_columns()
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise DataError(
            "The data cannot be read as a table: {reason}", reason=str(error)
        ) from error
    return table.column_names, table.columns


def _column(name: str, values: Any, mark: str) -> tuple[Cells, bool]:
    """One column as cells, and whether fractions in it had to be written out as text."""
    if _is(values, "pandas", "Series") or _is(values, "pandas", "Index"):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else _extension(values)
    elif _is(values, "pandas", "Categorical"):
        values = _extension(values)
    elif _is(values, "polars", "Series"):
        is_foreign = values.dtype.is_object() or str(values.dtype).endswith(
            "Int128"
        )  # Arrow lacks these.
        values = values.to_list() if is_foreign else values.to_arrow()
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if not isinstance(values, np.ndarray | list):
        if _is(values, "pyarrow", "Array") or _is(values, "pyarrow", "ChunkedArray"):
            return values, False
        if isinstance(values, Mapping | set | frozenset):
            raise DataError("Column {name:q} has no row order. Give it as a list.", name=name)
        if hasattr(values, "__array__"):
            values = np.asarray(values)
        else:
            is_scalar = isinstance(values, str | bytes) or not isinstance(values, Iterable)
            values = [values] if is_scalar else list(values)
    if isinstance(values, np.ndarray):
        if values.ndim > 1 and values.shape[1:] != (1,):
            raise DataError(
                "Column {name:q} has the shape {shape}. Make it flat.",
                name=name,
                shape=str(values.shape),
            )
        values = np.asarray(values).reshape(-1)
        if values.dtype.kind in "biufMm":
            dtype = float if values.dtype.itemsize > 8 else values.dtype.newbyteorder("=")
            return values.astype(dtype, copy=False), False
        values = values.tolist()
    if values and isinstance(values[0], list | tuple | np.ndarray):
        raise DataError(
            "Column {name:q} has a list in each row. Give one value for each.", name=name
        )
    return from_objects(values, mark)


def _extension(values: Any) -> Any:
    """A pandas column of one of pandas' own types, as an Arrow array if Arrow has the type."""
    import pyarrow as pa

    try:
        array = pa.array(values)
    except (pa.ArrowException, TypeError, ValueError):  # Sparse, or categories of mixed types.
        return values.tolist()
    if isinstance(array, pa.DictionaryArray):
        levels = array.dictionary
        if isinstance(levels.type, pa.BaseExtensionType):  # Intervals, or periods.
            levels = getattr(values, "cat", values).categories.astype(str).tolist()
        # pandas keeps its categories in their declared order, even if it calls them unordered.
        return pa.DictionaryArray.from_arrays(array.indices, levels, ordered=True)
    return values.tolist() if isinstance(array.type, pa.BaseExtensionType) else array


def _declared_kind(cells: Cells) -> Kind | None:
    if isinstance(cells, np.ndarray):
        is_float = cells.dtype.kind == "f"
        is_empty = is_float and np.isnan(cells[:1]).all() and np.isnan(cells).all()
        return "empty" if is_empty else numpy_kind(cells)
    from gradfit.tables.cells.typed import declared_kind

    return "empty" if cells.null_count == len(cells) else declared_kind(cells.type)


def _in_one_piece(cells: Cells) -> Cells:
    if isinstance(cells, np.ndarray):
        return cells
    from gradfit.tables.arrow import whole

    return whole(cells)


def _common_length(columns: Mapping[str, Sequence[Any]]) -> int:
    first, *others = columns
    n_rows = len(columns[first])
    for name in others:
        if len(columns[name]) != n_rows:
            raise DataError(
                "Column {name:q} has {n:# value|# values}, but {first:q} has {n_rows}. "
                "Give every column one value for each row.",
                name=name,
                n=len(columns[name]),
                first=first,
                n_rows=n_rows,
            )
    return n_rows
