"""A text file together with its dialect: enough to say where in it something is."""

from dataclasses import dataclass, field
from itertools import chain

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.source import MAX_COLUMNS, check_width
from gradfit.tables.text.dialect import Bytes, Dialect
from gradfit.tables.text.edge_rows import Row, Vocabulary
from gradfit.tables.text.text_file import TextFile, count_lines, not_decodable


@dataclass(frozen=True)
class DelimitedFile:
    """A text file, and how it is written."""

    text: TextFile
    dialect: Dialect
    sheet_width: int | None = None
    """Given for the rows of a workbook, which may stop short of it."""
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @property
    def filler(self) -> bytes:
        """The bytes that an empty row may be made of."""
        return b'\r\n\t "\0\x1a' + self.dialect.delimiter.encode()

    def content_length(self, data: Bytes) -> int:
        """The length without the empty rows at the end."""
        if data[-256:].strip(self.filler):  # Spares a copy of the whole.
            return len(data) - len(data[-256:]) + len(data[-256:].rstrip(self.filler))
        return len(data.rstrip(self.filler))

    def row(self, offset: int, cells: list[str]) -> Row:
        return Row(offset, cells + [""] * ((self.sheet_width or 0) - len(cells)), self.vocabulary)

    def where(self, offset: int, passed: Bytes = b"") -> Message:
        """The line, or the sheet's row, reached from an offset by passing over some text."""
        if self.sheet_width is None:
            return self.text.where(offset, count_lines(passed))
        row, is_inside = 1, False
        for data in chain(self.text.pieces(offset), [passed]):
            pieces = data.split(b'"')  # A sheet's quotes are written regularly, so they pair up.
            row += sum(piece.count(b"\n") for piece in pieces[is_inside::2])
            is_inside ^= len(pieces) % 2 == 0
        return Message("row {n} of {source}", n=row, source=self.text.file.title)

    def ragged(self, row: Row, width: int, where: Message) -> DataError:
        return DataError(
            "There {n:is # cell|are # cells} in {where}, where the table has "
            "{width:# column|# columns}: {row:q}. Correct the row, quote any cell that holds the "
            "separator, or give the separator (--separator). To leave out such rows, give "
            "skip_bad_rows=True (--skip-bad-rows).",
            n=len(row.cells), where=where, width=width, row=row.excerpt,
        )  # fmt: skip

    def check_widths(self, data: Bytes) -> None:
        """Refuse too many columns before any line is split into cells."""
        check_width(self.dialect.most_cells(data, MAX_COLUMNS + 1), self.text.file.title)

    def check_encoding(self, offset: int, data: Bytes) -> None:
        try:
            if not data.isascii():
                data.decode()
        except UnicodeDecodeError as error:
            raise not_decodable(self.where(offset + error.start), None) from None
