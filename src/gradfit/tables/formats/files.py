"""Opening files by what is in them, and lining up the columns of several."""

import importlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gradfit.errors import DataError
from gradfit.messages import Message, sentences
from gradfit.tables.formats.transposed import transposed
from gradfit.tables.source import Hint, LazyBlock, Outline, Purpose, RawBlock, Request, TableSource
from gradfit.tables.streams import START_BYTES, File, find_file
from gradfit.tables.text.text_file import TextFile

_FORMATS = {
    rb"PK\x03\x04": "xlsx",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"PAR1[^\w,;\t |\r\n]": "parquet",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00|\$FL[23]@": "labelled",
    rb"": "text",
}
"""How a file starts, and the module here whose `open_source(file, request)` reads it."""

_SPACE = rb"(?:\xef\xbb\xbf)?\s*"
_OTHER_FORMATS = {
    rb"%PDF-": "PDF",
    rb"ARROW1|FEA1": "Feather",
    rb"SQLite format 3": "SQLite",
    rb".{8}DUCK": "DuckDB",
    rb".{4}Standard (?:Jet|ACE) DB": "Microsoft Access",
    rb"\x89HDF": "HDF5",
    rb"CDF[\x01\x02]": "NetCDF",
    rb"\x93NUMPY": "NumPy",
    rb"\x80[\x02-\x05]": "pickle",
    rb"MATLAB \d\.\d MAT-file": "MATLAB",
    rb"RD[AX]\d\n|X\n\x00\x00\x00": "R (rds, RData)",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "SAS",
    rb"ORC[\x00-\x1f]": "ORC",
    rb"Obj\x01": "Avro",
    rb"\x89PNG": "PNG",
    rb"\xff\xd8\xff": "JPEG",
    _SPACE + rb"(?i:<!doctype html|<html|<table|<meta )": "HTML",
    _SPACE + rb"<\?xml": "XML",
    _SPACE + rb'(?:\[\s*)?\{\s*"[^"\n]*"\s*:': "JSON",
    rb"(?:%[^\n]*\n|\s)*+(?i:@relation\s)": "ARFF",
}
_OTHER_ARCHIVES = {
    rb"BZh\d1AY": "bzip2",
    rb"\xfd7zXZ": "xz",
    rb"\x28\xb5\x2f\xfd": "Zstandard",
    rb"7z\xbc\xaf": "7-Zip",
    rb"Rar!\x1a": "RAR",
    rb".{257}ustar[\x00 ]": "tar",
}


def open_files(paths: Sequence[str], request: Request) -> list[TableSource]:
    """Sources that all have the columns of the first."""
    first, *others = (_open(find_file(path), request) for path in paths)
    return [first, *(_matched(source, first.outline) for source in others)]


def _open(file: File, request: Request) -> TableSource:
    if file.start().startswith(b"PK\x03\x04"):
        from gradfit.tables.formats.archive import unpacked

        file = unpacked(file)
    start = next(TextFile(file, True).pieces(START_BYTES), b"") if file.is_gzip else file.start()
    if name := _first_match(_OTHER_FORMATS, start):
        raise DataError(
            "{source} is in the {format} format, which is not read. Save the table as CSV, xlsx "
            "or Parquet, or load it in Python and pass the frame.",
            source=file.title,
            format=name,
        )
    if name := _first_match(_OTHER_ARCHIVES, start):
        raise DataError(
            "{source} is packed with {format}. Unpack it, or use gzip or zip.",
            source=file.title,
            format=name,
        )
    name = _first_match(_FORMATS, start)
    if name != "text" and file.is_gzip:
        raise DataError("{source} is gzipped, but is not text. Unpack it.", source=file.title)
    module = importlib.import_module(f"{__package__}.{name}")
    source: TableSource = module.open_source(file, request)
    source.outline = replace(
        source.outline, is_sequential=source.outline.is_sequential or file.is_copy
    )
    needs_transposing = request.reading.transpose and not source.outline.is_transposed
    return transposed(source, request.reading) if needs_transposing else source


def _first_match(names: Mapping[bytes, str], start: bytes) -> str | None:
    # One pattern for all, since compiling each would take longer than a small fit.
    found = re.match(b"|".join(b"(%s)" % pattern for pattern in names), start, re.DOTALL)
    return list(names.values())[found.lastindex - 1] if found and found.lastindex else None


def _matched(source: TableSource, first: Outline) -> TableSource:
    outline = source.outline
    if set(outline.names) == set(first.names):
        return source
    theirs = {name.casefold(): name for name in outline.names}
    own_names = {name: theirs.get(name.casefold(), "") for name in first.names}
    if sorted(own_names.values()) == sorted(outline.names):
        return _Renamed(source, own_names)
    matched = set(own_names.values())
    faults = [
        Message(
            "The columns of {other} differ from those of {first}.",
            other=outline.title,
            first=first.title,
        )
    ]
    if lacking := [name for name, own in own_names.items() if not own]:
        faults.append(Message("It lacks {names:q}.", names=lacking))
    if extra := [name for name in outline.names if name not in matched]:
        faults.append(Message("It also has {names:q}.", names=extra))
    advice = Message("Files that are read as one table need the same column names.")
    raise DataError(sentences([*faults, advice]))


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

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        for part in self._source.parts(purpose, [self._own_names[name] for name in names]):
            yield replace(part, load=partial(self._load, part))

    def _load(self, part: LazyBlock, hints: Mapping[str, Hint]) -> RawBlock:
        block = part.load({self._own_names[name]: hint for name, hint in hints.items()})
        return replace(block, columns={n: block.columns[self._own_names[n]] for n in hints})
