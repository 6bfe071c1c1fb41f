"""Workbooks. A sheet is written out once as CSV, and from then on read like any text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

import openpyxl

from gradfit import progress
from gradfit.errors import DataError
from gradfit.tables.cells.spelling import UNCALCULATED, is_number
from gradfit.tables.cells.values import written
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.source import Hint, LazyBlock, Pace, RawBlock, option, refuse_options
from gradfit.tables.streams import File, TemporaryCopy, TextFile
from gradfit.tables.text.text_source import TextSource
from gradfit.wording import listed, printable, quoted

MAX_UNPACKED = 2 << 30
MAX_ROWS = 1 << 20
_FORMULA_WITHOUT_VALUE = re.compile(rb"(?:</f>|<f(?: [^<>]*)?/>)\s*(?:<v ?/>|<v></v>|</c>)")
_NEEDS_QUOTES = re.compile(r'[",\r\n]').search


class WorkbookSource:
    def __init__(self, file: File, reading: Reading, expect: Mapping[str, Column] | None) -> None:
        refuse_options(reading, ["encoding", "separator"], f"{file.title} is a workbook")
        self._file, self._reading, self._expect = file, reading, expect
        self.outline = self._text.outline

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_text"}

    @cached_property
    def _text(self) -> TextSource:
        spool, mark = TemporaryCopy(), self._reading.decimal or "."
        with _open_sheet(self._file, self._reading.sheet) as (title, rows, notes):
            width, fractional = _write_out(rows, spool.file, mark)
        text = TextFile(File(f"sheet {quoted(title)} of {self._file.title}", spool))
        source = TextSource(text, replace(self._reading, separator=","), self._expect, width)
        marks = {name: mark for name, at in source.positions.items() if at in fractional}
        source.outline = replace(source.outline, marks=marks, notes=[*notes, *source.outline.notes])
        return source

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        if pace == "portable":
            return iter([LazyBlock(self._load_whole, 1.0)])
        return self._text.parts(pace, names)

    def _load_whole(self, hints: Mapping[str, Hint]) -> RawBlock:
        block = self._text.load_whole(hints)
        return replace(block, locate=self._locate)

    def _locate(self, row: int) -> str:
        return self._text.load_whole({}).locate(row)


@contextmanager
def _open_sheet(
    file: File, chosen: str | int | None
) -> Iterator[tuple[str, Iterator[Sequence[Any]], list[str]]]:
    """A sheet's name and rows of values, and a note if other sheets have data too."""
    with file.open() as stream, file.open() as second_stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # On styles, which are not read.
        try:
            has_gaps = _inspect(stream, file.title)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheet, notes = _choose(book.worksheets, chosen, file.title)
            formulas = None
            if has_gaps:
                formulas = openpyxl.load_workbook(second_stream, read_only=True)[sheet.title]
            yield sheet.title, _values(sheet, formulas, file.title), notes
        except (DataError, MemoryError):
            raise
        except Exception as error:  # Damage surfaces as whatever the XML happens to upset.
            if isinstance(error, OSError) and error.errno not in (None, 22):
                raise
            raise DataError(
                f"{file.title} is damaged, or is not an xlsx workbook "
                f"({printable(str(error)[:200])}). Open it and save it again as xlsx or CSV."
            ) from error


def _inspect(stream: IO[bytes], title: str) -> bool:
    """Refuse what is too large or no workbook. Tell whether a formula may lack its value."""
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) >= MAX_UNPACKED:
            raise DataError(
                f"{title} unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB. "
                "Save the sheet as CSV, which may be of any length."
            )
        if not any(member.filename.endswith("workbook.xml") for member in members):
            raise DataError(
                f"{title} is a zip archive, but not an xlsx workbook. "
                "Unpack it or, if it is a spreadsheet, save it as xlsx or CSV."
            )
        for member in members:
            if "worksheets/" in member.filename:
                with archive.open(member) as xml:
                    data = b""
                    while more := xml.read(1 << 20):
                        data = data[-256:] + more
                        if b"<f" in data and _FORMULA_WITHOUT_VALUE.search(data):
                            return True
    return False


def _choose(sheets: Sequence[Any], chosen: str | int | None, title: str) -> tuple[Any, list[str]]:
    if chosen is None:
        filled = [sheet for sheet in sheets if _has_values(sheet)]
        if not filled:
            raise DataError(f"There is no table in {title}: it is empty. Check the export.")
        first = max(filled, key=lambda sheet: (sheet.sheet_state == "visible", _has_table(sheet)))
        others = listed([quoted(sheet.title) for sheet in filled if sheet is not first])
        note = (
            f"Read sheet {quoted(first.title)} of {title}, and not {others}. "
            f"The option {option('sheet')} chooses another."
        )
        return first, [note] if others else []
    by_name = {sheet.title.strip().casefold(): sheet for sheet in sheets}
    by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known = by_name | by_number if isinstance(chosen, int) else by_number | by_name
    if (sheet := known.get(str(chosen).strip().casefold())) is None:
        raise DataError(
            f"There is no sheet {quoted(str(chosen))} in {title}. Give {option('sheet')} a number "
            f"from 1, or one of {listed([quoted(sheet.title) for sheet in sheets], 20)}."
        )
    return sheet, []


def _has_values(sheet: Any) -> bool:
    sheet.reset_dimensions()
    with closing(sheet.iter_rows(max_row=MAX_ROWS, values_only=True)) as rows:
        return any(value is not None for row in rows for value in row)


def _has_table(sheet: Any) -> bool:
    """Whether a sheet starts like a table of numbers, and not like a cover or a page of notes."""
    with closing(sheet.iter_rows(max_row=50, values_only=True)) as rows:
        filled = [[_cell(value, ".") for value in row if value is not None] for row in rows]
    return sum(len(row) > 1 and any(map(is_number, row)) for row in filled) > 1


def _values(sheet: Any, formulas: Any, title: str) -> Iterator[Sequence[Any]]:
    total = sheet.max_row
    sheet.reset_dimensions()  # Many programs record them wrongly, which would cut rows off.
    rows = sheet.iter_rows(values_only=True) if formulas is None else _checked(sheet, formulas)
    for number, row in enumerate(rows):
        if number == MAX_ROWS:
            raise DataError(f"{title} has more than Excel's {MAX_ROWS:,} rows. Save it as CSV.")
        if number % 4_096 == 0:
            progress.report("Reading", number, total)
        yield row


def _checked(sheet: Any, formulas: Any) -> Iterator[list[Any]]:
    """Rows in which a formula that was never calculated does not pass for an empty cell."""
    formulas.reset_dimensions()
    for cells, twins in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True):
        yield [
            UNCALCULATED
            if twin.data_type == "f" and cell.value is None and cell.data_type == "n"
            else cell.value
            for cell, twin in zip(cells, twins, strict=True)
        ]


def _write_out(rows: Iterator[Sequence[Any]], out: IO[bytes], mark: str) -> tuple[int, set[int]]:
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
                f"The sheet's text is more than the limit of {MAX_UNPACKED >> 30} GiB. "
                "Save it as CSV, which may be of any length."
            )
    out.flush()
    return width, fractional


def _cell(value: Any, mark: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        value /= datetime.timedelta(days=1)
    text = written(value, mark)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES(text) else text
