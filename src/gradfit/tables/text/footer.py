"""What people put below a table: a row of totals, and footnotes."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gradfit.tables.text.edge_rows import Row, after_gaps, nature
from gradfit.wording import counted, quoted

if TYPE_CHECKING:
    from gradfit.tables.text.layout import Layout

MOST_ROWS = 40
_LABEL_CELLS = 100

_TOTAL = re.compile(
    r"((grand|sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|합계"
    r"|.*[合总總]计|.*[合總総]計|[小共][计計]|总和|汇总|平均[值数]?|均值)([(（].*[)）])?[:：]?"
)
# What a group's own row may be called. Each could be a name too, so sums have to confirm it.
_SUBTOTAL = re.compile(
    r"total|\bsum\b|summe|gesamt|ergebnis|итог|[합소]계|[合总總総小共累集]\s*[计計]"
    r"|汇总|彙總|加總|总[和额数]|全[国省市县区年]|平均|均值"
)
_FOOTNOTE = (
    r"(?i)((data )?(sources?|notes?|quelle)|注|备注|说明|(数据|资料)?来源"
    r"|(制表|填表|填报|审核)人?) ?\d?[:：]|```|\(\d+ rows?\)$|共 ?\d+ ?[条行](记录|数据)?$"
)


def is_total_label(text: str) -> bool:
    return len(text) < 30 and _TOTAL.fullmatch("".join(text.split()).casefold()) is not None


def total_labels(texts: Sequence[str]) -> list[int]:
    """The positions of those texts that could call a row a total, or a group's subtotal."""
    if not _SUBTOTAL.search("\n".join(texts).casefold()):  # Spares a column of identifiers.
        return []
    return [at for at, text in enumerate(texts) if _SUBTOTAL.search(text.casefold())]


def label_of(row: Row) -> str | None:
    """The first text in a row, if it calls the row a total."""
    if not any(map(is_total_label, row.filled[:_LABEL_CELLS])):  # Spares judging a wide row.
        return None
    label = row.cell(row.natures.index("text"))
    return label if is_total_label(label) else None


def is_footnote(row: Row) -> bool:
    """Whether a row announces itself as no data, as `Source:` does."""
    return re.match(_FOOTNOTE, row.filled[0]) is not None or row.is_rule


def total_note(label: str, where: str) -> str:
    return f"Left out {where}, a closing row that is labelled {quoted(label.strip())}."


def find_footer(
    rows: Sequence[Row], layout: "Layout", where: Callable[[int], str]
) -> tuple[int | None, list[str]]:
    """The offset among a file's last rows at which the data stops, and notes on what follows."""
    filled = [row for row in rows if row.filled]
    after_gap = after_gaps(rows)
    stop = len(filled)
    for at in reversed(range(len(filled))):
        row = filled[at]
        if _total_label(row, layout) or not _could_be_note(row, layout):
            break
        is_bare_label = len(row.filled[0].split()) == 1 and not _is_misplaced(row, layout)
        stands_apart = row.offset in after_gap and not is_bare_label
        stands_apart |= at > 0 and _total_label(filled[at - 1], layout) is not None
        if (stands_apart and len(layout.positions) > 1) or _reads_as_note(row, layout):
            stop = at
    notes = []
    if footnotes := [row for row in filled[stop:] if not row.is_rule]:
        notes.append(
            f"Skipped {counted(len(footnotes), 'row')} below the data, from "
            f"{where(footnotes[0].offset)}: {footnotes[0].excerpt}."
        )
    while stop and (label := _total_label(filled[stop - 1], layout)):
        if stop > 1 and label_of(filled[stop - 2]) == label:  # A category that was sorted last.
            break
        stop -= 1
        notes.insert(0, total_note(label, where(filled[stop].offset)))
        stop -= stop > 0 and filled[stop - 1].is_rule
    return filled[stop].offset if stop < len(filled) else None, notes


def _total_label(row: Row, layout: "Layout") -> str | None:
    label = label_of(row) if layout.numeric else None
    return None if label in layout.total_levels else label


def _could_be_note(row: Row, layout: "Layout") -> bool:
    if is_footnote(row):
        return True
    if nature(row.filled[0]) != "text":
        return False
    if len(row.cells) == layout.width or (not row.is_comment and not _is_prose(row)):
        return len(row.filled) == 1 or (bool(layout.numeric) and "value" not in row.natures)
    return True


def _is_misplaced(row: Row, layout: "Layout") -> bool:
    """Whether a row would be an error if it were taken for data."""
    return len(row.cells) != layout.width or bool(row.columns_of("text") & layout.numeric)


def _is_prose(row: Row) -> bool:
    """Whether a row is a sentence that the separator happens to have cut up."""
    return row.natures.count("text") > max(2, 2 * row.natures.count("value"))


def _reads_as_note(row: Row, layout: "Layout") -> bool:
    """Whether a row is a note even straight below the data, where it might be a faulty row."""
    if is_footnote(row):
        return True
    is_marked = row.is_comment or row.filled[0].startswith("*")
    is_sentence = len(row.filled[0].split()) > 2 or (
        _is_prose(row) and len(row.cells) > layout.width
    )
    return _is_misplaced(row, layout) and (
        is_marked or (is_sentence and "value" not in row.natures)
    )
