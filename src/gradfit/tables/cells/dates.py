"""How people write a date, and its value in days since 1970-01-01."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.errors import DataError
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.spelling import LONGEST_VALUE, PADDING
from gradfit.tables.cells.values import PACKED

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS, 1) for n in (3, 4, len(name))}
# Words for a half of the day, with the first hour of the twelve that each covers.
_HALVES = {
    **dict.fromkeys(["am", "上午", "凌晨", "早上", "午前", "오전"], 0),
    **dict.fromkeys(["pm", "下午", "午後", "오후"], 12),
    "中午": 6,
    "晚上": 17,
}
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FIELDS = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)",
    **dict.fromkeys("bB", rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})"),
    **dict.fromkeys("aA", r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"),
    **dict.fromkeys("HI", r"(?P<hour>\d\d?)"),
    "M": r"(?P<minute>\d\d|\d(?=[分분]))",
    "S": r"(?P<second>\d\d|\d(?=秒))",
    "f": r"(?P<fraction>\d{1,9})",
    "p": rf"(?P<half>{'|'.join(_HALVES)})",
    "z": r"(?:Z|UTC|GMT|(?P<side>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)",
    "%": "%",
}
_TIME = (
    r"(?: ?\(?(?:星期|[周週])[一二三四五六日天]\)?| ?\([月火水木金土日월화수목금토일]\))?"
    r"(?:(?:T|,? +|(?<=[日号일天一二三四五六)])|(?=[^ -~]))"
    rf"(?:(?P<half_first>{'|'.join(_HALVES)}) ?)?%H"
    r"(?:(?:[:时時点]|시 )%M(?:[:分]%S(?:[.,]%f)?)?[分秒분]?|[时時点시]|(?=\s?[ap]m))"
    r"(?:\s?%p)?(?: ?%z)?)?"
)
"""What may follow a date: an East Asian weekday, and a time of day."""
_WEEKDAY = r"(?:%a,? )?"
_USUAL = (
    r"%Y(?P<gap>[-/]|\. ?)%m(?P=gap)%d\.?",
    rf"(?P<left>\d\d?)(?P<gap>[-/]|\. ?)(?P<right>\d\d?)(?P=gap){_YEAR}",
    r"%Y ?[年년] ?%m ?[月월](?: ?%d ?[日号일]?)?",
    r"%y年%m月%d[日号]",
    rf"{_WEEKDAY}%d(?:st|nd|rd|th|\.)?[-/ ]?%b\.?,?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}%b\.?[-/ ]%d(?:st|nd|rd|th)?,?[-/ ]{_YEAR}",
    r"%Y[-/ ]%b[-/ ]%d",
    r"%b\.?[-/ ]%Y",
    r"%Y[-/]%m",
)


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    fields = re.sub("%(.)", lambda match: _FIELDS[match[1]], pattern)
    return re.compile(f"[{PADDING}]*+{fields}[{PADDING}]*+", re.ASCII | re.IGNORECASE)


def check_format(date_format: object) -> None:
    """Raise unless this is a format that can be read."""
    if isinstance(date_format, str):
        used = set(re.findall("%(.?)", date_format))
        if used <= _FIELDS.keys() and used & set("Yy"):
            with suppress(re.error):  # A field is given twice.
                _compile(re.escape(date_format))
                return
    raise DataError(
        "The option date_format (--date-format) cannot be {given:q}. Give a format with a year, "
        'such as "%d/%m/%Y", using each of {fields} at most once.',
        given=str(date_format),
        fields="%" + " %".join(_FIELDS),
    )


def match_format(text: str, date_format: str) -> re.Match[str] | None:
    pattern = re.escape(date_format)
    if date_format == PACKED:  # pandas writes such a column as floats if it has a gap.
        pattern += r"(?:\.\d)?"
    has_time = re.search("%[HIMSfpz]", date_format)
    return _compile(pattern if has_time else pattern + _TIME).fullmatch(text)


def match_date(text: str, date_format: str | None = None) -> re.Match[str] | None:
    """The fields of a cell in the given format, or else in one of the usual ones."""
    if date_format and (match := match_format(text, date_format)):
        return match
    # The test for a year keeps the patterns from being compiled for a file that has no dates.
    if len(text) <= LONGEST_VALUE and re.search(r"\d{4}[-/. 년]|\d\d年|[-/. a-zA-Z]\d\d", text):
        for pattern in _USUAL:
            if match := _compile(pattern + _TIME).fullmatch(text):
                return match
    return None


@dataclass(frozen=True)
class Dates:
    """A column's days under both readings of 03/04/2024. NaN where a reading gives no date."""

    day_first: NDArray[np.float64]
    month_first: NDArray[np.float64]
    year_first: NDArray[np.float64]
    """A third reading, which only a date such as 24/03/15 has."""

    @property
    def doubtful(self) -> NDArray[np.bool_]:
        """The cells that are two different dates."""
        doubtful: NDArray[np.bool_] = np.abs(self.day_first - self.month_first) > 0
        return doubtful

    @property
    def is_open(self) -> bool:
        """Whether it matters which of the day and the month is first."""
        return not np.array_equal(self.day_first, self.month_first, equal_nan=True)

    def suggest_year_first(self) -> bool:
        """Whether the dates are better sorted with the year first or, if not, closer together."""
        dated = np.isfinite(np.fmax(self.day_first, self.month_first))
        early = self.year_first[dated]
        if np.isnan(early).any() or not self.is_open:
            return False
        readings = [days[dated] for days in (self.day_first, self.month_first)]
        usual = min(readings, key=lambda days: (np.isnan(days).sum(), _n_reversals(days)))
        if _n_reversals(usual) > 2 * _n_reversals(early) + 1:
            return True
        if _n_reversals(early) > 2 * _n_reversals(usual):
            return False
        following = (usual[np.isfinite(usual)] + 1).astype(np.int64).astype("datetime64[D]")
        are_month_ends = (following == following.astype("datetime64[M]")).all()
        return bool(not are_month_ends and np.ptp(usual) > max(2 * np.ptp(early), 8 * 365))

    def mostly_contradict(self, day_first: bool) -> bool:
        """Whether most of the dates that depend on the order exist only in the other one."""
        own, other = (self.day_first, self.month_first)[:: 1 if day_first else -1]
        against = np.isnan(own) & ~np.isnan(other)
        return bool(against.sum() > (~np.isnan(own) & (own != other)).sum())

    def order_shown(self) -> bool | None:
        """Whether the day is first, going by the first cell that has only one reading."""
        telling = np.flatnonzero(np.isnan(self.day_first) != np.isnan(self.month_first))
        return bool(np.isnan(self.month_first[telling[0]])) if len(telling) else None


