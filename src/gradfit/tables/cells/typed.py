"""Columns that come with a type, from frames and Parquet: their numbers, and their text."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gradfit.tables import arrow
from gradfit.tables.cells import Cells, Strings
from gradfit.tables.cells.shapes import unwrapped
from gradfit.tables.cells.spelling import PADDING, trimmed
from gradfit.tables.cells.values import numpy_numbers, written
from gradfit.tables.chunks import Kind, Labels, Texts

_MANY = 2000
_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def is_text(arrow_type: Any) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


@lru_cache(maxsize=64)
def declared_kind(arrow_type: Any) -> Kind | None:
    """What a type says of a column. None for strings, whose cells have to be looked at."""
    types = pa.types
    if is_text(arrow_type) or types.is_null(arrow_type):
        return None
    if types.is_dictionary(arrow_type) and types.is_boolean(arrow_type.value_type):
        return "number"
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return "date"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    if types.is_duration(arrow_type) or any(test(arrow_type) for test in numeric):
        return "number"
    return "text"


def typed_numbers(cells: Cells, kind: Kind) -> NDArray[Any] | None:
    """The numbers of an Arrow array, if its type is of this kind. Times count in days."""
    arrow_type = cells.type
    if declared_kind(arrow_type) != kind:
        return None
    if pa.types.is_dictionary(arrow_type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(arrow_type):  # Through text, since the direct cast is not the nearest.
        return arrow.to_numpy(cells.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_date32(arrow_type):
        return arrow.to_numpy(cells.view(pa.int32()))
    if pa.types.is_temporal(arrow_type):
        per_day = _PER_DAY[getattr(arrow_type, "unit", "ms")]
        return np.asarray(arrow.to_numpy(cells.view(pa.int64())) / per_day)
    return numpy_numbers(arrow.to_numpy(cells), "number")


def as_text(cells: Cells) -> Strings:
    """Any column as text, with "" where it is missing."""
    if isinstance(cells, np.ndarray):
        cells = _from_numpy(cells)
    if isinstance(cells, pa.StringArray | pa.LargeStringArray) and not cells.null_count:
        return cells
    if pa.types.is_duration(cells.type):
        cells = arrow.from_numpy(np.asarray(typed_numbers(cells, "number")))
    if pa.types.is_floating(cells.type):
        values = arrow.to_numpy(cells)
        values = values.astype(np.float32) if values.itemsize < 4 else values
        cells = _shortest(values + 0)  # Adding zero turns -0 into 0.
    elif pa.types.is_dictionary(cells.type) or not _casts_well(cells.type):
        codes, levels = _encode(cells)
        return arrow.from_texts(levels).take(arrow.from_numpy(codes))
    return cells.cast(pa.large_string()).fill_null(arrow.from_texts([""])[0])


def without(na_values: Collection[str], cells: Cells) -> Strings:
    """Any column as text, with "" in place of the cells that the user calls missing."""
    if not na_values:
        return as_text(cells)
    labels = as_labels(cells, na_values)
    return arrow.from_texts(labels.levels).take(arrow.from_numpy(labels.codes))


def declared_levels(cells: Cells, is_in_order: bool = False) -> tuple[str, ...] | None:
    """The levels of a categorical type: in order if it has one, and otherwise sorted."""
    if isinstance(cells, np.ndarray) or not pa.types.is_dictionary(cells.type):
        return None
    pieces = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    texts = (text for piece in pieces for text in as_text(piece.dictionary).to_pylist())
    levels = dict.fromkeys(filter(None, map(trimmed, texts)))
    is_in_order |= cells.type.ordered or not is_text(cells.type.value_type)
    return tuple(levels if is_in_order else sorted(levels))


def as_labels(cells: Cells, na_values: Collection[str] = (), only_keys: bool = False) -> Labels:
    """Any column as categories. Every level occurs and, unless they are `only_keys`, only once."""
    if only_keys and len(cells) > _MANY and not na_values:
        return Labels(np.arange(len(cells)), Texts(_all_trimmed(cells)))
    codes, texts = _encode(_from_numpy(cells) if isinstance(cells, np.ndarray) else cells)
    if na_values:
        markers = {trimmed(text).casefold() for text in na_values}
        texts = ["" if trimmed(text).casefold() in markers else text for text in texts]
    used = np.flatnonzero(np.bincount(codes, minlength=len(texts)))
    levels: dict[str, int] = {}
    recode = np.zeros(len(texts), np.int32)
    recode[used] = [levels.setdefault(trimmed(texts[code]), len(levels)) for code in used.tolist()]
    return Labels(recode[codes], list(levels))


def _all_trimmed(cells: Cells) -> Strings:
    if not isinstance(cells, np.ndarray) and pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    strings = unwrapped(as_text(cells))
    data = arrow.to_bytes(strings)[0]
    if not len(data) or (data.min() > ord(" ") and data.max() < 128):
        return strings
    import pyarrow.compute as pc

    return pc.utf8_trim(strings, PADDING)


def _casts_well(arrow_type: Any) -> bool:
    """Whether Arrow writes this type as `written` does."""
    tests = (is_text, pa.types.is_integer, pa.types.is_date, pa.types.is_null)
    return any(test(arrow_type) for test in tests)


def _shortest(values: NDArray[Any]) -> Cells:
    """Floats in a form that casts to their shortest text, with whole ones written in full."""
    text = arrow.from_numpy(values, ~np.isnan(values)).cast(pa.large_string())
    is_long = (np.abs(values) >= 1e9) & (np.abs(values) < 2**53) & (values == np.floor(values))
    if not is_long.any():
        return text
    import pyarrow.compute as pc

    in_full = arrow.from_numpy(np.where(is_long, values, 0).astype(np.int64))
    return pc.if_else(arrow.from_numpy(is_long), in_full.cast(pa.large_string()), text)


def _encode(cells: Cells) -> tuple[NDArray[Any], list[str]]:
    if pa.types.is_dictionary(cells.type):
        levels = [*as_text(cells.dictionary).to_pylist(), ""]
        indices = cells.indices.cast(pa.int64()) if cells.null_count else cells.indices
        return arrow.to_numpy(indices, len(levels) - 1).astype(np.intp), levels
    if pa.types.is_floating(cells.type) or pa.types.is_duration(cells.type):
        cells = as_text(cells)
    if _casts_well(cells.type):
        return arrow.distinct(as_text(cells))
    if pa.types.is_boolean(cells.type):
        return arrow.to_numpy(cells, 2).astype(np.intp), ["False", "True", ""]
    if getattr(cells.type, "unit", None) == "ns":  # Arrow needs pandas to list nanoseconds.
        is_time = pa.types.is_time(cells.type)
        coarser = pa.time64("us") if is_time else pa.timestamp("us", cells.type.tz)
        cells = cells.cast(coarser, safe=False)
    return arrow.distinct(arrow.from_texts([written(value) for value in cells.to_pylist()]))


def _from_numpy(values: NDArray[Any]) -> Cells:
    if values.dtype.kind == "m":
        return arrow.from_numpy(values / np.timedelta64(1, "D"))
    if values.dtype.kind == "M":
        return arrow.from_numpy(values.astype("datetime64[us]"), ~np.isnat(values))
    return arrow.from_numpy(values)
