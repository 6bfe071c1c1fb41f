"""Reading a column of text by its shapes.

The shape of `$1,250.75` is `$9,999.99`. A million cells have only a few shapes, so the rules of
spelling, which are plain Python, run once for each shape, and the digits move as whole arrays.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gradfit.tables import arrow
from gradfit.tables.cells import Strings
from gradfit.tables.cells.spelling import FULL_WIDTH, WRAPPED, find_number

_NINES = bytes.maketrans(b"012345678", b"999999999")
_SQUARE_METRES = re.compile(rb"m2(?<=[\d /ck]m2)")
_TO_POINT = bytes.maketrans(b",", b".")


class Shapes:
    """Cell `i` is `data[offsets[i]:offsets[i + 1]]`, and has the shape `texts[codes[i]]`."""

    def __init__(self, strings: Strings, *, unwrap: bool = True) -> None:
        strings = unwrapped(strings) if unwrap else strings
        self.data, self.offsets = arrow.to_bytes(_narrowed(strings))
        masked = arrow.from_bytes(_masked(self.data, self.offsets), np.diff(self.offsets))
        self.codes, self.texts = arrow.distinct(masked)

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """Which cells have a shape that passes the test."""
        return np.array([bool(test(text)) for text in self.texts], bool).take(self.codes)

    def numbers(self, mark: str, scale: Callable[[str], float | None]) -> NDArray[np.float64]:
        """Each cell's number, or NaN. `scale` gives a unit's factor, or None to refuse the unit."""
        digit_masks, factors = [], np.ones(len(self.texts))
        for code, text in enumerate(self.texts):
            digit_mask = "\0" * len(text.encode())
            if (number := find_number(text, mark)) and (factor := scale(number.unit)):
                factors[code] = -factor if number.is_negative else factor
                digit_mask = _digit_mask(text, number.start, number.stop, mark)
            digit_masks.append(digit_mask)
        lengths = np.array([digit_mask.count("\1") for digit_mask in digit_masks], np.int64)[
            self.codes
        ]
        keep, _ = arrow.to_bytes(arrow.from_texts(digit_masks).take(arrow.from_numpy(self.codes)))
        digits = self.data[keep.view(bool)].tobytes().translate(_TO_POINT)
        plain = arrow.from_bytes(digits, lengths, valid=lengths > 0)
        values = arrow.to_numpy(plain.cast(pa.float64()))
        if (np.abs(factors) < 1).any():  # 0.01 has no exact binary form, and 100 has.
            values = values / np.maximum(np.round(1 / np.abs(factors)), 1)[self.codes]
            factors = np.copysign(np.maximum(np.abs(factors), 1), factors)
        with np.errstate(over="ignore"):
            return np.asarray(values * factors[self.codes])

    def integers(self, rows: NDArray[Any], start: int, stop: int) -> NDArray[np.int64]:
        """The whole numbers that these cells have between two byte positions."""
        values, starts = np.zeros(len(rows), np.int64), self.offsets[rows]
        for position in range(start, stop):
            values = values * 10 + (self.data[starts + position] - ord("0"))
        return values


def _digit_mask(text: str, start: int, stop: int, mark: str) -> str:
    """For each byte of a shape, 1 if it belongs to the bare number and 0 if not."""
    return "".join(
        "\1" if start <= at < stop and c in "09eE+-" + mark else "\0" * len(c.encode())
        for at, c in enumerate(text)
    )


def unwrapped(strings: Strings) -> Strings:
    data = arrow.to_bytes(strings)[0].tobytes()
    if b"=" not in data or b'="' not in data:  # The search for one byte is much the faster.
        return strings
    import pyarrow.compute as pc

    return pc.replace_substring_regex(strings, WRAPPED, r"\1")


def _narrowed(strings: Strings) -> Strings:
    data = arrow.to_bytes(strings)[0].tobytes()
    # Every full-width character starts with this byte. In `m2` the digit belongs to the unit.
    if b"\xef" not in data and not (b"m" in data and _SQUARE_METRES.search(data)):
        return strings
    import pyarrow.compute as pc

    strings = pc.replace_substring_regex(strings, r"([\d /][ck]?m)2$", r"\1²")
    for wide, narrow in FULL_WIDTH.items():
        if wide.encode() in data:
            strings = pc.replace_substring(strings, wide, narrow)
    return strings


def _masked(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Each digit as a 9. A lone 0 before a mark stays, as it shows that `0,123` is a fraction."""
    masked = np.frombuffer(data.tobytes().translate(_NINES), np.uint8).copy()
    follows_digit = np.zeros(len(data) + 1, bool)
    follows_digit[1:] = masked == ord("9")
    follows_digit[offsets] = False
    before_mark = (data[1:] == ord(".")) | (data[1:] == ord(","))
    masked[:-1][(data[:-1] == ord("0")) & before_mark & ~follows_digit[:-2]] = ord("0")
    return masked
