"""Labels as 64-bit keys, which are equal for equal labels in every chunk and on every machine.

A whole number is its own key, and anything else is hashed. Among ten million labels, the chance
that any two share a key is three in a million.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.kernels import compiling
from gradfit.errors import DataError
from gradfit.inputs.names import level_key
from gradfit.tables.chunks import Chunk, Texts, texts_at

Keys = NDArray[np.int64]
MISSING = np.iinfo(np.int64).min
_CELLS_PER_TEXT = 500
"""Hashing one text with NumPy takes about as long as a pass over this many numbers."""
_BLANKS = ("", "NA", "N/A", "NaN", "null", "#N/A", "<NA>")
_NEEDS_MORE_THAN_CASE = re.compile(r"[^!-~]|\.0")


def keys_of(chunk: Chunk, name: str, match_case: bool) -> Keys:
    if name in chunk.numbers:
        return number_keys(chunk.numbers[name])
    labels = chunk.labels[name]
    return label_keys(labels.levels, match_case).take(labels.codes)


def number_keys(values: NDArray[Any]) -> Keys:
    if values.dtype.kind in "biu":
        return values.astype(np.int64, copy=False)
    values = values.astype(np.float64, copy=False)
    if (np.abs(values) >= 2**53).any():
        raise DataError(
            "Some labels of groups are numbers too long to be told apart in floating point. "
            "Give them as text, or as integers with no gaps."
        )
    with np.errstate(invalid="ignore"):
        keys = values.astype(np.int64)
    if (other := keys != values).any():
        keys[other] = _mixed(values[other].view(np.uint64)).view(np.int64)
        keys[np.isnan(values)] = MISSING
    return keys


def label_keys(texts: Sequence[str], match_case: bool = False) -> Keys:
    """Spellings that would be one level of a category have one key."""
    if not (isinstance(texts, Texts) and compiling.pays(_CELLS_PER_TEXT * len(texts))):
        return _without_blanks(_hashed(texts, match_case), match_case)
    if match_case not in texts.keys:
        from gradfit.backends.kernels.key_kernels import hash_plain_texts
        from gradfit.tables.arrow import to_bytes

        keys = np.empty(len(texts), np.int64)
        is_left = hash_plain_texts(*to_bytes(texts.strings), match_case, keys.view(np.uint64))
        if len(left := np.flatnonzero(is_left)):
            keys[left] = _hashed(texts_at(texts, left), match_case)
        texts.keys[match_case] = _without_blanks(keys, match_case)
    return texts.keys[match_case]


def _without_blanks(keys: Keys, match_case: bool) -> Keys:
    keys[np.isin(keys, _hashed(_BLANKS, match_case))] = MISSING
    return keys


def _hashed(texts: Sequence[str], match_case: bool) -> Keys:
    joined = "".join(texts)
    if _NEEDS_MORE_THAN_CASE.search(joined):
        texts = [level_key(text, match_case) for text in texts]
        joined = "".join(texts)
    elif not match_case:
        joined = joined.lower()
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ends = lengths.cumsum()
    characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    # Zobrist's hash: the sum of a pseudorandom number for each character in its position.
    positions = np.arange(1, len(characters) + 1) - np.repeat(ends - lengths, lengths)
    running = np.zeros(len(characters) + 1, np.uint64)
    np.cumsum(_mixed(((positions << 32) | characters).view(np.uint64)), out=running[1:])
    keys: Keys = (running[ends] - running[ends - lengths]).view(np.int64)
    return keys


def combined_keys(columns: Iterable[Keys]) -> Keys:
    """One key for each row's combination of keys."""
    keys, *others = columns
    for each in others:
        bits = _mixed(keys.view(np.uint64) + np.uint64(1)) + each.view(np.uint64)
        keys = _mixed(bits).view(np.int64)
    return keys


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The one-to-one scrambling of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
