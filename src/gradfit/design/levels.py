"""The levels of a category: counted in any order, and matched whatever their case and padding."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.inputs import expressions
from gradfit.inputs.names import level_key
from gradfit.tables.chunks import Chunk, Labels

MOST_LEVELS = 100_000
# Several spellings may be one level, so the count goes on for a while past the limit.
_MOST_SPELLINGS = 2 * MOST_LEVELS
_BLANKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "?", "-"})
_DECIMAL = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


def is_blank(level: str) -> bool:
    """Whether the level would be a missing value in a numeric column."""
    return level_key(level) in _BLANKS


def labels_of(source: expressions.Term, chunk: Chunk) -> Labels:
    """A text column, or a term's values as text. A value that is not finite is the empty cell."""
    if isinstance(source, str) and source in chunk.labels:
        return chunk.labels[source]
    values = expressions.evaluate(source, chunk.numbers, chunk.labels)
    distinct, codes = np.unique(np.asarray(values, dtype=np.float64), return_inverse=True)
    is_condition = expressions.is_condition(source)

    def spelt(value: float) -> str:
        return str(bool(value)) if is_condition else repr(value + 0.0).removesuffix(".0")

    return Labels(codes, [spelt(each) if math.isfinite(each) else "" for each in distinct.tolist()])


@dataclass(frozen=True)
class LevelCounts:
    """How often each spelling occurs.

    Past the limit, only one spelling in `stride` is kept, chosen by its hash. That still tells a
    column of identifiers from a category with too many levels, in bounded memory.
    """

    counts: Counter[str]
    stride: int = 1

    @classmethod
    def of(cls, labels: Labels) -> "LevelCounts":
        counts: Counter[str] = Counter()
        found = np.bincount(labels.codes, minlength=len(labels.levels)).tolist()
        for level, count in zip(labels.levels, found, strict=True):
            if count:
                counts[level] += count
        return cls(counts)

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        stride = max(self.stride, other.stride)
        counts = self._thinned(stride).copy()
        counts.update(other._thinned(stride))
        total = LevelCounts(counts, stride)
        while len(total.counts) > _MOST_SPELLINGS:
            total = LevelCounts(total._thinned(8 * total.stride), 8 * total.stride)
        return total

    def _thinned(self, stride: int) -> Counter[str]:
        if stride == self.stride:
            return self.counts
        return Counter(
            {
                level: count
                for level, count in self.counts.items()
                if zlib.crc32(level.encode(errors="replace")) % stride == 0
            }
        )

    def levels(self, match_case: bool | None, declared: Sequence[str] | None) -> list["Level"]:
        """In the declared order, or else sorted: numbers by value, and blanks last."""
        kept_apart = set(declared or ()) if match_case is not False else set()
        grouped: dict[tuple[bool, str], Counter[str]] = {}
        for text in sorted(self.counts, key=lambda text: (-self.counts[text], text)):
            key = text if text in kept_apart else level_key(text, bool(match_case))
            grouped.setdefault((text in kept_apart, key), Counter())[text] = self.counts[text]
        levels = [Level(next(iter(spellings)), spellings) for spellings in grouped.values()]
        keys = {level.name: level_key(level.name) for level in levels}
        numeric = all(_DECIMAL.fullmatch(key) for key in keys.values() if key not in _BLANKS)
        place = {name: at for at, name in enumerate(declared or ())}

        def rank(level: Level) -> tuple[float, bool, float, str, str]:
            key, first = keys[level.name], min(place.get(x, math.inf) for x in level.spellings)
            value = float(key) if numeric and key not in _BLANKS else 0
            return first, key in _BLANKS, value, key, level.name

        return sorted(levels, key=rank)


class Level(NamedTuple):
    name: str
    """Its commonest spelling."""
    spellings: Counter[str]

    def cases(self) -> list[tuple[str, int]]:
        """The spellings that differ in case, and not only in padding, with the commonest first."""
        cases: Counter[str] = Counter()
        for text, count in self.spellings.items():
            cases[level_key(text, match_case=True)] += count
        return cases.most_common()


class LevelIndex:
    """Finds the position of each label among a category's levels."""

    def __init__(self, levels: Sequence[str], match_case: bool | None = None) -> None:
        self._by_spelling = {level: position for position, level in enumerate(levels)}
        self._match_case = bool(match_case)

    @cached_property
    def _by_key(self) -> dict[tuple[bool, str], int]:
        """A key that several levels share finds none of them."""
        by_key: dict[tuple[bool, str], int] = {}
        for level, position in self._by_spelling.items():
            for cased in {True, self._match_case}:
                key = cased, level_key(level, cased)
                by_key[key] = -1 if key in by_key else position
        return by_key

    def position(self, text: str) -> int:
        """−1 for a level that was never seen."""
        if text in self._by_spelling:
            return self._by_spelling[text]
        keys = ((cased, level_key(text, cased)) for cased in (True, False))
        return next((self._by_key[key] for key in keys if key in self._by_key), -1)

    def positions(self, labels: Labels) -> NDArray[np.integer[Any]]:
        return np.array([*map(self.position, labels.levels)], dtype=np.int32).take(labels.codes)
