"""What a file format or a frame has to supply. Typing the cells is common to them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.cells import Cells
from gradfit.tables.cells.units import Usage
from gradfit.tables.chunks import Column, Kind, Reading
from gradfit.tables.skipped import Example, Skipped

MAX_COLUMNS = 100_000

Hint = Literal["text", "labels", "whole", ".", ","]
"""What a column will probably turn out to hold: "." and "," are plain numbers with that mark.

A source that has to parse its cells may use this to save time. "text" asks for them as written.
"""

Purpose = Literal["sample", "stream", "portable"]
"""What blocks are for: small ones to sample, ones that suit a thread, or large ones for workers.

A portable block holds only its place in the file, so that it is cheap to send.
"""


class LateUnitError(DataError):
    """Ends a pass that met a unit which the column's first rows lacked. The caller starts again."""

    found: Mapping[str, Mapping[str, Usage]]


class InapplicableOptionError(DataError):
    """A reading option can have no effect on this table."""

    option: str

    @classmethod
    def of(cls, option: str, message: Message) -> "InapplicableOptionError":
        error = cls(message)
        error.option = option
        return error


class Request(NamedTuple):
    """What the caller says about a table that is to be opened."""

    reading: Reading
    expect: Mapping[str, Column] | None = None
    """A model's columns, in order, if the rows are new to that model."""
    late_units: Mapping[str, Mapping[str, Usage]] | None = None
    """By column, the units that reading has met below the rows from which it was described.

    Unless this is None, such a unit in any other column raises `LateUnitError`.
    """


@dataclass(frozen=True)
class RawBlock:
    """Consecutive data rows, as the source holds them."""

    n_rows: int
    columns: Mapping[str, Cells]
    locate: Callable[[int], Message]
    notes: tuple[Message, ...] = ()
    bad_rows: Mapping[int, Example] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=Skipped)


@dataclass(frozen=True)
class LazyBlock:
    """A block that is yet to be loaded."""

    load: Callable[[Mapping[str, Hint]], RawBlock]
    progress: float
    """The share of the source that has been read by the end of this part."""


@dataclass(frozen=True)
class Outline:
    """All that is known of a source before its cells are looked at."""

    title: Message
    """What messages call the source."""
    names: Sequence[str]
    has_header: bool
    first_is_unnamed: bool = False
    notes: Sequence[Message] = ()
    n_bytes: int | None = None
    n_rows: int | None = None
    separator: str | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The columns whose type the source declares."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The levels of the columns that have a categorical type."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark of columns where typed numbers were written out among text."""
    is_sequential: bool = False
    """Whether a row can be reached only by reading all before it, as in a gzipped file."""
    is_transposed: bool = False

    @property
    def untyped(self) -> list[str]:
        return [name for name in self.names if name not in self.kinds]


class TableSource(Protocol):
    """One file or frame."""

    outline: Outline

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        """The data rows, from the start. Only these columns will be loaded."""


def name_columns(written: Sequence[str], where: Message) -> list[str]:
    """Distinct names for a header's cells. Blank ones become x1, x2, ... by position."""
    check_width(len(written), where)
    names = [" ".join(name.split()) if "\n" in name else name.strip() for name in written]
    taken: set[str] = set()
    for name in filter(None, names):
        if name in taken:
            raise DataError(
                "The column name {name:q} is repeated in {where}. Rename one of them.",
                name=name,
                where=where,
            )
        taken.add(name)
    for position, name in enumerate(names):
        if not name:
            name = f"x{position + 1}"
            while name in taken:
                name += "_"
            names[position] = name
    return names


def check_width(n_columns: int, where: Message) -> None:
    if n_columns > MAX_COLUMNS:
        raise DataError(
            "There are more than the limit of {most} columns in {where}. "
            "Keep fewer columns, or pass the data as a matrix.",
            most=MAX_COLUMNS,
            where=where,
        )


def no_table(title: Message) -> DataError:
    return DataError("There is no table in {source}: it is empty. Check the export.", source=title)


def refuse_options(reading: Reading, names: Sequence[str], reason: Message) -> None:
    """Raise if one of these options, which cannot take effect, is given."""
    for name in names:
        if getattr(reading, name) is not None:
            message = Message(
                "The option {name} (--{name}) does not apply. {reason} Leave it out.",
                name=name,
                reason=reason,
            )
            raise InapplicableOptionError.of(name, message)


def refuse_for_typed(reading: Reading, outline: Outline) -> None:
    """Raise if an option for text is given for a source whose columns have names and types."""
    reason = Message("The columns of {source} already have names.", source=outline.title)
    refuse_options(reading, ("encoding", "separator", "header", "sheet"), reason)
    if reading.decimal is not None and not outline.untyped:
        reason = Message("No numbers in {source} are written as text.", source=outline.title)
        refuse_options(reading, ["decimal"], reason)
