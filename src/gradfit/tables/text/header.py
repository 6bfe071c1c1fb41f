"""Telling the header from the titles above it and the data below it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gradfit.tables.cells.dates import match_date
from gradfit.tables.cells.spelling import is_number
from gradfit.tables.chunks import Column
from gradfit.tables.text.edge_rows import Row

_UNIT = re.compile(
    r"[(\[（【].*[)\]）】]|(in |\S{0,4})[$€£¥￥%‰°℃℉²³㎡µ]\S{0,6}"
    r"|[a-zA-Z]{1,4}\d?(/[a-zA-Z]{1,4}\d?)+"
    r"|[kcm]?m\^?[23]?|[km]?g|m?[sl]|k?(W|Wh|Pa|Hz|J)|MPa|h|t|min|ft|sq\.? ?(ft|m)|lbs?|[mk]ph|ha"
    r"|k?N|Nm|[mk]?[VA]|rpm|psi|bar|deg ?[CFK]?|rad"
    r"|secs?|hrs?|yrs?|knots|seconds|minutes|degrees|met(er|re)s"
    r"|mol|ppm|kcal|b?hp|cc|dB|percent|pct"
    r"|USD|EUR|GBP|CNY|RMB|JPY|CHF|units?|count|pcs|years|days|hours|dollars|euros"
    r"|单位[:：].+|[十百千万亿]*(美?元|人次?|吨|平方?米|立方米|(平方)?公里|千克|公[斤顷]|[厘毫]米"
    r"|小时|分钟|千瓦时?|[米克斤升亩个间套户件台辆次度岁年天秒])(/.{1,4})?"
)
_UNIT_LETTERS = frozenset("CFKLT")
# Chinese statistical forms number their columns in a row under the header.
_COLUMN_NUMBER_LABELS = ("栏次", "栏号", "列号")


class HeaderRows(NamedTuple):
    """The header, if there is one, and the position among the rows of the first row of data."""

    header: Row | None
    start: int
    upper: Row | None = None
    """A row of names above the header, which fills the header's blanks."""


