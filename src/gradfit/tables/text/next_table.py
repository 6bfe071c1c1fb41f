"""Finding where a second table starts below the first."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Bytes
from gradfit.tables.text.edge_rows import Row, cell_type
from gradfit.tables.text.layout import Layout

_LOOK_AHEAD = 1 << 15
_MOST_TITLES = 6


def find_next_table(
    delimited: DelimitedFile, layout: Layout, offset: int, data: Bytes, following: Bytes = b""
) -> Row | None:
    """The first row of a table that comes after an empty row of `data`."""
    if not layout.numeric:
        return None
    dialect, quotes = delimited.dialect, None
    column, delimiter = min(layout.numeric), dialect.delimiter.encode()
    for start, line in _after_empty_rows(data, dialect.delimiter):
        cells = line.split(delimiter, column + 1)
        cell = cells[column].decode(errors="replace") if column < len(cells) else ""
        if line.count(delimiter) == layout.width - 1 and cell_type(cell.strip('"')) == "value":
            continue  # Spares splitting the rows of a file that is double-spaced.
        quotes = quotes or dialect.quotes(data)
        if len(quotes.outside(np.array([start - 1]))):
            ahead = data[start : start + _LOOK_AHEAD] + following[:_LOOK_AHEAD]
            if (first := _starts_table(delimited, layout, offset + start, ahead)) is not None:
                return first
    return None


def _after_empty_rows(data: Bytes, delimiter: str) -> Iterator[tuple[int, Bytes]]:
    """The position and the text of each line that follows an empty row."""
    array, end = np.frombuffer(data, np.uint8), b"\n" if b"\n" in data else b"\r"
    firsts = array[np.append(0, np.flatnonzero(array[:-1] == end[0]) + 1)[: len(array)]]
    if not ((firsts <= ord(" ")) | (firsts == ord(delimiter))).any():
        return  # This test is many times quicker than the search.
    filler = re.escape(bytes({*b" \t\r", *delimiter.encode()} - {*end}))
    for found in re.finditer(b"%s(?:[%s]*+%s)++(?=([^\r\n]*))" % (end, filler, end), end + data):
        yield found.end() - 1, found[1]


def _starts_table(delimited: DelimitedFile, layout: Layout, offset: int, data: Bytes) -> Row | None:
    """The first row, if these start with titles, a header and values."""
    rows: list[Row] = []
    for at, cells in islice(delimited.dialect.rows(data), 4 * _MOST_TITLES):
        if (row := delimited.row(offset + at, cells)).filled and not row.is_rule:
            rows.append(row)
            if len(row.filled) > 1 and "value" in row.types and not _is_header(row, layout, rows):
                break
    else:
        return None
    above, values = rows[:-1], rows[-1]
    headers = [at for at, row in enumerate(above) if _is_header(row, layout, above[: at + 1])]
    if not headers or len(above) > _MOST_TITLES + 2:
        return None
    is_repeat = all(tuple(row.filled) in layout.top_rows or row.is_comment for row in above)
    header = above[headers[-1]]
    is_named = 2 * len(header.filled) >= len(values.filled)
    is_named &= len(header.cells) == len(values.cells)
    return above[0] if is_named and not is_repeat else None


def _is_header(row: Row, layout: Layout, so_far: Sequence[Row]) -> bool:
    """Whether a row is names, and cannot be data with a fault in it."""
    if len(row.filled) < 2 or row.is_comment:
        return False
    values = [row.cell(column) for column in row.columns_of("value")]
    has_title = len(so_far) > 1
    if values:
        are_years = len(values) > 1 and all(re.fullmatch(r"(19|20)\d\d", text) for text in values)
        return are_years and has_title and values in (sorted({*values}), sorted({*values})[::-1])
    n_words = len(row.columns_of("text") & layout.numeric)
    return n_words > (0 if has_title else 1) or len(row.cells) != layout.width
