"""The levels of a category: counted in any order, and matched whatever their case and padding."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.cached import cached_property
from gradfit.inputs import expressions
from gradfit.inputs.names import DECIMAL, TRUTHS, level_key
from gradfit.tables.cells.spelling import is_always_missing, trimmed
from gradfit.tables.chunks import Chunk, Column, Labels

MOST_LEVELS = 100_000
# Several spellings may be one level, so more spellings are counted than there may be levels.
_MOST_SPELLINGS = 2 * MOST_LEVELS
_BOOLEANS = {"false", "true"}


def labels_of(source: expressions.Term, chunk: Chunk, columns: Mapping[str, Column]) -> Labels:
    """A text column, or a term's values as text. A value that is not finite is the empty cell."""
    if isinstance(source, str) and source in chunk.labels:
        return chunk.labels[source]
    values = expressions.evaluate(source, chunk.numbers, chunk.labels)
    distinct, codes = np.unique(np.asarray(values, dtype=np.float64), return_inverse=True)
    is_condition = expressions.is_condition(source)
    is_date = isinstance(source, str) and columns[source].kind == "date"

    def spelt(value: float) -> str:
        if is_date:
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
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
        as_declared = declared is not None and match_case is not False
        grouped: dict[str, Level] = {}
        for text, count in sorted(self.counts.items(), key=lambda item: (-item[1], item[0])):
            key = level_key(text)
            group = text if as_declared else level_key(text, True) if match_case else key
            grouped.setdefault(group, Level(text, key, {})).spellings[text] = count
        levels = sorted(grouped.values(), key=lambda level: (level.is_blank, level.key, level.name))
        if not (as_declared or match_case) and grouped.keys() >= _BOOLEANS:
            # R, Excel, Polars and pandas each write these in their own case.
            levels = [x._replace(name=x.key.title()) if x.key in _BOOLEANS else x for x in levels]
        if all(level.is_blank or DECIMAL.fullmatch(level.key) for level in levels):
            levels.sort(key=lambda level: math.inf if level.is_blank else float(level.key))
        if place := {name: at for at, name in enumerate(declared or ())}:
            levels.sort(key=lambda level: min(place.get(x, math.inf) for x in level.spellings))
        return levels


class Level(NamedTuple):
    name: str
    """Its commonest spelling."""
    key: str
    spellings: dict[str, int]

    @property
    def is_blank(self) -> bool:
        """Whether it would be a missing value in a numeric column."""
        return is_always_missing(self.key)

    def cases(self) -> list[tuple[str, int]]:
        """The spellings that differ in case, and not only in padding, with the commonest first."""
        cases: Counter[str] = Counter()
        for text, count in self.spellings.items():
            cases[level_key(text, match_case=True)] += count
        return cases.most_common()


def value_of(level: str) -> float:
    """The number, date or condition that `labels_of` wrote as this text."""
    if level in ("False", "True"):
        return float(level == "True")
    if re.match(r"-?\d+-", level):
        return float((np.datetime64(level) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    return float(level or "nan")


def cell_values(texts: Iterable[str]) -> NDArray[np.float64]:
    """What a spreadsheet would make of each: a number, a date in days, or else NaN."""
    from gradfit.tables.arrow import from_texts
    from gradfit.tables.cells.dates import read_dates
    from gradfit.tables.cells.shapes import Shapes

    shapes = Shapes(from_texts([*texts]))
    numbers = shapes.numbers(".", {"": 1, "%": 0.01}.get)
    numbers[np.abs(numbers) >= 2**53] = np.nan  # Different codes would be rounded to one.
    return np.where(np.isnan(numbers), read_dates(shapes, None).day_first, numbers)


def _keys(text: str, cases: Iterable[bool]) -> Iterator[tuple[object, ...]]:
    """The closest first: `true` finds `True` before `1`, as a category may have both."""
    text = trimmed(text)
    yield from ((cased, level_key(text, cased)) for cased in cases)
    if truth := TRUTHS.get(level_key(text)):
        yield (truth,)


class LevelIndex:
    """Finds the position of each label among a category's levels."""

    def __init__(self, levels: Sequence[str], match_case: bool | None = None) -> None:
        self._by_spelling = {level: position for position, level in enumerate(levels)}
        self._match_case = bool(match_case)

    @cached_property
    def _by_key(self) -> dict[tuple[object, ...], int]:
        """A key that several levels share gives −1."""
        by_key: dict[tuple[object, ...], int] = {}
        for level, position in self._by_spelling.items():
            for key in _keys(level, {True, self._match_case}):
                by_key[key] = -1 if key in by_key else position
        return by_key

    def position(self, text: str) -> int:
        """−1 for a level that was never seen."""
        if text in self._by_spelling:
            return self._by_spelling[text]
        keys = _keys(text, (True, False))
        return next((self._by_key[key] for key in keys if key in self._by_key), -1)

    def positions(self, labels: Labels) -> NDArray[np.integer[Any]]:
        known = self._by_spelling
        found = [known[text] if text in known else self.position(text) for text in labels.levels]
        return np.array(found, dtype=np.int32).take(labels.codes)
