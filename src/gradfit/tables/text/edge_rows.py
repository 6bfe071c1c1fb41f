"""The rows at either end of a file, and what each of their cells looks like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, repeat
from typing import Literal

from gradfit.tables.cells import spelling
from gradfit.tables.cells.dates import match_date

Nature = Literal["blank", "missing", "value", "text"]

_NINES = str.maketrans("012345678", "999999999")


def nature(cell: str) -> Nature:
    """A value is a number or a date, or a failed attempt at one such as `#DIV/0!`."""
    cell = spelling.trimmed(cell)
    if len(cell) > spelling.LONGEST_VALUE:
        return "text"
    return _nature(spelling.narrowed(cell).translate(_NINES))


@lru_cache(maxsize=4_096)
def _nature(shape: str) -> Nature:
    if not shape:
        return "blank"
    if spelling.is_missing(shape):
        return "missing"
    if spelling.is_number(shape) or spelling.is_failed_number(shape) or match_date(shape):
        return "value"
    return "text"


@dataclass(frozen=True)
class Row:
    offset: int
    cells: list[str]

    @cached_property
    def natures(self) -> list[Nature]:
        shapes = "\0".join(self.cells).translate(_NINES).split("\0")
        shapes = shapes if len(shapes) == len(self.cells) else self.cells
        known = {shape: nature(shape) for shape in set(shapes)}  # A wide row has few shapes.
        return [known[shape] for shape in shapes]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells, repeat(spelling.PADDING))))

    @property
    def is_comment(self) -> bool:
        first = self.cells[0].lstrip()
        return first.startswith(("#", "//")) and nature(first) == "text"

    @property
    def is_rule(self) -> bool:
        """Whether this is a drawn line, as under the header of a Markdown table."""
        is_drawn = all(re.fullmatch(r"[-=_:+|─]+", text) for text in self.filled)
        return is_drawn and any(len(text) > 2 for text in self.filled)

    @property
    def excerpt(self) -> str:
        return ", ".join(self.filled[:30])[:100]

    def cell(self, column: int) -> str:
        return spelling.trimmed(self.cells[column]) if column < len(self.cells) else ""

    def columns_of(self, wanted: Nature) -> set[int]:
        return {column for column, found in enumerate(self.natures) if found == wanted}


def after_gaps(rows: Sequence[Row]) -> set[int]:
    """The offsets of the rows that follow an empty one."""
    return {row.offset for above, row in pairwise(rows) if not above.filled}
