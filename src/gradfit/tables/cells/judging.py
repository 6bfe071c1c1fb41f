"""What a column of text holds, going by its first cells."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from gradfit.tables import arrow
from gradfit.tables.cells import spelling, units
from gradfit.tables.cells.dates import match_date, match_format, read_dates
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.values import are_packed_dates
from gradfit.tables.chunks import Kind

_FEW_WORDS = 3
_FEW_LEVELS = 30
# With no leading zeros, and too short for a date such as 20240305.
_BARE_LINES = re.compile(r"(?:-?(?:0|[1-9]\d{0,6})(?:\.\d++)?\n)++", re.ASCII)
_DOUBTFUL_LINE = re.compile(r"\n-?[1-9]\d{0,2}\.\d{3}(?=\n)", re.ASCII)


class ColumnSample(NamedTuple):
    """What the first filled cells of a column show."""

    kind: Kind
    mark: str | None = None
    """The decimal mark that most of them prove."""
    n_proving: int = 0
    """By how many cells those outnumber the other cells that have a mark."""
    doubtful_marks: frozenset[str] = frozenset()
    """The marks in cells that read two ways."""
    has_hundreds: bool = False
    """Whether whole numbers such as 999 are among them, which suggests that 1.234 is larger."""
    usage: Mapping[str, units.Usage] = {}
    """The units of their numbers, if any has one. "" stands for none."""
    padded_code: str | None = None
    """The first whole number with a leading zero."""
    is_plain: bool = False
    """Whether they are all bare numbers."""
    is_boolean: bool = False
    """Whether they are all true or false, which are read as 1 and 0."""
    has_format: bool = False
    """Whether they are dates in the format that the user gave."""
    is_packed: bool = False
    """Whether they are dates such as 20240305."""
    has_open_order: bool = False
    """Whether they are dates that start with either the day or the month."""
    has_short_years: bool = False
    year_doubt: str | None = None
    """The first of them, if they look as though they start with the year instead."""
    mostly_distinct: bool = False
    may_be_numbers: bool = False
    """Whether their text is one word, or a few among numbers, as if it stood in for numbers."""

    @property
    def inferred_mark(self) -> str | None:
        """The other mark, if the only ones are as in `1.234 €`, beside numbers such as `999 €`."""
        if (
            self.mark
            or len(self.doubtful_marks) != 1
            or not (self.has_hundreds and any(self.usage))
        ):
            return None
        return "," if "." in self.doubtful_marks else "."


def judge(texts: list[str], date_format: str | None) -> ColumnSample:
    filled = [text for text in texts if not spelling.is_missing(text)]
    if not filled:
        has_words = not all(map(spelling.is_always_missing, texts))
        return ColumnSample("text" if has_words else "empty")
    if date_format is None and (sample := judge_bare(filled)):
        return sample
    shapes = Shapes(arrow.from_texts(filled))
    counts = dict(zip(shapes.texts, np.bincount(shapes.codes).tolist(), strict=True))
    if all(spelling.truth(shape) is not None for shape in counts):
        return ColumnSample("number", is_boolean=True)
    numbers = _numbers(counts)
    # Among a few levels such as 4wd, fwd and rwd, the first is no number with a unit.
    if len(numbers) < len(counts) and len(set(filled)) <= min(_FEW_LEVELS, len(filled) / 2):
        numbers = {shape: each for shape, each in numbers.items() if spelling.is_number(shape)}
    n_failed = sum(count for shape, count in counts.items() if spelling.is_failed_number(shape))
    n_numbers = n_failed + sum(counts[shape] for shape in numbers)
    n_formatted = sum(n for s, n in counts.items() if date_format and match_format(s, date_format))
    half = len(filled) / 2
    if n_formatted >= half or n_numbers < half:
        dates = read_dates(shapes, date_format)
        if np.isfinite(np.fmax(dates.day_first, dates.month_first)).sum() >= half:
            matches = [match for shape in counts if (match := match_date(shape, date_format))]
            return ColumnSample(
                "date",
                has_format=n_formatted > 0,
                has_open_order=any("left" in match.groupdict() for match in matches),
                has_short_years=any(len(m["year"]) == 2 for m in matches),
                year_doubt=filled[0] if dates.suggest_year_first() else None,
            )
    if n_numbers >= half:
        if {shape.strip() for shape in numbers} in ({"9" * 8}, {"9" * 8 + ".9"}):
            values = shapes.numbers(".", lambda unit: 1)
            if are_packed_dates(values):
                return ColumnSample("date", is_packed=True)
        return _judge_numbers(filled, shapes, counts, numbers)
    words = set(compress(filled, ~shapes.where(numbers.__contains__)))
    return ColumnSample(
        "text",
        mostly_distinct=len(set(filled)) > half,
        may_be_numbers=len(words) <= (_FEW_WORDS if n_numbers else 1),
    )


def judge_bare(texts: list[str]) -> ColumnSample | None:
    """A short cut for a column of plain numbers, which matters in a table with thousands."""
    lines = "\n".join(texts) + "\n"
    if not _BARE_LINES.fullmatch(lines) or lines.count("\n") != len(texts):
        return None
    n_marked, n_doubtful = lines.count("."), len(_DOUBTFUL_LINE.findall("\n" + lines))
    if n_marked == n_doubtful:
        return None if n_doubtful else ColumnSample("number", is_plain=True)
    return ColumnSample("number", ".", n_marked - 2 * n_doubtful, is_plain=True)


def _numbers(counts: Mapping[str, int]) -> dict[str, spelling.Number]:
    """Those of a column's shapes that are numbers there."""
    numbers = {shape: number for shape in counts if (number := spelling.any_number(shape))}
    by_unit: Counter[str] = Counter()
    for shape, number in numbers.items():
        by_unit[number.unit] += counts[shape]
    credible = units.credible(by_unit, sum(counts.values()))
    bands = [re.fullmatch(r"\s*(?:(\d+ ?-)|-\d+)\s*", shape) for shape in numbers]
    if all(bands) and any(band and band[1] for band in bands):  # Such as -19, 20-, 30-.
        return {}
    return {shape: number for shape, number in numbers.items() if number.unit in credible}


