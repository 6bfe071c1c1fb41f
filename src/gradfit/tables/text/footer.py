"""The footnotes that people put below a table."""

import re
from collections.abc import Callable, Sequence

from gradfit.messages import Message, Private
from gradfit.tables.text.edge_rows import Row, after_gaps, cell_type
from gradfit.tables.text.layout import Layout

MOST_ROWS = 40
MOST_BYTES = 1 << 19

_FOOTNOTE = (
    r"(?i)((data )?(sources?|notes?|quelle)|注|备注|说明|(数据|资料)?来源"
    r"|(制表|填表|填报|审核)人?) ?\d?[:：]|```|\(\d+ rows?\)$|共 ?\d+ ?[条行笔](记录|数据)?$"
)
_LABELLED = r"[^\d:：]+[:：]"  # As a statement ends with "Closing balance:" and a figure.


def find_footer(
    rows: Sequence[Row], layout: Layout, where: Callable[[int], Message]
) -> tuple[int | None, list[Message]]:
    """The offset among a file's last rows at which the data stops, and a note on what follows."""
    filled = [row for row in rows if row.filled]
    after_gap = after_gaps(rows)
    stop = len(filled)
    for at in reversed(range(len(filled))):
        row = filled[at]
        if not _could_be_note(row, layout):
            break
        is_bare_label = len(row.filled[0].split()) == 1 and not _is_misplaced(row, layout)
        stands_apart = row.offset in after_gap and not is_bare_label
        stands_apart |= at > 0 and filled[at - 1].may_be_summary
        if (stands_apart and len(layout.positions) > 1) or _reads_as_note(row, layout):
            stop = at
    end = filled[stop].offset if stop < len(filled) else None
    if not (footnotes := [row for row in filled[stop:] if not row.is_rule]):
        return end, []
    note = Message(
        "Skipped {n:# row|# rows} below the data, from {where}: {row:q}.",
        n=len(footnotes),
        where=where(footnotes[0].offset),
        row=Private(footnotes[0].excerpt),
    )
    return end, [note]


def _is_footnote(row: Row) -> bool:
    """Whether a row says that it is no data, as `Source:` does."""
    return re.match(_FOOTNOTE, row.filled[0]) is not None or row.is_rule


def _could_be_note(row: Row, layout: Layout) -> bool:
    if _is_footnote(row):
        return True
    if cell_type(row.filled[0]) != "text":
        return False
    # Only the label counts as misplaced: a row of data may have text in a column that is not used.
    is_out_of_place = (
        len(row.cells) != layout.width
        or min(row.columns_of("text"), default=None) in layout.numeric
    )
    if is_out_of_place and re.match(_LABELLED, row.filled[0]):
        return True
    if len(row.cells) == layout.width or (not row.is_comment and not _is_prose(row)):
        return len(row.filled) == 1 or (bool(layout.numeric) and "value" not in row.types)
    return True


def _is_misplaced(row: Row, layout: Layout) -> bool:
    """Whether a row would be an error if it were taken for data."""
    return len(row.cells) != layout.width or bool(row.columns_of("text") & layout.numeric)


def _is_prose(row: Row) -> bool:
    """Whether a row is a sentence that the separator happens to have cut up."""
    return row.types.count("text") > max(2, 2 * row.types.count("value"))


def _reads_as_note(row: Row, layout: Layout) -> bool:
    """Whether a row is a note even straight below the data, where it might be a faulty row."""
    if _is_footnote(row):
        return True
    is_marked = row.is_comment or row.filled[0].startswith("*")
    is_sentence = len(row.filled[0].split()) > 2 or (
        _is_prose(row) and len(row.cells) > layout.width
    )
    return _is_misplaced(row, layout) and (is_marked or (is_sentence and "value" not in row.types))
