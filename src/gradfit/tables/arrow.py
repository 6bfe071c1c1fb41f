"""Moving columns between Arrow, NumPy and Python by their buffers.

Arrow's own `array`, `scalar` and `to_numpy` import pandas, which takes longer than a small fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gradfit.tables.cells import Cells, Strings

# Up to this length, a Python loop takes less time than importing Arrow's kernels.
_SHORT = 2_000


def whole(column: Cells) -> Cells:
    """A column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _bits(array: Cells, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def to_numpy(array: Cells, null: Any = np.nan) -> NDArray[Any]:
    """An array of numbers or booleans, without a copy unless it has nulls."""
    if array.null_count == len(array):
        return np.full(len(array), null)
    values: NDArray[Any]
    if pa.types.is_boolean(array.type):
        values = _bits(array, 1)
    else:
        floating, signed = pa.types.is_floating(array.type), pa.types.is_signed_integer(array.type)
        dtype = np.dtype(f"{'f' if floating else 'i' if signed else 'u'}{array.type.byte_width}")
        values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(_bits(array, 0), values, null) if array.null_count else values


def _validity(valid: NDArray[np.bool_] | None) -> Any:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Cells:
    """An Arrow array of numbers or booleans, null where it is not `valid`."""
    is_bool = values.dtype == bool
    data = _validity(values) if is_bool else pa.py_buffer(np.ascontiguousarray(values))
    arrow_type = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(arrow_type, len(values), [_validity(valid), data])


def from_bytes(
    data: bytes | NDArray[np.uint8], lengths: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> Strings:
    """Text from its UTF-8 bytes, laid end to end."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    buffers = [_validity(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(lengths), buffers)


def from_texts(texts: Sequence[str]) -> Strings:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    return from_bytes(b"".join(encoded), np.fromiter(map(len, encoded), np.int64, len(encoded)))


def to_bytes(strings: Strings) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of text that has no nulls, and the offsets that bound its cells."""
    if len(strings) == 0:
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = strings.buffers()
    dtype = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds = np.frombuffer(offsets, dtype, strings.offset + len(strings) + 1)[strings.offset :]
    text = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return text, (bounds - bounds[0]).astype(np.int64, copy=False)


def distinct(strings: Strings) -> tuple[NDArray[Any], list[str]]:
    """Codes, and the texts that they stand for in order of first appearance."""
    if len(strings) > _SHORT:
        encoded = strings.dictionary_encode()
        return to_numpy(encoded.indices), encoded.dictionary.to_pylist()
    seen: dict[str, int] = {}
    codes = [seen.setdefault(text, len(seen)) for text in strings.to_pylist()]
    return np.array(codes, np.int32), list(seen)
