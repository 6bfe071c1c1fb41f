"""What the text columns of one source hold, and which way their doubtful cells are to be read.

Every answer goes by cells in row order, so none depends on where the blocks are cut.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np

from gradfit.backends import threads
from gradfit.errors import DataError
from gradfit.tables import arrow
from gradfit.tables.cells import spelling
from gradfit.tables.cells.dates import match_date, match_format, read_dates
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.typed import as_text
from gradfit.tables.chunks import Kind, Reading
from gradfit.tables.source import Cells, LazyBlock, RawBlock, Strings, TableSource, option
from gradfit.wording import quoted

SAMPLE_ROWS = 1_000
_SAMPLE_CELLS = 100_000
_ENOUGH = 20
_FEW_WORDS = 3
_WITH_UNIT = re.compile(r"\s*-?[\d.,]+ ?([^\d\s.,][^\d]{0,7})")


@dataclass(frozen=True)
class ColumnSample:
    """What the first filled cells of a column show."""

    kind: Kind
    mark: str | None = None
    """The decimal mark that most of them prove."""
    doubtful_marks: frozenset[str] = frozenset()
    """The marks in cells that read two ways."""
    is_plain: bool = False
    """Whether they are all bare numbers."""
    is_truth: bool = False
    """Whether they are all true or false."""
    has_format: bool = False
    """Whether they are dates in the format that the user gave."""
    has_open_order: bool = False
    """Whether they are dates that start with either the day or the month."""
    has_short_years: bool = False
    year_doubt: str | None = None
    """The first of them, if they look as though they start with the year instead."""
    unit: str | None = None
    """What follows the number in each, if that is all that makes them text."""
    may_be_numbers: bool = False
    """Whether their text is one word, or a few among numbers, as if it stood in for numbers."""


@dataclass(frozen=True)
class Finding:
    """The outcome of a search through a column."""

    answer: str | bool | None
    doubt: str | None = None
    """If there is no answer: the first cell that needed one, and where it is."""


class Sampler:
    """Questions about a source. Each is answered once, by reading no further than it takes."""

    def __init__(self, source: TableSource, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self._samples: dict[str, ColumnSample] = {}
        self._marks: dict[str, Finding] = {}
        self._orders: dict[str, Finding] = {}

    def samples(self, names: Sequence[str], *, ahead: bool = True) -> dict[str, ColumnSample]:
        """Judge columns by their first rows and, `ahead`, by more where those are mostly empty."""
        n_rows = max(_ENOUGH, min(SAMPLE_ROWS, _SAMPLE_CELLS // len(self.source.outline.names)))
        filled: dict[str, list[str]] = {name: [] for name in names if name not in self._samples}
        seen = 0
        for part in self.source.parts("sample", tuple(filled)) if filled else ():
            block = part.load(dict.fromkeys(filled, "text"))
            for name, found in filled.items():
                first = as_text(block.columns[name][: n_rows - seen]).to_pylist()
                found += [text for text in first if not spelling.is_missing(text)]
            if (seen := seen + block.n_rows) >= n_rows:
                if ahead and (thin := [name for name in filled if len(filled[name]) < _ENOUGH]):
                    filled |= self._first_filled(thin)
                break
        judged = {name: _judge(texts, self.reading.date_format) for name, texts in filled.items()}
        if ahead:
            self._samples.update(judged)
        return {name: judged.get(name) or self._samples[name] for name in names}

    def _first_filled(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Enough cells to judge each column by. An empty one takes a whole pass, on all cores."""
        filled: dict[str, list[str]] = {name: [] for name in names}

        def search(part: LazyBlock) -> dict[str, list[str]]:
            columns = part.load(dict.fromkeys(names, "text")).columns
            return {name: _filled(as_text(columns[name]), _ENOUGH) for name in names}

        tasks = (partial(search, part) for part in self.source.parts("stream", names))
        with closing(threads.in_order(tasks)) as results:
            for found in results:
                filled = {name: (filled[name] + found[name])[:_ENOUGH] for name in names}
                if all(len(texts) == _ENOUGH for texts in filled.values()):
                    break
        return filled

    def lead_of_numbers(self, names: Sequence[str]) -> Counter[str]:
        """By how many cells numbers outnumber text in each of these columns, from a whole pass."""

        def count(part: LazyBlock) -> dict[str, int]:
            columns = part.load(dict.fromkeys(names, "labels")).columns
            return {name: _lead_of_numbers(columns[name]) for name in names}

        leads: Counter[str] = Counter()
        tasks = (partial(count, part) for part in self.source.parts("stream", names))
        with closing(threads.in_order(tasks)) as results:
            for found in results:
                leads.update(found)
        return leads

    @cached_property
    def usual_mark(self) -> str | None:
        """The decimal mark on which the first rows of all the numeric columns agree."""
        samples = self.samples(self.source.outline.untyped, ahead=False).values()
        marks = {sample.mark for sample in samples if sample.kind == "number" and sample.mark}
        return marks.pop() if len(marks) == 1 else None

    def evident_mark(self, name: str) -> str | None:
        """The column's decimal mark, if that is known without reading on."""
        if mark := self.reading.decimal or self.source.outline.marks.get(name):
            return mark
        sample = self.samples([name])[name]
        if sample.mark is None and sample.doubtful_marks == {"."} and self._trusts_points():
            return "."
        found = self._marks.get(name)
        return sample.mark or (str(found.answer) if found and found.answer else None)

    def assumes_points(self, name: str) -> bool:
        """Whether nothing vouches for a column's points. Tabs are the same in every language."""
        is_open = self.source.outline.separator == "\t" and self.reading.decimal is None
        return is_open and self.usual_mark is None and self.samples([name])[name].mark is None

    def _trusts_points(self) -> bool:
        """Whether 1.234 is taken as it stands. Semicolons and decimal commas speak against that."""
        return self.source.outline.separator != ";" and self.usual_mark != ","

    def mark(self, name: str) -> Finding:
        """The column's decimal mark, from the first cell that proves one."""
        if mark := self.evident_mark(name):
            return Finding(mark)
        if name not in self._marks:
            self._marks[name] = self._find_mark(name)
        return self._marks[name]

    def _find_mark(self, name: str) -> Finding:
        doubt = None
        for block, cells, shapes in self._scan(name):
            for code, shape in enumerate(shapes.texts):
                shown = spelling.mark_shown(shape)
                if shown == "?" and "." in shape and not doubt and self._trusts_points():
                    return Finding(".")
                if shown == "?":
                    doubt = doubt or _cite(block, cells, int(np.argmax(shapes.codes == code)))
                elif shown:
                    return Finding(shown)
        return Finding(None, doubt)

    def order(self, name: str) -> Finding:
        """Whether the day comes before the month, from the first cell that proves it."""
        if name not in self._orders:
            self._orders[name] = self._find_order(name)
        return self._orders[name]

    def _find_order(self, name: str) -> Finding:
        doubt = None
        for block, cells, shapes in self._scan(name):
            dates = read_dates(shapes, self.reading.date_format)
            if (shown := dates.order_shown()) is not None:
                return Finding(shown)
            if not doubt and dates.doubtful.any():
                doubt = _cite(block, cells, int(np.argmax(dates.doubtful)))
        return Finding(None, doubt)

    def _scan(self, name: str) -> Iterator[tuple[RawBlock, Strings, Shapes]]:
        for part in self.source.parts("stream", [name]):
            block = part.load({name: "text"})
            cells = as_text(block.columns[name])
            yield block, cells, Shapes(cells)


