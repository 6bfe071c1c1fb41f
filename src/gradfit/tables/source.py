"""What a file format or a frame has to supply. Typing the cells is common to them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from gradfit.errors import DataError
from gradfit.tables.chunks import Kind, Reading
from gradfit.wording import quoted

MAX_COLUMNS = 100_000

Strings: TypeAlias = Any
"""An Arrow array of text."""

Cells: TypeAlias = Any
"""One column of a block: a NumPy array of numbers or dates, or an Arrow array of any type."""

Hint = Literal["text", "labels", "whole", ".", ","]
"""What a column will probably turn out to hold: "." and "," are plain numbers with that mark.

A source that has to parse its cells may use this to save time. "text" asks for them as written.
"""

Pace = Literal["sample", "stream", "portable"]
"""Which parts to cut: small ones, ones that suit a thread, or large ones that hold no rows."""


@dataclass(frozen=True)
class RawBlock:
    """Consecutive data rows, as the source holds them."""

    n_rows: int
    columns: Mapping[str, Cells]
    locate: Callable[[int], str]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LazyBlock:
    """A block that is yet to be loaded."""

    load: Callable[[Mapping[str, Hint]], RawBlock]
    progress: float
    """The share of the source that has been read by the end of this part."""


@dataclass(frozen=True)
class Outline:
    """All that is known of a source before its cells are looked at."""

    title: str
    """What messages call the source."""
    names: Sequence[str]
    has_header: bool
    first_is_unnamed: bool = False
    notes: Sequence[str] = ()
    n_bytes: int | None = None
    separator: str | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The columns whose type the source declares."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark of columns where typed numbers were written out among text."""
    is_sequential: bool = False
    """Whether a row can be reached only by reading all before it, as in a gzipped file."""

    @property
    def untyped(self) -> list[str]:
        return [name for name in self.names if name not in self.kinds]


class TableSource(Protocol):
    """One file or frame."""

    @property
    def outline(self) -> Outline: ...

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        """The data rows, from the start. Only these columns will be loaded."""


def name_columns(written: Sequence[str], where: str) -> list[str]:
    """Distinct names for a header's cells. Blank ones become x1, x2, ... by position."""
    check_width(len(written), where)
    names = [" ".join(name.split()) if "\n" in name else name.strip() for name in written]
    taken: set[str] = set()
    for name in filter(None, names):
        if name in taken:
            raise DataError(
                f"The column name {quoted(name)} is repeated in {where}. Rename one of them."
            )
        taken.add(name)
    for position, name in enumerate(names):
        if not name:
            name = f"x{position + 1}"
            while name in taken:
                name += "_"
            names[position] = name
    return names


def check_width(n_columns: int, where: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise DataError(
            f"There are more than the limit of {MAX_COLUMNS:,} columns in {where}. "
            "Keep fewer columns, or pass the data as a matrix."
        )


def option(name: str, value: str | None = None) -> str:
    """An option as it is written in Python and on the command line."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{name} ({flag})"
    return f'{name}="{value}" ({flag} {value if value.isalnum() else quoted(value)})'


def refuse_options(reading: Reading, names: Sequence[str], reason: str) -> None:
    """Raise if one of these options, which cannot take effect, is given."""
    for name in names:
        if getattr(reading, name) is not None:
            raise DataError(f"The option {option(name)} does not apply: {reason}. Leave it out.")


def refuse_for_typed(reading: Reading, outline: Outline) -> None:
    """Raise if an option for text is given for a frame or a Parquet file."""
    layout_options = ("encoding", "separator", "header", "sheet")
    refuse_options(reading, layout_options, f"{outline.title} already has named columns")
    if reading.decimal is not None and not outline.untyped:
        refuse_options(reading, ["decimal"], f"{outline.title} has no numbers written as text")
