"""How a table and its columns are read, and the typed chunks that come of it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.cached import cached_property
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
    """Whether it is from a model file of format 1, which does not record the decimal mark."""

    # The rest describes the table at hand, and is not saved.
    levels: tuple[str, ...] | None = field(default=None, compare=False)
    """The levels of a categorical type: in their declared order, or else sorted."""
    mostly_distinct: bool = field(default=False, compare=False)
    """Whether most of the first rows have a text of their own."""
    problem: Message | None = field(default=None, compare=False)
    """Why this text is neither numbers nor categories: its units cannot be converted."""
    is_feature: bool = field(default=False, compare=False)
    """Set by the caller if the column could be fitted as categories, so that errors may say so."""
    only_keys: bool = field(default=False, compare=False)
    """Set by the caller if texts only group or name rows, so that a chunk's levels may repeat."""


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
        """A cache for `label_keys`, by `match_case`, since several roles may use one column."""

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
    bad_rows: Mapping[int, Example] = field(default_factory=dict)
    """The rows that cannot be read. They stay, so that the other rows keep their positions."""
    header_rows: Sequence[int] = ()
    """The rows of a frame that repeat its column names. They stay too."""
    skipped: Skipped = field(default_factory=Skipped)
    """The lines that were no rows at all, such as comments."""

    def unread(self) -> NDArray[np.bool_]:
        """Which rows are bad, or repeat the header."""
        unread = np.zeros(self.n_rows, bool)
        unread[[*self.bad_rows, *self.header_rows]] = True
        return unread

    def all_skipped(self, summaries: Collection[int] = ()) -> Skipped:
        """`skipped` and the `unread` rows. A summary row is not bad, whatever its cells hold."""
        if not self.bad_rows and not self.header_rows:
            return self.skipped
        bad = [self.bad_rows[row] for row in sorted(self.bad_rows.keys() - {*summaries})]
        headers = [partial(self.locate, row) for row in self.header_rows]
        return self.skipped + Skipped.of("bad", bad) + Skipped.of("header", headers)
