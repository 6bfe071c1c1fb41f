"""Stata and SPSS files, whose numbers may have labels. They are read into memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables import arrow
from gradfit.tables.cells.values import is_null
from gradfit.tables.formats.frames import FrameSource
from gradfit.tables.source import Request, TableSource, refuse_for_typed
from gradfit.tables.streams import File


def open_source(file: File, request: Request) -> TableSource:
    columns, labels = _read(file, request.reading.encoding)
    partly = []
    for name in [name for name in columns if name in labels]:
        if (categories := _as_categories(columns[name], labels[name])) is not None:
            columns[name] = categories
        elif any(value in labels[name] for value in columns[name]):
            partly.append(name)
    source = FrameSource(columns, request.reading, file.title)
    note = Message(
        "Did not use the value labels of {names:q}, since some values have none. "
        "If a code means missing, list it in na_values (--na-values).",
        names=partly,
    )
    source.outline = replace(source.outline, notes=[note] if partly else [], is_sequential=True)
    refuse_for_typed(replace(request.reading, encoding=None), source.outline)
    return source


def _read(file: File, encoding: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns, with None for the file's own missing values, and their value labels."""
    try:
        import pyreadstat
    except ImportError:
        raise DataError(
            "{source} is a Stata or SPSS file. To read it, install gradfit[stata].",
            source=file.title,
        ) from None
    read: Any = pyreadstat.read_sav if file.start().startswith(b"$FL") else pyreadstat.read_dta
    faults = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError
    with file.open() as stream:
        try:
            columns, details = read(stream, output_format="dict", encoding=encoding)
        except faults as error:
            raise DataError(
                "{source} cannot be read as a Stata or SPSS file ({reason}). "
                "Export it again, or name its encoding (--encoding).",
                source=file.title,
                reason=str(error)[:200],
            ) from error
    return columns, details.variable_value_labels


def _as_categories(values: Sequence[Any], labels: Mapping[Any, str]) -> Any:
    """The labels, in the order of their codes. None if some value has no label."""
    used = {value for value in set(values) if not is_null(value) and value != ""}
    if not used or not used <= labels.keys():
        return None
    positions = {code: at for at, code in enumerate(sorted(used))}
    codes = np.array([positions.get(value, -1) for value in values], np.int32)
    levels = arrow.from_texts([labels[code] for code in positions])
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes, codes >= 0), levels, ordered=True)
