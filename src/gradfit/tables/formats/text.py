"""Delimited text, also gzipped or in another encoding than UTF-8."""

from gradfit.messages import Message
from gradfit.tables.formats.transposed import transposed_text
from gradfit.tables.source import Request, TableSource, refuse_options
from gradfit.tables.streams import File
from gradfit.tables.text.text_file import TextFile
from gradfit.tables.text.text_source import TextSource


def open_source(file: File, request: Request) -> TableSource:
    reading = request.reading
    reason = Message("{source} is text, not a workbook.", source=file.title)
    refuse_options(reading, ["sheet"], reason)
    encoding = None if reading.encoding in ("utf-8", "utf-8-sig") else reading.encoding
    text = TextFile(file, file.is_gzip, encoding)
    return transposed_text(text, reading) if reading.transpose else TextSource(text, request)
