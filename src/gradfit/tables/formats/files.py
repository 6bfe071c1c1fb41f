"""Opening files by what is in them, and lining up the columns of several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gradfit.errors import DataError
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.source import (
    Hint,
    LazyBlock,
    Outline,
    Pace,
    RawBlock,
    TableSource,
    refuse_options,
)
from gradfit.tables.streams import File, TextFile, find_file
from gradfit.tables.text.text_source import TextSource
from gradfit.wording import listed, quoted

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Export the table as CSV",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"ARROW1": "a Feather file. Save it as Parquet, or pass it as a frame",
    b"SQLite f": "a database. Export the table as CSV",
}


def open_files(
    paths: Sequence[str], reading: Reading, expect: Mapping[str, Column] | None
) -> list[TableSource]:
    """Sources that all have the columns of the first."""
    first, *others = (_open(find_file(path), reading, expect) for path in paths)
    return [first, *(_matched(source, first.outline) for source in others)]


def _open(file: File, reading: Reading, expect: Mapping[str, Column] | None) -> TableSource:
    start = file.start()
    for signature, what in _UNREADABLE.items():
        if start.startswith(signature):
            raise DataError(f"{file.title} is {what}.")
    if start.startswith(b"PK\x03\x04"):
        from gradfit.tables.formats.workbook import WorkbookSource

        return WorkbookSource(file, reading, expect)
    if start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] not in b",;\t |\r\n":
        from gradfit.tables.formats.parquet import ParquetSource

        return ParquetSource(file, reading, keep_total=expect is not None)
    refuse_options(reading, ["sheet"], f"{file.title} is text, not a workbook")
    encoding = None if reading.encoding in ("utf-8", "utf-8-sig") else reading.encoding
    return TextSource(TextFile(file, start.startswith(b"\x1f\x8b"), encoding), reading, expect)


def _matched(source: TableSource, first: Outline) -> TableSource:
    outline = source.outline
    if set(outline.names) == set(first.names):
        return source
    theirs = {name.casefold(): name for name in outline.names}
    own_names = {name: theirs.get(name.casefold(), "") for name in first.names}
    if sorted(own_names.values()) == sorted(outline.names):
        return _Renamed(source, own_names)
    lacking = [quoted(name) for name, own in own_names.items() if not own]
    extra = [quoted(name) for name in outline.names if name not in own_names.values()]
    faults = [
        f"{verb} {listed(names)}" for verb, names in [("lacks", lacking), ("has", extra)] if names
    ]
    raise DataError(
        f"Unlike {first.title}, {outline.title} {' and '.join(faults)}. "
        "Files that are read as one table need the same column names."
    )


class _Renamed:
    """A source whose names differ from the table's in their case."""

    def __init__(self, source: TableSource, own_names: Mapping[str, str]) -> None:
        self._source, self._own_names = source, own_names
        kinds, marks = source.outline.kinds, source.outline.marks
        self.outline = replace(
            source.outline,
            names=list(own_names),
            kinds={name: kinds[own] for name, own in own_names.items() if own in kinds},
            marks={name: marks[own] for name, own in own_names.items() if own in marks},
        )

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        for part in self._source.parts(pace, [self._own_names[name] for name in names]):
            yield replace(part, load=partial(self._load, part))

    def _load(self, part: LazyBlock, hints: Mapping[str, Hint]) -> RawBlock:
        block = part.load({self._own_names[name]: hint for name, hint in hints.items()})
        return replace(block, columns={n: block.columns[self._own_names[n]] for n in hints})
