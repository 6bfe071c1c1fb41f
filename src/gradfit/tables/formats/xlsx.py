"""Workbooks of Excel 2007 and later.

openpyxl streams the values. A scan of the XML finds what it leaves out in that mode.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import openpyxl
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_excel

from gradfit.errors import DataError
from gradfit.tables.cells.spelling import UNCALCULATED
from gradfit.tables.formats.merged import Range
from gradfit.tables.formats.workbook import MAX_ROWS, Contents, Sheet, damaged, open_workbook
from gradfit.tables.source import Request, TableSource
from gradfit.tables.streams import File

# The built-in date formats of Chinese, Japanese and Korean Excel, which openpyxl does not know.
_EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_HIDDEN = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?hidden=["'](?:1|true)["'][^<>]*(?<!/)>""")
_FORMULA = re.compile(
    rb'<c(?: r="([A-Z]+)\d+")?[^<>]*>\s*<f(?:[^<>]*/>|[^<>]*>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'
)


def open_source(file: File, request: Request) -> TableSource:
    return open_workbook(file, request, _open_sheets)


@contextmanager
def _open_sheets(file: File) -> Iterator[Sequence[Sheet]]:
    with file.open() as stream, file.open() as second, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # On styles, which are not read.
        try:
            reader = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
            reader.read()
            tabs = [tab for tab in reader.parser.find_sheets() if tab[0].name in reader.wb]
            yield [_Sheet(reader, tab, part.target, second) for tab, part in tabs]
        except (DataError, MemoryError):
            raise
        except Exception as error:  # Damaged XML raises errors of any type.
            if isinstance(error, OSError) and error.errno not in (None, 22):
                raise
            raise damaged(file, error) from error


@dataclass
class _Scan:
    merged: list[Range] = field(default_factory=list)
    n_hidden: int = 0
    lacks_values: bool = False
    """Whether some formula may have no saved value."""
    zeros: dict[str, bool] = field(default_factory=dict)
    """For the letter of each column with formulas: whether all their saved values are 0."""


class _Sheet:
    def __init__(self, reader: Any, tab: Any, path: str, second_stream: IO[bytes]) -> None:
        self._reader, self._path, self._second_stream = reader, path, second_stream
        self._sheet = reader.wb[tab.name]
        self.title, self.is_visible = tab.name, tab.state == "visible"
        self._n_rows = getattr(self._sheet, "max_row", None)

    def preview(self) -> Iterator[Sequence[Any]]:
        if hasattr(self._sheet, "iter_rows"):
            self._sheet.reset_dimensions()  # Many programs record too few rows.
            with closing(self._sheet.iter_rows(values_only=True)) as rows:
                yield from rows

    def contents(self) -> Contents:
        archive = self._reader.archive
        with archive.open(self._path) as xml:
            scan = _scan(xml)
        # XlsxWriter saves 0 for every formula, and asks Excel to calculate them on opening.
        book = archive.read(self._reader.parser.workbook_part_name)
        is_pending = re.search(rb"""fullCalcOnLoad=["'](1|true)""", book) is not None
        unknown = {letter for letter, is_zero in scan.zeros.items() if is_zero and is_pending}
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
        formats = set(map(int, re.findall(rb'xf\s[^<>]*?numFmtId="(\d+)"', styles)))
        rows = self.preview()
        if formats & _EAST_ASIAN_DATES:
            rows = self._with_dates()
        if scan.lacks_values or unknown:
            rows = self._with_formulas(rows, unknown)
        return Contents(rows, self._n_rows, scan.merged, scan.n_hidden)

    def _with_dates(self) -> Iterator[Sequence[Any]]:
        self._sheet.reset_dimensions()
        for cells in self._sheet.iter_rows():
            yield [
                from_excel(cell.value, self._reader.wb.epoch)
                if type(cell.value) in (int, float)
                and cell.style_array.numFmtId in _EAST_ASIAN_DATES
                and 0 <= cell.value < 2_958_466  # The day after the year 9999.
                else cell.value
                for cell in cells
            ]

    def _with_formulas(
        self, rows: Iterator[Sequence[Any]], unknown: set[str]
    ) -> Iterator[Sequence[Any]]:
        """Rows in which a formula that was never calculated does not pass for a blank or a 0."""
        formulas = openpyxl.load_workbook(self._second_stream, read_only=True)[self.title]
        formulas.reset_dimensions()
        self._sheet.reset_dimensions()
        for values, cells, formula_cells in zip(rows, self._sheet, formulas, strict=True):
            yield [
                UNCALCULATED
                if formula.data_type == "f"
                and ((value is None and cell.data_type == "n") or get_column_letter(at) in unknown)
                else value
                for at, (value, cell, formula) in enumerate(
                    zip(values, cells, formula_cells, strict=True), 1
                )
            ]


def _scan(xml: IO[bytes]) -> _Scan:
    scan, rest = _Scan(), b""
    while data := rest + (more := xml.read(1 << 20)):
        # Cut before a cell or a merged range, so that none is split between two pieces.
        cut = max(data.rfind(b"<c "), data.rfind(b"<mergeCell "), len(data) - (1 << 16))
        data, rest = (data[:cut], data[cut:]) if more and cut > 0 else (data, b"")
        for found in _MERGED.findall(data)[: MAX_ROWS - len(scan.merged)]:
            left, top, right, bottom = range_boundaries(found.decode())
            scan.merged.append(Range(top - 1, bottom, left - 1, right))
        if b"hidden=" in data:
            scan.n_hidden += len(_HIDDEN.findall(data))
        for letter, value in set(_FORMULA.findall(data)) if b"<f" in data else ():
            scan.lacks_values |= not value
            scan.zeros[letter.decode()] = value == b"0" and scan.zeros.get(letter.decode(), True)
    return scan
