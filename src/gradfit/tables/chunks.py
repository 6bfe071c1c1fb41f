"""What every kind of table offers: names, a kind for each column, and typed chunks."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.messages import Message
from gradfit.tables.skipped import Example, Skipped

Kind = Literal["number", "date", "text", "empty", "caption"]
"""A column that is wanted as "caption" is only searched for labels: see `Chunk.captions`."""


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
    date_format: str | None = None
    decimal: str | None = None
    """The decimal mark, if the numbers were written as text and it is known."""
    unit: str | None = None
    """What the numbers share, such as `kg`, `万元` or `$`. With `%`, the values are fractions.

    It is "" for numbers that were written without one, and None for those that came with a type.
    """
    multiplied: bool | None = None
    """True if multipliers that differ, as in 810K and 1.2M, were multiplied out."""
    na_values: tuple[str, ...] | None = None
    is_format_1: bool | None = None
    """If so, each batch of new rows settles its own decimal mark and date order, where it can."""

    # The rest describes the table at hand, and is not saved.
    levels: tuple[str, ...] | None = field(default=None, compare=False)
    """Those of a categorical type: in their declared order, or sorted if they have none."""
    mostly_distinct: bool = field(default=False, compare=False)
    """Whether most of the first rows have a text of their own."""
    problem: Message | None = field(default=None, compare=False)
    """Why this text is neither numbers nor categories: its units cannot be converted."""
    is_feature: bool = field(default=False, compare=False)
    """Set by the caller if the column could be fitted as categories, so that errors may say so."""
    only_keys: bool = field(default=False, compare=False)
    """Set by the caller if texts only group the rows, so that a chunk's levels may repeat."""


COLUMN = schema.section(
    Column,
    kind=schema.one_of("number", "date", "text"),
    day_first=schema.BOOLEAN,
    date_format=schema.TEXT,
    decimal=schema.one_of(".", ","),
    unit=schema.TEXT,
    multiplied=schema.BOOLEAN,
    na_values=schema.list_of(schema.TEXT),
    is_format_1=schema.BOOLEAN,
)
"""How a model file holds it."""


class Texts(Sequence[str]):
    """An Arrow array of strings, which become Python's only if they are asked for."""

    def __init__(self, strings: Any) -> None:
        self.strings = strings
        self.keys: dict[bool, NDArray[np.int64]] = {}
        """Their keys, by whether case counts, since several roles may ask for them."""

    @cached_property
    def _listed(self) -> list[str]:
        return list(self.strings.to_pylist())

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, at: Any) -> Any:
        return self._listed[at]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)


def texts_at(texts: Sequence[str], places: NDArray[np.integer[Any]]) -> list[str]:
    if isinstance(texts, Texts):
        from gradfit.tables.arrow import from_numpy

        return list(texts.strings.take(from_numpy(places)).to_pylist())
    return [texts[at] for at in places.tolist()]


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
    locate: Callable[[int], Message]
    """Where a row of this chunk is, such as `line 418 of houses.csv`. It may be slow."""
    notes: tuple[Message, ...] = ()
    """What follows the table's last row, such as footnotes."""
    cells: Any = None
    """If asked for: every column as the user wrote it, as an Arrow table of strings."""
    captions: Mapping[int, str] = field(default_factory=dict)
    """The rows with a label, such as `Total`, in a column that is not read as text."""
    bad_rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """The rows that `skip_bad_rows` has emptied. They stay, so that the others keep their place."""
    skipped: Skipped = field(default_factory=Skipped)
    """The bad rows, and the lines that were no rows at all."""
    excused: Mapping[int, Example] = field(default_factory=dict)
    """Rows with a label and a cell that cannot be read. They are bad unless they are summaries."""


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
    def notes(self) -> Sequence[Message]:
        """What the layout skipped, and what `describe` has had to assume."""

    @property
    def n_bytes(self) -> int | None:
        """Roughly how much there is to read, unpacked. None if it is already in memory."""

    @property
    def n_rows(self) -> int | None:
        """None if only a pass could tell."""

    def grouping(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that may label summary rows, going by their first rows."""

    def is_stored_as_number(self, name: str) -> bool:
        """Whether a column has a numeric or date type, and is not text that may spell numbers."""

    def describe(
        self, names: Sequence[str], categorical: Collection[str] = ()
    ) -> dict[str, Column]:
        """What these columns hold. It reads past the first rows only while they leave a doubt.

        Those that are also in `categorical` are text, whatever they hold.
        """

    def count_distinct(self, names: Sequence[str], n_rows: int) -> dict[str, tuple[int, int]]:
        """How many different cells each column has in its first `n_rows`, and in how many rows."""

    def transpose_advice(self, sought: str = "") -> Message | None:
        """A sentence to add, if the columns are periods, or a name in `sought` is that of a row."""

    def tasks(
        self, wanted: Mapping[str, Column], *, cells: bool = False
    ) -> Iterator[Callable[[], Chunk]]:
        """One task for each chunk, in row order, from the start.

        Listing the tasks is the sequential part of reading. The tasks do the rest, in any thread.
        """
