"""Python and NumPy values as cells."""

import datetime
import numbers
import sys
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.tables.cells import Cells
from gradfit.tables.cells.spelling import mark_shown
from gradfit.tables.chunks import Kind

PACKED = "%Y%m%d"
"""The format of 20240305. That is also a number, so it is a date only in a column of dates."""

_NUMBERS = (numbers.Real, Decimal, np.bool_)
_DURATIONS = (datetime.timedelta, np.timedelta64)


def numpy_kind(values: NDArray[Any]) -> Kind:
    return "date" if values.dtype.kind == "M" else "number"


def numpy_numbers(values: NDArray[Any], kind: Kind) -> NDArray[Any] | None:
    """The numbers of a NumPy array, if its type is of this kind. Times count in days."""
    if numpy_kind(values) != kind:
        return None
    return values.astype(np.uint8) if values.dtype.kind == "b" else as_days(values)


def as_days(values: NDArray[Any]) -> NDArray[Any]:
    """Durations in days, and dates in days since 1970-01-01. Other arrays stay as they are."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "D")
    return np.asarray(values / np.timedelta64(1, "D")) if values.dtype.kind == "m" else values


def without_markers(values: NDArray[Any], na_values: Sequence[str]) -> NDArray[Any]:
    """With NaN for the numbers that mean missing, however they were written: -200 or -200.0."""
    for text in na_values:
        with suppress(ValueError), np.errstate(over="ignore"):
            marker = float(text.replace(",", ".") if mark_shown(text) == "," else text)
            if (is_marker := values == marker).any():
                values = np.where(is_marker, np.nan, values)
    return values


def are_packed_dates(values: NDArray[Any]) -> bool:
    """Whether the numbers that are not missing are all such as 20240305, and there are some."""
    if not len(values) or values[0] < 19000101 or values[0] > 21001231:  # NaN passes.
        return False
    values = values[~np.isnan(values)]
    if not len(values) or not ((values >= 19e6) & (values < 2101e4) & (values % 1 == 0)).all():
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def is_null(value: object) -> bool:
    if value is None or value is np.ma.masked:
        return True
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(np.isnan(value))
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def is_fraction(value: object) -> bool:
    """Whether a value is a number that is written with a decimal mark."""
    return isinstance(value, float | np.floating | Decimal) and "." in written(value)


def written(value: object, mark: str = ".") -> str:
    """A value as it would stand in a file."""
    if isinstance(value, str):
        return value
    if is_null(value):
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return str(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def from_objects(values: Sequence[Any], mark: str) -> tuple[Cells, bool]:
    """A column of Python values, and whether fractions in it had to be written out as text."""
    types = set(map(type, values))
    if any(issubclass(each, _DURATIONS) for each in types):
        values = [_in_days(value) for value in values]
        types = set(map(type, values))
    present = values
    if types - {float, int, bool, str}:
        present = [value for value in values if not is_null(value)]
        types = set(map(type, present))
    if types and all(issubclass(each, _NUMBERS) for each in types):
        dtype = None if len(present) == len(values) and types in ({int}, {bool}) else np.float64
        filled = values if len(present) == len(values) else map(_or_nan, values)
        try:
            array = np.array(list(filled), dtype)
        except (OverflowError, ValueError):  # As text, the cell at fault gets located.
            pass
        else:
            if array.dtype != object and not (len(present) < len(values) and types == {bool}):
                return array, False
    from gradfit.tables.arrow import from_texts

    if types == {str} and present is values:
        return from_texts(values), False
    return from_texts([written(value, mark) for value in values]), any(map(is_fraction, present))


def _in_days(value: Any) -> Any:
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "D"))
    return value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else value


def _or_nan(value: object) -> object:
    return np.nan if is_null(value) else value
