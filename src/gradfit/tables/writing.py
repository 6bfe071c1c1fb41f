"""Writing CSV in which a user's text stays text."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradfit.tables import arrow
from gradfit.tables.cells import Strings
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.spelling import PADDING, is_missing, is_number
from gradfit.tables.cells.typed import as_text
from gradfit.wording import printable

BOM = codecs.BOM_UTF8
"""Starts a CSV file. Without it, Excel decodes the file in the system's code page."""

_BATCH_CELLS = 1 << 14
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_SUSPECT_FIRST_BYTES = [start.encode()[0] for start in (*_FORMULA_STARTS, *PADDING)]


def csv_bytes(
    columns: Mapping[str, Any] | Iterable[tuple[str, Any]], header: bool, *, terminal: bool = False
) -> bytes:
    """Rows of CSV in UTF-8, from Arrow arrays, NumPy arrays and lists of strings.

    Floats read back exactly, and NaN is an empty cell. Text that a spreadsheet would run as a
    formula gets an apostrophe before it. Give pairs, not a mapping, to repeat a name.
    For a `terminal`, control characters are spelt out, so that it does not obey them.
    """
    pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
    rows = _lines([values for _, values in pairs])
    data = _lines([[name] for name, _ in pairs]) + rows if header else rows
    return "\n".join(map(printable, data.decode().split("\n"))).encode() if terminal else data


def _lines(columns: list[Any]) -> bytes:
    cells = [_as_strings(values) for values in columns]
    texts = [at for at, values in enumerate(columns) if not _is_numeric(values)]
    # Short columns are made safe many at a time, since each call has a fixed cost.
    n_rows = len(cells[0])
    step = max(1, _BATCH_CELLS // max(n_rows, 1))
    for batch in (texts[start : start + step] for start in range(0, len(texts), step)):
        safe = _quoted_where_needed(_escaped(pa.concat_arrays([cells[at] for at in batch])))
        for position, at in enumerate(batch):
            cells[at] = safe.slice(position * n_rows, n_rows)
    if len(cells) == 1:  # An empty line would not count as a row.
        cells[0] = pc.if_else(pc.equal(cells[0], _scalar("")), _scalar('""'), cells[0])
    cells[-1] = _joined(cells[-1], "\n")
    lines = pc.binary_join_element_wise(*cells, _scalar(","))
    return arrow.to_bytes(lines)[0].tobytes()


def _is_numeric(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "iuf"


def _as_strings(values: Any) -> Strings:
    if not _is_numeric(values) and not isinstance(values, pa.Array | pa.ChunkedArray):
        values = arrow.from_texts(values)
    return as_text(arrow.whole(values)).cast(pa.large_string())


def _escaped(text: Strings) -> Strings:
    data, offsets = arrow.to_bytes(text)
    if not len(data):
        return text
    rows = np.flatnonzero(np.isin(data.take(offsets[:-1], mode="clip"), _SUSPECT_FIRST_BYTES))
    is_formula = np.zeros(len(text), bool)
    is_formula[rows] = Shapes(text.take(arrow.from_numpy(rows)), unwrap=False).where(_is_formula)
    if not is_formula.any():
        return text
    return pc.if_else(arrow.from_numpy(is_formula), _joined("'", text), text)


def _is_formula(shape: str) -> bool:
    starts_one = shape.lstrip(PADDING).startswith(_FORMULA_STARTS)
    is_value = is_number(shape) or is_missing(shape)
    return starts_one and (not is_value or any(c in shape for c in "=@＝＠"))


def _quoted_where_needed(text: Strings) -> Strings:
    # Semicolons and tabs too: a spreadsheet that splits at them would start a new cell there.
    special = ',"\r\n;\t'
    data = arrow.to_bytes(text)[0].tobytes()
    if not any(c.encode() in data for c in special):
        return text
    in_quotes = _joined('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), in_quotes, text)


def _joined(*pieces: Strings | str) -> Strings:
    arguments = [_scalar(piece) if isinstance(piece, str) else piece for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*arguments)


def _scalar(text: str) -> Any:
    return arrow.from_texts([text])[0]
