"""Telling a file's separator from its first records."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from gradfit.tables.cells.dates import match_date
from gradfit.tables.cells.spelling import any_number, narrowed
from gradfit.tables.chunks import Column
from gradfit.tables.source import MAX_COLUMNS
from gradfit.tables.text.dialect import NO_SEPARATOR, SPACES, WIDE_SPACES, Dialect
from gradfit.tables.text.edge_rows import Row, cell_type

# In order of preference: a comma is the likeliest to be part of a cell.
_DELIMITERS = ("\t", ";", "|", ",", "；", "，")
_ROWS = 120
_CELLS = 40


class _Split(NamedTuple):
    """How well a separator does: rows of one width, and the mean share of values in them."""

    separator: str
    n_rows: int = 0
    values: float = 0

    @property
    def score(self) -> float:
        return self.n_rows * (1 + self.values)


def find_separator(head: bytes, expect: Mapping[str, Column] | None) -> str:
    """The separator that cuts the most rows to one width, with the most values in them."""
    lines = [line.strip().decode(errors="replace") for line in head.splitlines()[:_ROWS]]
    if expect is not None and len(expect) == 1:
        name = next(iter(expect)).casefold()
        if any(line.strip('"').casefold() == name for line in lines):
            return NO_SEPARATOR
    present = [each for each in (*_DELIMITERS, SPACES) if each.encode() in head]
    # A long cell may hold any number of the other separators. Splitting at them would be slow.
    too_many = [each for each in present if _is_too_wide(head, each)]
    splits = [_split(head, each) for each in present if each not in (*too_many, SPACES)]
    best = max(splits, key=lambda split: split.score, default=_Split(NO_SEPARATOR))
    may_have_spaces = [each.kind == "text" or bool(each.unit) for each in (expect or {}).values()]
    is_one_text = may_have_spaces == [True]
    is_one_date = all(match_date(line) for line in lines[1:] or lines if line)
    if too_many and not best.n_rows:
        return too_many[0]
    if SPACES in present and SPACES not in too_many and not is_one_text and not is_one_date:
        spaced = max((_split(head, each) for each in (WIDE_SPACES, SPACES)), key=_rank_spaced)
        explains_more = spaced.n_rows > best.n_rows or spaced.values == 1 or not best.values
        if spaced.values and spaced.score > best.score and explains_more:
            return spaced.separator
    return best.separator if best.n_rows else NO_SEPARATOR


def _is_too_wide(head: bytes, separator: str) -> bool:
    if head.count(separator.encode()) < MAX_COLUMNS:
        return False
    return Dialect(separator).most_cells(head, MAX_COLUMNS + 1) > MAX_COLUMNS


def _rank_spaced(split: _Split) -> tuple[bool, int, bool]:
    """Single spaces count as gaps, unless that leaves more rows ragged."""
    return split.values > 0, split.n_rows, split.separator == SPACES


def _is_value(cell: str) -> bool:
    """Numbers with a unit count here, so that `50 kg,12 cm` is not split at its spaces."""
    return cell_type(cell) == "value" or any_number(narrowed(cell[:50])) is not None


def _split(head: bytes, separator: str) -> _Split:
    rows = [Row(*record) for record in islice(Dialect(separator).rows(head), _ROWS)]
    rows = [row for row in rows if row.filled and not row.is_comment] or rows
    shares: dict[int, list[float]] = defaultdict(list)
    for row in rows:
        if len(row.cells) > 1:
            are_values = [_is_value(cell) for cell in row.cells[:_CELLS] if cell.strip()]
            shares[len(row.cells)].append(sum(are_values) / max(len(are_values), 1))
    splits = [_Split(separator, len(each), sum(each) / len(each)) for each in shares.values()]
    best = max(splits, key=lambda split: split.score, default=_Split(separator))
    # Narrow rows may be titles above a table, but not most of the rows below its start.
    start = next((at for at, row in enumerate(rows) if len(row.cells) > 1), 0)
    narrow = sum(len(row.cells) == 1 for row in rows[start:])
    return best if best.values or best.n_rows > narrow else _Split(separator)
