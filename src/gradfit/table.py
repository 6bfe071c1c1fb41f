"""The one type of every result that is a table."""

import math
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.grid import Grid
from gradfit.language import in_own_language
from gradfit.messages import Message, current_language
from gradfit.wording import encodable, number

_MOST_SHOWN_ROWS, _MOST_SHOWN_COLUMNS = 60, 16


class Table:
    """Named columns of equal length. Printing abridges a large one; nothing else does.

    >>> table = Table({"term": ["area", "age"], "coef": [2394.74, -1024.2]})
    >>> len(table), table.columns, table["coef"]
    (2, ['term', 'coef'], array([ 2394.74, -1024.2 ]))
    >>> table.to_dict()
    {'term': ['area', 'age'], 'coef': [2394.74, -1024.2]}
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns = {name: _as_column(values) for name, values in columns.items()}
        self.language = current_language()

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def __iter__(self) -> Iterator[str]:
        """The names of the columns, as a pandas frame gives them."""
        return iter(self._columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise KeyError(
                Message(
                    "There is no column {name:q}. The columns are {names:q}.",
                    name=name,
                    names=self.columns,
                ).reworded(self.language)
            )
        return self._columns[name]

    @in_own_language
    def head(self, n_rows: int) -> "Table":
        return Table({name: values[:n_rows] for name, values in self._columns.items()})

    def to_dict(self) -> dict[str, list[Any]]:
        """Each column as a list of strict JSON data, with None for what is not finite."""
        return {name: strict_json(values) for name, values in self._columns.items()}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._columns)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """For `pyarrow.table`, `polars.DataFrame` and DuckDB."""
        import pyarrow

        return pyarrow.table(self._columns).__arrow_c_stream__(requested_schema)

    def text(self, all: bool = False) -> str:
        """As it prints or, with `all`, with every row and column."""
        grid, size = self._grid(all)
        return "\n".join(filter(None, [grid.text(), encodable(size)]))

    __repr__ = text

    def _repr_html_(self) -> str:
        grid, size = self._grid(all=False)
        return grid.html() + (size and f"<p>{escape(size)}</p>")

    @in_own_language
    def _grid(self, all: bool) -> tuple[Grid, str]:
        """The cells to show, and the table's size if they are not all of it."""
        names, n_rows = self.columns, len(self)
        rows = _shown(n_rows, n_rows if all else _MOST_SHOWN_ROWS)
        columns = _shown(len(names), len(names) if all else _MOST_SHOWN_COLUMNS)
        values = [None if at is None else self._columns[names[at]] for at in columns]
        grid = Grid(
            ["…" if at is None else names[at] for at in columns],
            [
                ["…" if row is None or each is None else _cell(each[row]) for each in values]
                for row in rows
            ],
            [at for at, each in enumerate(values) if each is not None and each.dtype == object],
        )
        size = Message("{n:# row|# rows}, {k:# column|# columns}", n=n_rows, k=len(names))
        return grid, size if None in rows or None in columns else ""


def strict_json(value: Any) -> Any:
    """Arrays become lists, and numbers that JSON lacks become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: strict_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_column(values: Any) -> NDArray[Any]:
    # NumPy's own strings would each take the room of the longest.
    is_text = isinstance(values, list | tuple) and any(isinstance(each, str) for each in values)
    return np.asarray(values, dtype=object if is_text else None)


def _shown(count: int, most: int) -> list[int | None]:
    """Every position, or those at both ends with None for the gap between them."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number(float(value))
    return "" if value is None else str(value)
