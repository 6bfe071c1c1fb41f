"""Opening whatever the user has as a table."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.formats.frames import FrameSource, is_frame
from gradfit.tables.input_table import InputTable
from gradfit.tables.source import Request, TableSource, refuse_for_typed

_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", r"\t": "\t", "bar": "|"}
_SEPARATOR_NAMES |= {"space": " ", r"\s+": " "}


def is_table(data: object) -> bool:
    """Whether `open_table` takes this."""
    return bool(paths_of(data)) or is_frame(data)


def open_table(
    data: Any, reading: Reading, expect: Mapping[str, Column] | None = None
) -> InputTable:
    """Open a path, a list of paths, a dict of columns, a list of rows or a frame.

    `expect` has a model's columns, in order, when the rows are new to it. It settles what a few
    rows cannot show by themselves, such as their decimal mark or whether the first is a header.
    """
    request = Request(checked(reading), expect)
    sources: list[TableSource]
    if paths := paths_of(data):
        from gradfit.tables.formats.files import open_files

        sources = open_files(paths, request)
    elif is_frame(data):
        sources = [FrameSource(data, request.reading)]
        refuse_for_typed(reading, sources[0].outline)
        if reading.transpose:
            from gradfit.tables.formats.transposed import transposed

            sources = [transposed(sources[0], request.reading)]
    else:
        raise DataError(
            "A {kind} is not a table. Give a path, a dict of columns or a frame.",
            kind=type(data).__name__,
        )
    table = InputTable(sources, request)
    table.check_date_format()
    return table


def paths_of(data: object) -> list[str]:
    """The files that `data` names, if it does."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fsdecode(item) for item in items] if are_paths else []


def checked(reading: Reading) -> Reading:
    """The options in their standard spelling, if each has a value that it can have."""
    if reading.decimal not in (None, ".", ","):
        raise _bad_value("decimal", reading.decimal, Message('Give "." or ",".'))
    if reading.header is not None and not isinstance(reading.header, bool):
        raise _bad_value("header", reading.header, Message("Give True or False."))
    if isinstance(reading.sheet, bool) or not isinstance(reading.sheet, str | int | None):
        advice = Message("Give a sheet's name, or its number from 1.")
        raise _bad_value("sheet", reading.sheet, advice)
    if reading.date_format is not None:
        from gradfit.tables.cells.dates import check_format

        check_format(reading.date_format)
    if reading.encoding is not None:
        reading = replace(reading, encoding=_encoding(reading.encoding))
    if reading.separator is not None:
        reading = replace(reading, separator=_separator(reading.separator))
    return reading


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # Unlike a look-up, this refuses codecs that are not for text.
        b"\0\0\0\0".decode(name)
        return codecs.lookup(name).name
    except (LookupError, TypeError, ValueError):
        advice = Message("Try utf-8, gb18030, cp1252 or utf-16.")
        raise _bad_value("encoding", name, advice) from None


def _separator(given: object) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given) if isinstance(given, str) else ""
    if len(separator) != 1 or separator in '"\r\n\0' or separator.isalnum():
        advice = Message('Give one character such as ";", or "tab" or "space".')
        raise _bad_value("separator", given, advice)
    return separator


def _bad_value(name: str, value: object, advice: Message) -> DataError:
    return DataError(
        "The option {name} (--{name}) cannot be {given:q}. {advice}",
        name=name,
        given=str(value),
        advice=advice,
    )
