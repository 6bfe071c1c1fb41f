"""Parsing regular text into columns: Arrow arrays of text, and NumPy arrays of numbers."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pyarrow import csv

from gradfit.tables import arrow
from gradfit.tables.cells import Cells, Strings, spelling
from gradfit.tables.source import Hint
from gradfit.tables.text.dialect import Bytes, Dialect

MOST_SEPARATE = 2_000
"""Arrow's reader takes about 14 kB and 20 µs for each column, so more are parsed as one."""

_NULLS = sorted(
    {form for text in spelling.MISSING for form in (text, text.lower(), text.upper())}
    | {" ", ".", "..", ":", "*", "/", "None"}
)
_TYPES = {
    "text": pa.string(),
    "labels": pa.dictionary(pa.int32(), pa.string()),
    "whole": pa.int64(),
    ".": pa.float64(),
    ",": pa.float64(),
}
_TEXTS = ("text", "labels")
_RETRIES = 3
_GROUP = 500


def parse(
    data: Bytes, dialect: Dialect, width: int, asked: Mapping[int, Hint], *, keeps_gaps: bool
) -> dict[int, Cells] | None:
    """The columns, as text where they are not as hinted. None if the rows differ in width."""
    if not data:
        return dict.fromkeys(asked, arrow.from_texts([]))
    marks: list[str] = [hint for hint in asked.values() if hint in ".,"]
    mark = max(".,", key=marks.count)
    unusable = {".", ","} - {mark}
    if (b"x" in data and b"0x" in data) or (b"X" in data and b"0X" in data):
        unusable.add("whole")  # Arrow would read hexadecimal.
    hints = {at: "text" if hint in unusable else hint for at, hint in asked.items()}
    if len(hints) > MOST_SEPARATE:
        return _parse_as_one_column(data, dialect, width, hints, mark)
    for attempt in range(_RETRIES + 2):
        try:
            return _read_csv(data, dialect.delimiter, width, hints, mark, keeps_gaps)
        except pa.ArrowInvalid as error:
            failed = re.match(r"In CSV column #(\d+)", str(error))
            if failed is None:
                break
            as_text = [int(failed[1])] if attempt < _RETRIES else list(hints)
            hints |= dict.fromkeys(as_text, "text")
    return None


def _parse_as_one_column(
    data: Bytes, dialect: Dialect, width: int, hints: Mapping[int, str], mark: str
) -> dict[int, Cells] | None:
    """Put each cell on a line of its own, parse that, and sort the cells into columns."""
    gaps, bounds = dialect.gaps(data), dialect.boundaries(data)
    if (np.diff(np.searchsorted(gaps, bounds)) != width - 1).any():
        return None
    lines = np.frombuffer(data + b"\n" * (not data.endswith((b"\n", b"\r"))), np.uint8).copy()
    lines[gaps] = np.where(lines[gaps - 1] == ord("\r"), ord("\r"), ord("\n"))  # Never a CRLF.
    cells = _read_csv(lines.tobytes(), dialect.delimiter, 1, {0: "text"}, mark, True)[0]
    n_rows = len(bounds) - 1
    columns: dict[int, Cells] = {}
    if len(cells) != n_rows * width:
        return None
    for hint in set(hints.values()):
        positions = [at for at, each in hints.items() if each == hint]
        # In groups, so that a cell that is no number leaves only its own group as text.
        for group in (positions[at : at + _GROUP] for at in range(0, len(positions), _GROUP)):
            order = np.array(group)[:, None] + width * np.arange(n_rows)
            values = cells.take(arrow.from_numpy(order.ravel()))
            if hint not in _TEXTS:
                values = _as_numbers(values, hint, mark)
            columns |= {at: values[n * n_rows : (n + 1) * n_rows] for n, at in enumerate(group)}
    return columns


def _as_numbers(texts: Strings, hint: str, mark: str) -> Cells:
    """Their numbers, or the texts themselves if they are not all plain numbers."""
    data, offsets = arrow.to_bytes(texts)
    lines = np.insert(data, offsets[1:], ord("\n")).tobytes()
    try:
        values = _read_csv(lines, "\t", 1, {0: hint}, mark, True)[0]
    except pa.ArrowInvalid:
        return texts
    return values if len(values) == len(texts) else texts


def _read_csv(
    data: Bytes, delimiter: str, width: int, hints: Mapping[int, str], mark: str, keeps_gaps: bool
) -> dict[int, Cells]:
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            column_names=list(map(str, range(width))), block_size=len(data) + 1, use_threads=False
        ),
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=b'"' in data, ignore_empty_lines=not keeps_gaps
        ),
        csv.ConvertOptions(
            column_types={str(at): _TYPES[hint] for at, hint in hints.items()},
            include_columns=list(map(str, hints)),
            null_values=_NULLS,
            decimal_point=mark,
            check_utf8=False,
        ),
    )
    columns = zip(hints.items(), map(arrow.whole, table.columns), strict=True)
    return {at: x if hint in _TEXTS else arrow.to_numpy(x) for (at, hint), x in columns}
