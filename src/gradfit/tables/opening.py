"""The door: from whatever the user has to a table."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gradfit.errors import DataError
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.formats.frames import FrameSource, is_frame
from gradfit.tables.reader import Reader
from gradfit.tables.source import option, refuse_for_typed
from gradfit.wording import quoted

_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", r"\t": "\t", "bar": "|"}
_SEPARATOR_NAMES |= {"space": " ", r"\s+": " "}


def is_table(data: object) -> bool:
    """Whether `open_table` takes this."""
    return _paths(data) is not None or is_frame(data)


def open_table(
    data: Any, reading: Reading, expect: Mapping[str, Column] | None = None, is_label: Any = None
) -> Reader:
    """Open a path, a list of paths, a dict of columns, a list of rows or a frame.

    `expect` has a model's columns, in order, when the rows are to be predicted. It settles what a
    few new rows cannot show by themselves, such as whether the first of them is a header.
    """
    reading = checked(reading)
    if paths := _paths(data):
        from gradfit.tables.formats.files import open_files

        sources = open_files(paths, reading, expect)
    elif is_frame(data):
        sources = [FrameSource(data, reading, keep_total=expect is not None)]
        refuse_for_typed(reading, sources[0].outline)
    else:
        raise DataError(
            f"A {type(data).__name__} is not a table. Give a path, a dict of columns or a frame."
        )
    table = Reader(sources, reading)
    table.check_date_format()
    return table


def _paths(data: object) -> list[str] | None:
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fsdecode(item) for item in items]
    return None


def checked(reading: Reading) -> Reading:
    """The options in their standard spelling, if each has a value that it can have."""
    if reading.decimal not in (None, ".", ","):
        raise _bad_value("decimal", reading.decimal, 'Give "." or ",".')
    if reading.header is not None and not isinstance(reading.header, bool):
        raise _bad_value("header", reading.header, "Give True or False.")
    if isinstance(reading.sheet, bool) or not isinstance(reading.sheet, str | int | None):
        raise _bad_value("sheet", reading.sheet, "Give a sheet's name, or its number from 1.")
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
        raise _bad_value("encoding", name, "Try utf-8, gb18030, cp1252 or utf-16.") from None


def _separator(given: object) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given) if isinstance(given, str) else ""
    if len(separator) != 1 or separator in '"\r\n\0' or separator.isalnum():
        raise _bad_value("separator", given, 'Give one character such as ";", or "tab" or "space".')
    return separator


def _bad_value(name: str, value: object, advice: str) -> DataError:
    return DataError(f"The option {option(name)} cannot be {quoted(str(value))}. {advice}")