def two_numbers(name: str, doubt: str) -> DataError:
    return DataError(
        f"Column {quoted(name)} has {doubt}, where the mark could be decimal or for thousands. "
        f"Say which is the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
    )


def two_dates(name: str, doubt: str) -> DataError:
    return DataError(
        f"Column {quoted(name)} has {doubt}, and no date in it shows whether the day or the month "
        f'is first. Give the format, such as {option("date_format", "%d/%m/%Y")} or "%m/%d/%Y".'
    )


def two_years(name: str, cell: str) -> DataError:
    gap = next(mark for mark in cell if mark in "-/.")
    year_first, day_first, month_first = (
        gap.join(f"%{f}" for f in o) for o in ("ymd", "dmy", "mdy")
    )
    return DataError(
        f"Column {quoted(name)} has dates such as {quoted(cell)}, where the year could be first or "
        f"last. Give the format: {option('date_format', year_first)}, "
        f'"{day_first}" or "{month_first}".'
    )


def _cite(block: RawBlock, cells: Strings, row: int) -> str:
    return f"{quoted(cells[row].as_py())} in {block.locate(row)}"


def _filled(cells: Strings, most: int) -> list[str]:
    rows = np.flatnonzero(~Shapes(cells).where(spelling.is_missing))[:most]
    return [cells[row].as_py() for row in rows.tolist()]


def _lead_of_numbers(cells: Cells) -> int:
    shapes = Shapes(as_text(cells))
    numbers, filled = shapes.where(spelling.is_number), ~shapes.where(spelling.is_missing)
    return int(2 * numbers.sum() - filled.sum())


def _judge(texts: list[str], date_format: str | None) -> ColumnSample:
    if not texts:
        return ColumnSample("empty")
    shapes = Shapes(arrow.from_texts(texts))
    counts = dict(zip(shapes.texts, np.bincount(shapes.codes).tolist(), strict=True))
    marks: Counter[str] = Counter()
    doubtful: set[str] = set()
    n_numbers = n_formatted = 0
    for shape, count in counts.items():
        shown = spelling.mark_shown(shape)
        if shown == "?":
            doubtful.add("." if "." in shape else ",")
        elif shown:
            marks[shown] += count
        if shown or spelling.is_number(shape) or spelling.is_failed_number(shape):
            n_numbers += count
        if date_format and match_format(shape, date_format):
            n_formatted += count
    half = len(texts) / 2
    if n_formatted >= half or n_numbers < half:
        dates = read_dates(shapes, date_format)
        if np.isfinite(np.fmax(dates.day_first, dates.month_first)).sum() >= half:
            matches = [match for shape in counts if (match := match_date(shape, date_format))]
            return ColumnSample(
                "date",
                has_format=n_formatted > 0,
                has_open_order=any("left" in match.groupdict() for match in matches),
                has_short_years=any(len(m["year"]) == 2 for m in matches),
                year_doubt=texts[0] if dates.suggest_year_first() else None,
            )
    mark = marks.most_common(1)[0][0] if marks else None
    if n_numbers >= half:
        is_plain = all(spelling.is_plain(shape, mark or ".") for shape in counts)
        return ColumnSample("number", mark, frozenset(doubtful), is_plain)
    units = {match and match[1].strip() for match in map(_WITH_UNIT.fullmatch, counts)}
    is_truth = all(spelling.truth(shape) is not None for shape in counts)
    words = set(compress(texts, ~shapes.where(spelling.is_number)))
    return ColumnSample(
        "text",
        mark,
        is_truth=is_truth,
        unit=units.pop() if len(units) == 1 else None,
        may_be_numbers=len(words) <= (_FEW_WORDS if n_numbers else 1),
    )
