"""Workbooks. A sheet is written out once as CSV, and from then on read like any text."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple, Protocol

from gradfit import progress
from gradfit.errors import DataError
from gradfit.messages import Message, Private
from gradfit.tables.cells.spelling import any_number
from gradfit.tables.cells.values import written
from gradfit.tables.formats.archive import MAX_UNPACKED
from gradfit.tables.formats.merged import Range, unmerged
from gradfit.tables.formats.transposed import transposed_text
from gradfit.tables.source import Request, TableSource, no_table, refuse_options
from gradfit.tables.streams import File, TemporaryCopy
from gradfit.tables.text.text_file import TextFile
from gradfit.tables.text.text_source import TextSource

MAX_ROWS = 1 << 20
_NEEDS_QUOTES = re.compile(r'[",\r\n]').search


class Contents(NamedTuple):
    rows: Iterable[Sequence[Any]]
    """The values from cell A1 on, with None for an empty cell."""
    n_rows: int | None
    merged: Sequence[Range]
    n_hidden: int


class Sheet(Protocol):
    """One tab of a workbook."""

    title: str
    is_visible: bool

    def preview(self) -> Iterator[Sequence[Any]]:
        """Its rows, without the work that `contents` does first. A chart has none."""

    def contents(self) -> Contents: ...


OpenSheets = Callable[[File], AbstractContextManager[Sequence[Sheet]]]


class _Written(NamedTuple):
    """What was found while a sheet was written out."""

    title: Message
    width: int
    fractional: set[int]
    """The columns with numbers that have a decimal mark."""
    notes: list[Message]


def open_workbook(file: File, request: Request, open_sheets: OpenSheets) -> TableSource:
    reason = Message("{source} is a workbook.", source=file.title)
    refuse_options(request.reading, ["encoding", "separator"], reason)
    copy = TemporaryCopy(partial(_write_sheet, file, request, open_sheets))
    sheet: _Written = copy.outcome
    text, reading = TextFile(File(sheet.title, copy)), replace(request.reading, separator=",")
    source: TableSource
    if reading.transpose:
        source = transposed_text(text, reading, sheet.width)
        typed = list(source.outline.names) if sheet.fractional else []
    else:
        source = TextSource(text, request._replace(reading=reading), sheet.width)
        typed = [name for name, at in source.positions.items() if at in sheet.fractional]
    source.outline = replace(
        source.outline,
        marks=dict.fromkeys(typed, reading.decimal or "."),
        notes=[*sheet.notes, *source.outline.notes],
        is_sequential=True,
    )
    return source


def _write_sheet(file: File, request: Request, open_sheets: OpenSheets, out: IO[bytes]) -> _Written:
    reading = request.reading
    with open_sheets(file) as sheets:
        if reading.sheet is None:
            sheet, notes = _first_table(sheets, file.title)
        else:
            sheet, notes = _chosen(sheets, reading.sheet, file.title), []
        title = Message("sheet {name:q} of {source}", name=sheet.title, source=file.title)
        contents = sheet.contents()
        rows = unmerged(_counted(contents, title), contents.merged, request.expect or ())
        width, fractional = _write_rows(rows, out, reading.decimal or ".")
    if contents.n_hidden:
        notes.append(
            Message(
                "Read {n:# row that is|# rows that are} hidden or filtered out in {source}. "
                "To leave rows out, delete them or give where (--where).",
                n=contents.n_hidden,
                source=title,
            )
        )
    return _Written(title, width, fractional, notes)


def _first_table(sheets: Sequence[Sheet], title: Message) -> tuple[Sheet, list[Message]]:
    """The sheet to read, and a note if others have data too."""
    filled = [sheet for sheet in sheets if _has_values(sheet)]
    if not filled:
        raise no_table(title)
    first = max(filled, key=lambda sheet: (sheet.is_visible, _has_table(sheet)))
    note = Message(
        "Read sheet {name:q} of {source}, and not {others:q}. "
        "The option sheet (--sheet) chooses another.",
        name=first.title,
        source=title,
        others=Private([sheet.title for sheet in filled if sheet is not first]),
    )
    return first, [note] if len(filled) > 1 else []


def _chosen(sheets: Sequence[Sheet], chosen: str | int, title: Message) -> Sheet:
    by_name = {sheet.title.strip().casefold(): sheet for sheet in sheets}
    by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known = by_name | by_number if isinstance(chosen, int) else by_number | by_name
    sheet = known.get(str(chosen).strip().casefold())
    if sheet is None or not _has_values(sheet):
        raise DataError(
            "There is no sheet {chosen:q} with cells in {source}. Give sheet (--sheet) a tab's "
            "number from 1, or one of {names:qor20}.",
            chosen=str(chosen),
            source=title,
            names=[sheet.title for sheet in sheets if _has_values(sheet)],
        )
    return sheet


def _has_values(sheet: Sheet) -> bool:
    return any(value is not None for row in islice(sheet.preview(), MAX_ROWS) for value in row)


def _has_table(sheet: Sheet) -> bool:
    """Whether a sheet starts like a table of numbers, and not like a cover or a page of notes."""
    rows = islice(sheet.preview(), 50)
    filled = [[written(value) for value in row if value is not None] for row in rows]
    return sum(len(row) > 1 and any(map(any_number, row)) for row in filled) > 1


def _counted(contents: Contents, title: Message) -> Iterator[Sequence[Any]]:
    for number, row in enumerate(contents.rows):
        if number == MAX_ROWS:
            raise DataError(
                "There are more than Excel's {most} rows in {source}. Save it as CSV.",
                most=MAX_ROWS,
                source=title,
            )
        if number % 4_096 == 0:
            progress.report(Message("Reading"), number, contents.n_rows)
        yield row


def _write_rows(rows: Iterable[Sequence[Any]], out: IO[bytes], mark: str) -> tuple[int, set[int]]:
    """One record for each row. Returns the widest row's width, and the columns with fractions."""
    width, fractional = 1, set()
    for row in rows:
        cells = [_cell(value, mark) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        fractional.update([at for at, value in enumerate(row) if type(value) is float])
        width = max(width, len(cells))
        line = ",".join(cells + [""] * (width - len(cells))) if cells else ""
        out.write(line.encode(errors="backslashreplace") + b"\n")
        if out.tell() >= MAX_UNPACKED:  # One long text can be shared by a million cells.
            raise DataError(
                "The sheet's text is more than the limit of {most} GiB. "
                "Save it as CSV, which may be of any length.",
                most=MAX_UNPACKED >> 30,
            )
    return width, fractional


def _cell(value: Any, mark: str) -> str:
    if isinstance(value, datetime.timedelta):
        value /= datetime.timedelta(days=1)
    text = written(value, mark)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES(text) else text


def damaged(file: File, error: Exception) -> DataError:
    return DataError(
        "{source} is damaged, has a password, or is not a workbook ({reason}). "
        "Open it and save it again as xlsx or CSV.",
        source=file.title,
        reason=str(error)[:200],
    )