class FirstRows:
    """The first rows of a file that are not blank."""

    def __init__(self, rows: Sequence[Row], after_gap: set[int], is_delimited: bool) -> None:
        self._is_delimited = is_delimited
        self.rows, self._after_gap = rows, after_gap
        plain = [row for row in rows if not row.is_comment] or rows
        body = [row for row in plain if "value" in row.types] or plain
        widths = Counter(len(row.cells) for row in [*body[len(body) // 2 :], *body])
        self.width = widths.most_common(1)[0][0]
        body = [row for row in body if len(row.cells) == self.width]
        lower = body[len(body) // 2 :]
        values = Counter(column for row in lower for column in row.columns_of("value"))
        texts = Counter(column for row in lower for column in row.columns_of("text"))
        self.numeric = {column for column, count in values.items() if count >= texts[column]}
        self._n_used = len(values | texts)

    def find_header(self, header: bool | None, expect: Mapping[str, Column] | None) -> HeaderRows:
        first = next((at for at, row in enumerate(self.rows) if self._is_full(row)), 0)
        if header is False:
            return HeaderRows(None, min(first, self._first_data()) if self.numeric else first)
        if expect and (at := self._naming(expect)) is not None:
            return self._header_at(at)
        if not self.numeric:
            by_position = expect is not None and len(expect) == self.width and not header
            return HeaderRows(None, first) if by_position else self._header_at(first)
        start = self._first_data()
        candidates = [at for at in range(start) if self._could_name(at)]
        pure = [at for at in candidates if not self._looks_like_data(at)]
        pure = [at for at in pure if not self._is_remark(at)] or pure
        named = [at for at in pure if not self._holds_units(at)] or pure[:1]
        if named and not (start in self._after_gap and self._has_numeric_names(start)):
            return self._header_at(named[-1])
        if start < len(self.rows) and self._has_numeric_names(start):
            return self._header_at(start)
        if candidates:
            at = max(at for at in candidates if at - 1 not in candidates)
            return (
                HeaderRows(None, at)
                if not header and self._is_mistyped(at)
                else self._header_at(at)
            )
        if header:
            return self._header_at(min(start, len(self.rows) - 1))
        if start and start not in self._after_gap and self._is_short_header(self.rows[start - 1]):
            return self._header_at(start - 1)
        while start and self._has_only_gaps(self.rows[start - 1]):
            start -= 1
        return HeaderRows(None, start)

    def _header_at(self, at: int) -> HeaderRows:
        """With this row as the header. Rules, comments and units below it are skipped."""
        start = at + 1
        for row in self.rows[start:]:
            is_remark = row.is_comment and (len(row.cells) != self.width or self._is_remark(start))
            numbers_columns = row.filled[0] in _COLUMN_NUMBER_LABELS and all(
                text == str(number) for number, text in enumerate(row.filled[1:], 1)
            )
            if not (row.is_rule or is_remark or numbers_columns or self._holds_units(start)):
                break
            start += 1
        has_upper = at > 0 and at not in self._after_gap and self._could_name(at - 1)
        has_upper = has_upper and not self._is_remark(at - 1)
        return HeaderRows(self.rows[at], start, self.rows[at - 1] if has_upper else None)

    def _is_full(self, row: Row) -> bool:
        """Whether a row spans the table, which a title does not."""
        is_wide = len(row.cells) >= min(self.width, max(self._n_used, 3)) - 1
        needed = 1 if self._n_used < 2 or not row.cell(0) else max(2, self._n_used // 2)
        return is_wide and len(row.filled) >= needed and not row.is_rule

    def _first_data(self) -> int:
        """The first row with values, and no text, where the columns are numeric."""
        details = 0
        for at, row in enumerate(self.rows):
            # Pairs such as `Year,2024` are details of the export if a gap and a header follow.
            if at in self._after_gap and self._could_name(at) and not self._looks_like_data(at):
                details = details if self._continues_table(at) else at
            if len(row.filled) > 2 or "text" not in row.types[:1] or at > 20:
                break
        for at, row in enumerate(self.rows[details:], details):
            is_detail = len(row.cells) < self.width and row.types[0] == "text"
            if (row.is_comment and len(row.cells) != self.width) or is_detail:
                continue
            fits = row.columns_of("value") and not row.columns_of("text") & self.numeric
            if fits and not self._is_dated_title(at):
                return at
        return len(self.rows)

    def _continues_table(self, at: int) -> bool:
        """Whether a row with one word among the numbers follows a header and rows of its width."""
        above = self.rows[1:at]
        is_table = len(above) > 1 and all(row.columns_of("value") & self.numeric for row in above)
        has_one_word = len(self.rows[at].columns_of("text") & self.numeric) == 1
        is_alike = len(self.rows[0].cells) == self.width and "value" not in self.rows[0].types
        return is_table and has_one_word and is_alike and self._could_name(0)

    def _is_dated_title(self, at: int) -> bool:
        """Whether a row with a value or two stands above a header that is wider."""
        if len(self.rows[at].filled) > 2:
            return False
        for below in range(at + 1, min(at + 6, len(self.rows))):
            if len(self.rows[below].filled) > max(len(self.rows[at].filled), self._n_used - 1):
                has_header = any(map(self._could_name, range(at)))
                return (
                    not has_header and self._could_name(below) and not self._looks_like_data(below)
                )
        return False

    def _is_short_header(self, row: Row) -> bool:
        """Whether a row is a header that lacks some names. A title has spaces after its commas."""
        is_words = len(row.cells) > 1 and set(row.types) == {"text"} and not row.is_comment
        return is_words and self._is_delimited and not any(c.startswith(" ") for c in row.cells)

    def _has_only_gaps(self, row: Row) -> bool:
        """Whether a row is data whose numbers are all missing."""
        has_text = row.columns_of("text") & self.numeric
        is_title = len(row.filled) == 1 and "text" in row.types
        return len(row.cells) == self.width and not (has_text or is_title or row.is_rule)

    def _is_remark(self, at: int) -> bool:
        """Whether a row is a comment, and not a header whose `#` names a column of row numbers."""
        row = self.rows[at]
        if row.cell(0) != "#" or len(row.cells) != self.width:
            return row.is_comment and re.match(r"(#+|//)(\s|$)", row.cell(0)) is not None
        below = [other.cell(0) for other in self.rows[at + 1 : at + 5] if not other.is_rule][:3]
        counts_rows = any(below == [str(n + i) for i in range(len(below))] for n in (0, 1))
        return not self._is_delimited and not counts_rows

    def _could_name(self, at: int) -> bool:
        """Whether a row spans the table, and has text above a numeric column."""
        row = self.rows[at]
        if row.is_comment and len(row.filled) - (row.cell(0) == "#") > self.width:
            return False
        if self._is_remark(at) and len(row.cells) < self.width:
            return False
        if self._is_remark(at) and not self._is_delimited and row.cell(0) in ("#", "//"):
            return len(row.filled) == self.width + 1 and "text" in row.types[1:]
        return self._is_full(row) and bool(row.columns_of("text") & self._shifted(row))

    def _shifted(self, row: Row) -> set[int]:
        """The numeric columns, and where their names are in a header that is one cell short."""
        is_short = len(row.cells) == self.width - 1
        return self.numeric | {column - is_short for column in self.numeric}

    def _looks_like_data(self, at: int) -> bool:
        """Whether a row with text above numbers is more likely data with a typing error."""
        row = self.rows[at]
        starts_as_number = any(re.match(r"\W?\d", row.cell(column)) for column in self.numeric)
        if starts_as_number or row.columns_of("value") & self.numeric:
            return True
        labels = row.columns_of("text") - self.numeric
        below = [other for other in self.rows[at + 1 :] if other.filled != row.filled]
        return any(row.cell(c) == other.cell(c) for c in labels for other in below)

    def _is_mistyped(self, at: int) -> bool:
        """Whether a row has numbers, and the text among them is close to one: `12O`, `ca. 5`."""
        row = self.rows[at]
        texts = [row.cell(column) for column in row.columns_of("text") & self.numeric]
        is_close = all(re.match(r"\W?\d|\S+ \d[\d.,]*$", text) for text in texts)
        return is_close and len(row.columns_of("value") & self.numeric) >= len(texts)

    def _holds_units(self, at: int) -> bool:
        """Whether a row gives the units of the numeric columns, as `m,kg,s` does."""
        row = self.rows[at]
        if "value" in row.types:
            return False
        texts = [row.cell(column) for column in row.columns_of("text") & self.numeric]
        units = [text for text in texts if _UNIT.fullmatch(text)]
        if texts and at and at not in self._after_gap and self._is_whole_header(at - 1):
            repeats = len(set(row.filled)) < len(row.filled)
            if repeats or all(_UNIT.fullmatch(text) or text in _UNIT_LETTERS for text in texts):
                return True
        # A letter alone may be a unit or a name, so it takes more than that to make a row of units.
        is_clear = any(len(text) > 1 or not text.isascii() or not text.isalpha() for text in units)
        return is_clear and 2 * len(units) >= len(texts)

    def _is_whole_header(self, at: int) -> bool:
        """Whether a row has a name of its own for every column, and is no title with commas."""
        row = self.rows[at]
        is_distinct = len(set(row.filled)) == len(row.filled) >= self._n_used
        return (
            is_distinct
            and self._could_name(at)
            and not self._is_remark(at)
            and not any(cell.startswith(" ") for cell in row.cells)
        )

    def _has_numeric_names(self, at: int) -> bool:
        """Whether a row is years or dates above other numbers, or the 0, 1, 2 of pandas."""
        if at + 1 >= len(self.rows):
            return False
        row, below = self.rows[at], self.rows[at + 1 :]
        columns = sorted(row.columns_of("value"))
        names = [row.cell(column) for column in columns]
        cells = [other.cell(column) for other in below for column in columns]
        if names == [str(position) for position in range(len(names))] and len(names) > 1:
            if not row.cell(0) and len(names) == self.width - 1:
                return all(other.cell(0) for other in below)
            return len(names) == self.width > 2 and not any(cell.isdigit() for cell in cells)
        if len(names) > 1 and all(map(match_date, names)):
            return any(map(is_number, cells)) and not any(map(match_date, cells))
        is_year = re.compile(r"(19|20)\d\d").fullmatch
        is_run = all(map(is_year, names)) and sorted(set(names)) in (names, names[::-1])
        return is_run and len(names) > 1 and not any(map(is_year, cells))

    def _naming(self, expect: Mapping[str, Column]) -> int | None:
        """The row near the top that has the most of a model's column names."""
        wanted = {name.casefold() for name in expect}
        at, found = 0, set[str]()
        for position, row in enumerate(self.rows[:30]):
            if len(found) < len(wanted):
                names = wanted.intersection(map(str.casefold, row.filled))
                at, found = (position, names) if len(names) > len(found) else (at, found)
        is_sure = len(found) == len(wanted) > 1 or not all(text.isdigit() for text in found)
        return at if found and is_sure else None
