"""Merged cells. A workbook stores the value in the first, and shows it across them all."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from gradfit.tables.cells.spelling import any_number
from gradfit.tables.cells.values import written
from gradfit.tables.text.edge_rows import cell_type

_TOP_ROWS = 40


class Range(NamedTuple):
    """Rows and columns from 0. `bottom` and `right` are one past the last."""

    top: int
    bottom: int
    left: int
    right: int


def unmerged(
    rows: Iterable[Sequence[Any]], merged: Sequence[Range], expected: Container[str]
) -> Iterator[Sequence[Any]]:
    """The rows with each merged value in all its cells, and a merged header as one row of names."""
    rows = iter(rows)
    if not merged:
        return rows
    top = [list(row) for row in islice(rows, _TOP_ROWS)]
    header = _header_rows(top, [each for each in merged if each.top < len(top)])
    in_header = [each for each in merged if each.top in header]
    nameless: set[int] = set()
    if len(header) > 1 and any(each.right - each.left > 1 for each in in_header):
        parts = list(_spread(top[: header.stop], in_header, nameless))[header.start :]
        names = _names(parts, expected)
        # One name over two columns, with none beneath: the cells were merged to widen a column.
        nameless = {at for at in range(1, len(names)) if names[at] and names[at] == names[at - 1]}
        names = ["" if at in nameless else name for at, name in enumerate(names)]
        top[header.start : header.stop] = [*[[]] * (len(header) - 1), names]
    else:
        nameless = {at for each in in_header for at in range(each.left + 1, each.right)}
    below = [each for each in merged if each.top >= header.stop]
    return _spread(chain(top, rows), below, nameless)


def _header_rows(top: Sequence[Sequence[Any]], merged: Sequence[Range]) -> range:
    """The first row with several names, and the rows below that its merged cells span or head."""
    start = next((at for at, row in enumerate(top) if _is_several(row)), 0)
    stop, is_tied = start, False
    while stop < len(top) and (is_tied or not _has_data(top[stop], is_first=stop == start)):
        stop += 1
        crossing = [each for each in merged if start <= each.top < stop <= each.bottom]
        is_tied = any(each.bottom > stop for each in crossing)
        if not is_tied and not any(each.right - each.left > 1 for each in crossing):
            break
    return range(start, stop)


def _is_several(row: Sequence[Any]) -> bool:
    """Whether a row is more than a title, or details such as `Unit: kg` and `Date: 5 March`."""
    texts = [text for text in map(written, row) if text.strip()]
    return len(texts) > 1 and not any(re.search("[:：]", text) for text in texts[:2])


def _has_data(row: Sequence[Any], *, is_first: bool) -> bool:
    """Whether a row has numbers, or dates, other than years that could be names."""
    texts = map(written, row)
    values = [
        text for text in texts if cell_type(text) == "value" or (not is_first and any_number(text))
    ]
    are_years = all(re.fullmatch(r"(19|20)\d\d年?", text) for text in values)
    return bool(values) and not (are_years and (is_first or len(values) > 1))


def _names(rows: Sequence[Sequence[Any]], expected: Container[str]) -> list[str]:
    """Each column's parts joined, or only its last if a model knows the column by that alone."""
    texts = [[" ".join(written(value).split()) for value in row] for row in rows]
    columns = [[*dict.fromkeys(filter(None, each))] or [""] for each in zip_longest(*texts)]
    lasts = Counter(parts[-1] for parts in columns)
    return [
        parts[-1] if parts[-1] in expected and lasts[parts[-1]] == 1 else " ".join(parts)
        for parts in columns
    ]


def _spread(
    rows: Iterable[Sequence[Any]], merged: Sequence[Range], nameless: set[int]
) -> Iterator[Sequence[Any]]:
    """Copy each merged value into all its cells, except those in `nameless` columns."""
    starting = defaultdict(list)
    for each in merged:
        starting[each.top].append(each)
    active: list[tuple[Range, Any]] = []
    for number, row in enumerate(rows):
        active = [(each, value) for each, value in active if number < each.bottom]
        new = starting.get(number, [])
        # A value alone in its row, merged sideways, is a title or a footnote.
        if new and (active or sum(value is not None for value in row) > 1):
            active += [(each, row[each.left]) for each in new if each.left < len(row)]
        if active and any(value is not None for value in row):
            row = [*row, *[None] * (max(each.right for each, _ in active) - len(row))]
            for each, value in active:
                for column in set(range(each.left, each.right)) - nameless:
                    row[column] = value
        yield row
