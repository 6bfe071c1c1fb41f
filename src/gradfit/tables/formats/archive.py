"""A zip archive that holds one table."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from gradfit.errors import DataError
from gradfit.messages import Message, Private
from gradfit.tables.streams import File, TemporaryCopy

MAX_UNPACKED = 2 << 30
_DOCUMENTS = {
    "xl/workbook.bin": "xlsb",
    "META-INF/manifest.xml": "OpenDocument",
    "word/document.xml": "Word",
    "ppt/presentation.xml": "PowerPoint",
    "Index/Document.iwa": "Apple Numbers",
}
_TABLE = re.compile(r"(?i)(?!readme|licen[cs]e).*\.(csv|tsv|txt|data?|xls[xm]?|parquet|dta|sav|gz)")


def unpacked(file: File) -> File:
    """The one table in an archive, or the archive itself if it is a workbook."""
    if (name := _only_table(file)) is None:
        return file
    shown = Private(name, PurePosixPath(name).name)
    title = Message("{member} in {source}", member=shown, source=file.title)
    member = File(title, TemporaryCopy(partial(_extract, file, name)))
    if member.start().startswith(b"PK\x03\x04") and _only_table(member) is not None:
        raise DataError("{source} is itself a zip archive. Unpack it.", source=title)
    return member


def _only_table(file: File) -> str | None:
    with _opened(file) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        size = sum(member.file_size for member in archive.infolist())
    if size >= MAX_UNPACKED:  # zipfile never unpacks more than a member's declared size.
        raise DataError(
            "{source} unpacks to more than the limit of {most} GiB. "
            "Give the table as CSV, plain or gzipped, which may be of any length.",
            source=file.title,
            most=MAX_UNPACKED >> 30,
        )
    for name in _DOCUMENTS.keys() & names:
        raise DataError(
            "{source} is in the {format} format, which is not read. Save it as xlsx or CSV.",
            source=file.title,
            format=_DOCUMENTS[name],
        )
    if "[Content_Types].xml" in names:
        return None
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in names if _TABLE.fullmatch(PurePosixPath(name).name)] or names
    # Beside a file that can only be a table, plain text is its description.
    tables = [name for name in tables if not name.lower().endswith(".txt")] or tables
    if len(tables) != 1:
        raise DataError(
            "{source} is a zip archive of {n:# file|# files}, not of one table: {names:q}. "
            "Unpack it, and name the files to read.",
            source=file.title,
            n=len(tables),
            names=tables,
        )
    return tables[0]


def _extract(file: File, name: str, out: IO[bytes]) -> None:
    with _opened(file) as archive, archive.open(name) as member:
        shutil.copyfileobj(member, out)


@contextmanager
def _opened(file: File) -> Iterator[zipfile.ZipFile]:
    with file.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise DataError(
                "{source} is a damaged workbook or zip archive, or has a password ({reason}). "
                "Download or save it again, or unpack it.",
                source=file.title,
                reason=str(error)[:200],
            ) from error
