"""Workbooks of Excel 2003 and earlier."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import xlrd

from gradfit.tables.formats.merged import Range
from gradfit.tables.formats.workbook import Contents, Sheet, damaged, open_workbook
from gradfit.tables.source import Request, TableSource
from gradfit.tables.streams import File


def open_source(file: File, request: Request) -> TableSource:
    return open_workbook(file, request, _open_sheets)


@contextmanager
def _open_sheets(file: File) -> Iterator[Sequence[Sheet]]:
    with file.open() as stream:
        data = stream.read()
    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except MemoryError:
        raise
    except Exception as error:  # Damage raises errors of any type.
        raise damaged(file, error) from error
    yield [_Sheet(sheet) for sheet in book.sheets()]


class _Sheet:
    def __init__(self, sheet: Any) -> None:
        self._sheet, self.title, self.is_visible = sheet, sheet.name, sheet.visibility == 0

    def preview(self) -> Iterator[Sequence[Any]]:
        return ([self._value(cell) for cell in row] for row in self._sheet.get_rows())

    def contents(self) -> Contents:
        sheet = self._sheet
        n_hidden = sum(row.hidden for at, row in sheet.rowinfo_map.items() if at < sheet.nrows)
        merged = [Range(*each) for each in sheet.merged_cells]
        return Contents(self.preview(), sheet.nrows, merged, n_hidden)

    def _value(self, cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_950_000:  # Before the year 9999.
            date = xlrd.xldate_as_datetime(cell.value, self._sheet.book.datemode)
            return date.time() if cell.value < 1 else date
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#VALUE!")
        if isinstance(cell.value, float) and cell.value.is_integer() and abs(cell.value) < 2**53:
            return int(cell.value)
        return None if cell.value == "" else cell.value