def _n_reversals(days: NDArray[np.float64]) -> int:
    """How many dates are out of order, in the direction that most are sorted in."""
    steps = np.diff(days)
    return int(min((steps > 0).sum(), (steps < 0).sum()))


def read_dates(shapes: Shapes, date_format: str | None) -> Dates:
    days = np.full((3, len(shapes.codes)), np.nan)
    by_shape = np.argsort(shapes.codes, kind="stable")
    groups = np.split(by_shape, np.cumsum(np.bincount(shapes.codes))[:-1])
    for text, rows in zip(shapes.texts, groups, strict=False):
        if match := match_date(text, date_format) or match_format(text, PACKED):
            readings = _read_shape(shapes, rows, match)
            days[: len(readings), rows] = readings
    return Dates(*days)


def _read_shape(shapes: Shapes, rows: NDArray[Any], match: re.Match[str]) -> NDArray[np.float64]:
    written = {name: text for name, text in match.groupdict().items() if text}

    def field(name: str, default: int = 0) -> NDArray[np.int64]:
        if name not in written:
            return np.full(len(rows), default)
        start = len(match.string[: match.start(name)].encode())
        return shapes.integers(rows, start, start + len(written[name]))

    year, is_short = field("year"), len(written["year"]) == 2
    year = _in_full(year) if is_short else year
    hour, minute, second = field("hour"), field("minute"), field("second")
    is_time = (hour <= 24) & (minute < 60) & (second <= 60)
    if half := written.get("half", written.get("half_first")):
        meant = (hour - _HALVES[half.lower()]) % 12 + _HALVES[half.lower()]
        is_time &= (hour <= 12) | (hour == meant)
        hour = meant
    zone = (field("zone_hour") * 60 + field("zone_minute")) * int(written.get("side", "") + "1")
    seconds = (hour * 60 + minute - zone) * 60 + second
    fraction = field("fraction") / 10 ** len(written.get("fraction", ""))
    time = np.where(is_time, (seconds + fraction) / 86_400, np.nan)
    if "left" in written:
        left, right = field("left"), field("right")
        readings = [_days(year, right, left), _days(year, left, right)]
        if is_short and len(written["left"]) == 2:
            readings.append(_days(_in_full(left), right, field("year")))
        return np.stack(readings) + time
    month = field("month", _MONTH_NUMBERS.get(written.get("name", "").lower(), 1))
    return np.tile(_days(year, month, field("day", 1)) + time, (2, 1))


def _in_full(year: NDArray[np.int64]) -> NDArray[np.int64]:
    return year + np.where(year < 69, 2000, 1900)  # As strptime has it.


def _days(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> NDArray[np.float64]:
    months = (year - 1970) * 12 + month - 1
    first, following = (
        each.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for each in (months, months + 1)
    )
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(exists, first + day - 1, np.nan)
