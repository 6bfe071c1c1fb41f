"""Searches through the text columns of one source, to settle how their cells are to be read.

Every answer goes by cells in row order, so none depends on where the blocks are cut.
"""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from gradfit.backends import threads
from gradfit.cached import cached_property
from gradfit.messages import Message
from gradfit.tables.cells import Strings, spelling, units
from gradfit.tables.cells.dates import read_dates
from gradfit.tables.cells.judging import (
    ColumnSample,
    judge,
    judge_bare,
    unit_usage,
    with_month_format,
)
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.summary_labels import find_labels
from gradfit.tables.cells.typed import without
from gradfit.tables.chunks import Reading
from gradfit.tables.source import Hint, LazyBlock, RawBlock, TableSource

SAMPLE_ROWS = 1_000
_SAMPLE_CELLS = 100_000
_ENOUGH = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """The outcome of a search through a column."""

    answer: str | bool | None
    doubt: tuple[str, Message] | None = None
    """If there is no answer: the first cell that needed one, and where it is."""


class Sampler:
    """Looks at a source's cells. Each search is made once, and stops when it has an answer."""

    def __init__(self, source: TableSource, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self._samples: dict[str, ColumnSample] = {}
        self._marks: dict[str, Finding] = {}
        self._orders: dict[str, Finding] = {}

    def sample(self, name: str) -> ColumnSample:
        return self._samples.get(name) or self.samples([name])[name]

    def samples(self, names: Sequence[str], *, ahead: bool = True) -> dict[str, ColumnSample]:
        """Judge columns by their first rows. With `ahead`, read on where those are mostly empty."""
        new = [name for name in names if name not in self._samples]
        n_rows = max(_ENOUGH, min(SAMPLE_ROWS, _SAMPLE_CELLS // len(self.source.outline.names)))
        judged: dict[str, ColumnSample] = {}
        thin = []
        for name, texts in self.first_cells(new, n_rows):
            sample = judge_bare(texts) if self.reading.date_format is None else None
            if sample is None and _is_thin(texts, n_rows):
                thin.append(name)
            judged[name] = with_month_format(sample or self._judged(texts), texts)
        if ahead and thin:
            judged |= {
                n: self._judged(texts) for n, texts in self._first_filled(thin).items() if texts
            }
        if ahead:
            self._samples.update(judged)
        return {name: judged.get(name) or self._samples[name] for name in names}

    def _judged(self, texts: list[str]) -> ColumnSample:
        """Labels such as `Total` do not count against the numbers or dates above them."""
        sample = judge(texts, self.reading.date_format)
        words = [*{*texts}] if sample.kind == "text" and not sample.mostly_distinct else texts[-50:]
        if sample.kind == "text" and (found := find_labels(words)):
            labels = {words[at] for at in found}
            others = [text for text in texts if text not in labels]
            if (rest := judge(others, self.reading.date_format)).kind in ("number", "date"):
                return rest
        return sample

    def first_cells(self, names: Sequence[str], n_rows: int) -> Iterator[tuple[str, list[str]]]:
        """Each name with its cells. Only one column at a time is held as Python strings."""
        blocks, seen = [], 0
        for part in self.source.parts("sample", names) if names else ():
            blocks.append((block := part.load(dict.fromkeys(names, "text")), n_rows - seen))
            if (seen := seen + block.n_rows) >= n_rows:
                break
        for name in names:
            pieces = (self._text(block, name, most).to_pylist() for block, most in blocks)
            yield name, list(chain.from_iterable(pieces))

    def _text(self, block: RawBlock, name: str, n_rows: int = sys.maxsize) -> Strings:
        cells = block.columns[name]
        return without(self.reading.na_values, cells[:n_rows] if len(cells) > n_rows else cells)

    def _each_block(
        self, names: Sequence[str], hint: Hint, measure: Callable[[Strings], T]
    ) -> "closing[Generator[dict[str, T], None, None]]":
        """A pass, on all cores, that measures each of these columns in each block."""

        def task(part: LazyBlock) -> dict[str, T]:
            block = part.load(dict.fromkeys(names, hint))
            return {name: measure(self._text(block, name)) for name in names}

        parts = self.source.parts("stream", names)
        return closing(threads.in_order(partial(task, part) for part in parts))

    def _first_filled(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Enough cells to judge each column by. An empty one takes a whole pass."""
        filled: dict[str, list[str]] = {name: [] for name in names}
        with self._each_block(names, "text", _filled) as blocks:
            for found in blocks:
                filled = {name: (filled[name] + found[name])[:_ENOUGH] for name in names}
                if all(len(texts) == _ENOUGH for texts in filled.values()):
                    break
        return filled

    def excess_of_numbers(self, names: Sequence[str]) -> Counter[str]:
        """By how many cells numbers outnumber text in each of these columns, from a whole pass."""
        excesses: Counter[str] = Counter()
        with self._each_block(names, "labels", _excess_of_numbers) as blocks:
            for found in blocks:
                excesses.update(found)
        return excesses

    def unit_usage(self, name: str, mark: str) -> list[Mapping[str, units.Usage]]:
        """How each block of a column uses units, from a whole pass."""
        with self._each_block([name], "text", lambda c: unit_usage(Shapes(c), mark)) as blocks:
            return [found[name] for found in blocks]

    @cached_property
    def usual_mark(self) -> str | None:
        """The decimal mark on which the first rows of all the numeric columns agree."""
        samples = self.samples(self.source.outline.untyped, ahead=False).values()
        marks = {each.mark or each.inferred_mark for each in samples} - {None}
        return marks.pop() if len(marks) == 1 else None

    def given_mark(self, name: str) -> str | None:
        return self.reading.decimal or self.source.outline.marks.get(name)

    def evident_mark(self, name: str) -> str | None:
        """The column's decimal mark, if that is known without reading on."""
        sample = self.sample(name)
        if mark := self.given_mark(name) or sample.mark:
            return mark
        if sample.inferred_mark:
            return sample.inferred_mark
        if sample.doubtful_marks == {"."} and self._trusts_points(name):
            return "."
        found = self._marks.get(name)
        return str(found.answer) if found and found.answer else None

    def mark_of_format_1(self, name: str) -> str | None:
        """Models of format 1 were fitted with 1.234 € as a fraction, so new rows must agree."""
        sample = self.sample(name)
        if sample.mark or sample.doubtful_marks != {"."} or self.source.outline.separator == ";":
            return None
        others = self.samples(self.source.outline.untyped, ahead=False).values()
        return None if {each.mark for each in others} - {None} == {","} else "."

    def assumes_points(self, name: str) -> bool:
        """Whether 1.234 is read with a decimal point, though the file gives reason for doubt."""
        sample = self.sample(name)
        if sample.doubtful_marks != {"."} or self.given_mark(name) or sample.mark:
            return False
        has_tabs = (
            self.source.outline.separator == "\t"
        )  # Unlike commas, tabs are used in all locales.
        is_open = sample.has_hundreds or any(sample.usage) or (has_tabs and self.usual_mark is None)
        return is_open and self.evident_mark(name) == "."

    def _trusts_points(self, name: str) -> bool:
        """Whether 1.234 has a decimal point. Not beside semicolons, euros or decimal commas."""
        in_euros = any(units.parse(unit) == units.Unit("€") for unit in self.sample(name).usage)
        return self.source.outline.separator != ";" and not in_euros and self.usual_mark != ","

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
                if shown == "?" and "," not in shape and not doubt and self._trusts_points(name):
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
            cells = self._text(block, name)
            yield block, cells, Shapes(cells)


def _cite(block: RawBlock, cells: Strings, row: int) -> tuple[str, Message]:
    return cells[row].as_py(), block.locate(row)


def _is_thin(texts: Sequence[str], n_rows: int) -> bool:
    """Whether a sample has few filled cells, and the source may have more."""
    return len(texts) == n_rows and n_rows - sum(map(spelling.is_missing, texts)) < _ENOUGH


def _filled(cells: Strings) -> list[str]:
    rows = np.flatnonzero(~Shapes(cells).where(spelling.is_missing))[:_ENOUGH]
    return [cells[row].as_py() for row in rows.tolist()]


def _excess_of_numbers(cells: Strings) -> int:
    shapes = Shapes(cells)
    numbers = shapes.where(lambda shape: spelling.is_number(shape) and shape[-1] != "-")
    return int(2 * numbers.sum() - (~shapes.where(spelling.is_missing)).sum())