def _judge_numbers(
    texts: list[str],
    shapes: Shapes,
    counts: Mapping[str, int],
    numbers: Mapping[str, spelling.Number],
) -> ColumnSample:
    marks: Counter[str] = Counter()
    doubtful: set[str] = set()
    for shape, number in numbers.items():
        if shown := spelling.mark_shown(shape):
            marks[shown] += counts[shape]
        if shown == "?":
            doubtful.add("." if "." in shape[number.start : number.stop] else ",")
    mark = next((each for each, _ in marks.most_common() if each != "?"), None)
    written = {number.unit for number in numbers.values()}
    usage = unit_usage(shapes, mark or ".") if any(written) else {}
    padded = (text for text in texts if re.fullmatch(r"0\d+", text))
    return ColumnSample(
        "number",
        mark,
        2 * marks[mark or ""] - marks.total(),
        frozenset(doubtful),
        any(shape[n.start : n.stop] == "999" for shape, n in numbers.items()),
        {unit: each for unit, each in usage.items() if unit in written},
        None if marks else next(padded, None),
        all(spelling.is_plain(shape, mark or ".") for shape in counts),
    )


def unit_usage(shapes: Shapes, mark: str) -> dict[str, units.Usage]:
    """How these cells use each unit. A bare zero is the same in all units, so it is left out."""
    sizes = np.abs(shapes.numbers(mark, lambda unit: 1))
    written = [number and number.unit for number in map(spelling.any_number, shapes.texts)]
    usage = {}
    for unit in dict.fromkeys(each for each in written if each is not None):
        found = sizes[np.array([each == unit for each in written])[shapes.codes]]
        found = found[found > 0]
        if unit or len(found):
            least, most = found.min(initial=np.inf), found.max(initial=0)
            usage[unit] = units.Usage(len(found), float(least), float(most))
    return usage
