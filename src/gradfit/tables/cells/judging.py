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
_USUAL_DAYS = np.array(["1800", "2100"], "datetime64[D]").astype(float)
_MONTH = re.compile(r"(19|20)\d\d(\.?(0[1-9]|1[0-2])|\.[1-9])")
# An export wraps these because Excel would drop their zeros or round them, so they are no amounts.
_WRAPPED_CODE = re.compile(r'="(0\d+|\d{12,})"')
# With no leading zeros, and too short for a date such as 20240305.
_BARE_LINES = re.compile(r"(?:-?(?:0|[1-9]\d{0,6})(?:\.\d++)?\n)++", re.ASCII)
_DOUBTFUL_LINE = re.compile(r"\n-?[1-9]\d{0,2}\.\d{3}(?=\n)", re.ASCII)


class ColumnSample(NamedTuple):
    """What the first filled cells of a column show."""

    kind: Kind
    mark: str | None = None
    """The decimal mark that most of them prove."""
    n_proving: int = 0
    """The cells that prove `mark`, less the other cells that have a mark."""
    doubtful_marks: frozenset[str] = frozenset()
    """The marks in cells that can be read in two ways, such as 1,234."""
    has_hundreds: bool = False
    """Whether whole numbers such as 999 are among them, which suggests that 1.234 is larger."""
    usage: Mapping[str, units.Usage] = {}
    """The units of their numbers, if any has one. "" stands for none."""
    padded_code: str | None = None
    """The first whole number with a leading zero."""
    month_format: str | None = None
    """The date format that would read them, if they are numbers such as 202403 or 2024.03."""
    is_plain: bool = False
    """Whether they are all bare numbers."""
    is_boolean: bool = False
    """Whether they are true and false, which are read as 1 and 0."""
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
        """The decimal mark that `1.234 €` beside `999 €` implies: the one that is not written."""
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
    numbers = _numbers(counts)
    n_booleans = sum(n for shape, n in counts.items() if spelling.boolean(shape) is not None)
    n_others = sum(counts[shape] for shape in numbers)  # A row of totals may have a count here.
    if n_booleans + n_others == len(filled) and n_booleans > n_others:
        return ColumnSample("number", is_boolean=True)
    # Among a few levels such as 4wd, fwd and rwd, the first is no number with a unit.
    if len(numbers) < len(counts) and len(set(filled)) <= min(_FEW_LEVELS, len(filled) / 2):
        numbers = {shape: each for shape, each in numbers.items() if spelling.is_number(shape)}
    n_failed = sum(count for shape, count in counts.items() if spelling.is_failed_number(shape))
    n_numbers = n_failed + sum(counts[shape] for shape in numbers)
    n_formatted = sum(n for s, n in counts.items() if date_format and match_format(s, date_format))
    half = len(filled) / 2
    if n_formatted >= half or n_numbers < half:
        dates = read_dates(shapes, date_format)
        days = np.fmax(dates.day_first, dates.month_first)
        if n_numbers >= half and date_format != "%Y":  # By %Y%m, a price of 52301 is a date too.
            days[(days < _USUAL_DAYS[0]) | (days > _USUAL_DAYS[1])] = np.nan
        if np.isfinite(days).sum() >= half:
            matches = [match for shape in counts if (match := match_date(shape, date_format))]
            return ColumnSample(
                "date",
                has_format=n_formatted > 0,
                has_open_order=any("left" in match.groupdict() for match in matches),
                has_short_years=any(len(m["year"]) == 2 for m in matches),
                year_doubt=filled[0] if dates.suggest_year_first() else None,
            )
    if n_numbers >= half and not any(map(_WRAPPED_CODE.match, filled)):
        if {shape.strip() for shape in numbers} in ({"9" * 8}, {"9" * 8 + ".9"}):
            values = shapes.numbers(".", lambda unit: 1)
            if are_packed_dates(values):
                return ColumnSample("date", is_packed=True)
        return _judge_numbers(filled, shapes, counts, numbers)
    words = set(compress(filled, ~shapes.where(numbers.__contains__)))
    return ColumnSample(
        "text",
        mostly_distinct=len(set(filled)) > half,
        may_be_numbers=n_numbers < half and len(words) <= (_FEW_WORDS if n_numbers else 1),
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


def with_month_format(sample: ColumnSample, texts: list[str]) -> ColumnSample:
    """Note whether a column of numbers looks like years and months."""
    if sample.kind != "number" or not _MONTH.fullmatch(texts[0]):
        return sample
    distinct = {text for text in texts if not spelling.is_missing(text)}
    has_two_digits = any(text[-2:-1] != "." for text in distinct)  # Unlike 2024.1 to 2024.9.
    if len(distinct) < 4 or not has_two_digits or not all(map(_MONTH.fullmatch, distinct)):
        return sample
    return sample._replace(month_format="%Y.%m" if "." in texts[0] else "%Y%m")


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
        n_proving=2 * marks[mark or ""] - marks.total(),
        doubtful_marks=frozenset(doubtful),
        has_hundreds=any(shape[n.start : n.stop] == "999" for shape, n in numbers.items()),
        usage={unit: each for unit, each in usage.items() if unit in written},
        padded_code=None if marks else next(padded, None),
        is_plain=all(spelling.is_plain(shape, mark or ".") for shape in counts),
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
