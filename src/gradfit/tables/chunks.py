"""What every kind of table offers: names, a kind for each column, and typed chunks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from gradfit import schema

Kind = Literal["number", "date", "text", "empty"]


@dataclass(frozen=True)
class Reading:
    """How to read a file. None means: tell from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_format: str | None = None
    na_values: Sequence[str] = ()
    skip_bad_rows: bool = False
    transpose: bool = False


@dataclass(frozen=True)
class Column:
    """How one column is read. A model keeps this, to read new rows as it read the old."""

    kind: Kind
    day_first: bool | None = None
    """For dates such as 03/04/2024: which comes first, if that is known."""


COLUMN = schema.section(
    Column, kind=schema.one_of("number", "date", "text"), day_first=schema.BOOLEAN
)
"""How a model file holds it."""


@dataclass(frozen=True)
class Labels:
    """A chunk of a text column: row `i` holds `levels[codes[i]]`. An empty cell is ""."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[str]


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows of a table, typed."""

    n_rows: int
    numbers: Mapping[str, NDArray[Any]]
    """Number and date columns: finite, or NaN where missing. Dates are days since 1970-01-01."""
    labels: Mapping[str, Labels]
    locate: Callable[[int], str]
    """Where a row of this chunk is, such as `line 418 of houses.csv`. It may be slow."""
    notes: tuple[str, ...] = ()
    """Sentences on what was skipped here, such as a totals row."""
    cells: Any = None
    """If asked for: every column as the user wrote it, as an Arrow table of strings."""


class InputTable(Protocol):
    """A restartable source of chunks."""

    @property
    def names(self) -> Sequence[str]:
        """Column names, all distinct. Nameless columns are x1, x2, ... by position."""

    @property
    def has_header(self) -> bool: ...

    @property
    def has_row_labels(self) -> bool:
        """Whether the first column has a blank name in a header, and distinct values."""

    @property
    def notes(self) -> Sequence[str]:
        """Sentences on what the layout skipped."""

    @property
    def n_bytes(self) -> int | None:
        """Roughly how much there is to read, unpacked. None if it is already in memory."""

    def grouping(self, names: Sequence[str]) -> list[str]:
        """Those of these columns whose first rows have a few words, or one such as `Subtotal`."""

    def describe(self, names: Sequence[str]) -> dict[str, Column]:
        """What these columns hold. It reads past the first rows only while they leave a doubt."""

    def tasks(
        self, wanted: Mapping[str, Column], *, cells: bool = False
    ) -> Iterator[Callable[[], Chunk]]:
        """One task for each chunk, in row order, from the start.

        Listing the tasks is the sequential part of reading. The tasks do the rest, in any thread.
        """
