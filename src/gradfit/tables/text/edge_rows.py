"""The rows at either end of a file, and what each of their cells looks like."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Literal, NamedTuple

from gradfit.cached import cached_property
from gradfit.tables.cells import spelling
from gradfit.tables.cells.dates import match_date
from gradfit.tables.cells.summary_labels import find_labels

CellType = Literal["blank", "missing", "value", "text"]

_UNIT_ROWS, _UNIT_COLUMNS = 30, 100
_NINES = str.maketrans("012345678", "999999999")


def cell_type(cell: str) -> CellType:
    """A value is a number or a date, or a failed attempt at one such as `#DIV/0!`."""
    cell = spelling.trimmed(cell)
    if len(cell) > spelling.LONGEST_VALUE:
        return "text"
    return _cell_type(spelling.narrowed(cell).translate(_NINES))


@lru_cache(maxsize=4_096)
def _cell_type(shape: str) -> CellType:
    if not shape:
        return "blank"
    if spelling.is_missing(shape):
        return "missing"
    if spelling.is_number(shape) or spelling.is_failed_number(shape) or match_date(shape):
        return "value"
    return "text"


class Vocabulary(NamedTuple):
    """Texts that count as missing or as values in this file, though they look like words."""

    missing: frozenset[str] = frozenset()
    """The user's `na_values`, case-folded."""
    units: frozenset[tuple[int, str]] = frozenset()
    """A column, and a unit that its numbers have."""

    def cell_type(self, column: int, cell: str) -> CellType:
        if spelling.trimmed(cell).casefold() in self.missing:
            return "missing"
        return "value" if (column, _unit(cell)) in self.units else "text"


def _unit(cell: str) -> str | None:
    number = spelling.any_number(spelling.narrowed(cell[:50]).replace("m2", "m²"))
    return number.unit if number else None


@dataclass(frozen=True)
class Row:
    offset: int
    cells: list[str]
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @cached_property
    def types(self) -> list[CellType]:
        shapes = "\0".join(self.cells).translate(_NINES).split("\0")
        shapes = shapes if len(shapes) == len(self.cells) else self.cells
        known = {shape: cell_type(shape) for shape in set(shapes)}  # A wide row has few shapes.
        types = [known[shape] for shape in shapes]
        if not any(self.vocabulary):
            return types
        return [
            self.vocabulary.cell_type(column, self.cells[column]) if found == "text" else found
            for column, found in enumerate(types)
        ]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells, repeat(spelling.PADDING))))

    @property
    def is_comment(self) -> bool:
        first = self.cells[0].lstrip()
        return first.startswith(("#", "//")) and cell_type(first) == "text"

    @property
    def is_rule(self) -> bool:
        """Whether this is a drawn line, as under the header of a Markdown table."""
        is_drawn = all(re.fullmatch(r"[-=_:+|─]+", text) for text in self.filled)
        return is_drawn and any(len(text) > 2 for text in self.filled)

    @property
    def may_be_summary(self) -> bool:
        """Whether the row has values, and a label such as `Total`."""
        return "value" in self.types and bool(find_labels(self.filled[:8]))

    @property
    def excerpt(self) -> str:
        return ", ".join(self.filled[:30])[:100]

    def cell(self, column: int) -> str:
        return spelling.trimmed(self.cells[column]) if column < len(self.cells) else ""

    def columns_of(self, wanted: CellType) -> set[int]:
        return {column for column, found in enumerate(self.types) if found == wanted}


def units_by_column(rows: Sequence[Row]) -> frozenset[tuple[int, str]]:
    """The units of the columns that are mostly numbers with one. One cell is not enough."""
    cells = [
        (column, _unit(cell))
        for row in rows[:_UNIT_ROWS]
        for column, cell in enumerate(row.cells[:_UNIT_COLUMNS])
        if cell_type(cell) == "text"
    ]
    counts = Counter(cells)
    n_words = Counter(column for column, unit in cells if unit is None)
    return frozenset(
        (column, unit)
        for (column, unit), n in counts.items()
        if unit and n > max(1, n_words[column] - 3)
    )


def after_gaps(rows: Sequence[Row]) -> set[int]:
    """The offsets of the rows that follow an empty one."""
    return {row.offset for above, row in pairwise(rows) if not above.filled}
