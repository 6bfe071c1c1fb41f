"""Turning text cells into numbers and dates, for the sources of one table."""

import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.errors import DataError
from gradfit.tables.cells import spelling
from gradfit.tables.cells.dates import Dates, read_dates
from gradfit.tables.cells.sampling import ColumnSample, Sampler, two_dates, two_numbers, two_years
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.source import Hint, Strings, TableSource, option
from gradfit.wording import quoted

# Tasks that meet the same doubt at once wait for one search, and do not each start their own.
_SEARCHING = threading.RLock()


class Interpreter:
    """Settles doubts by a source's own cells first, and then by those of the sources beside it."""

    def __init__(self, sources: Sequence[TableSource], reading: Reading) -> None:
        self.reading = reading
        self.surveys = [Sampler(source, reading) for source in sources]
        self.notes: dict[str, None] = {}
        self._described: set[str] = set()

    def check_format_is_used(self, date_format: str) -> None:
        for survey in self.surveys:
            samples = survey.samples(survey.source.outline.untyped)
            if any(sample.has_format for sample in samples.values()):
                return
        raise DataError(
            f"No column of {self.surveys[0].source.outline.title} has dates written as "
            f"{quoted(date_format)}. Correct {option('date_format')}, or leave it out."
        )

    def describe(self, names: Sequence[str]) -> dict[str, Column]:
        """Each column by the first source in which it is not empty."""
        columns = dict.fromkeys(names, Column("empty"))
        self._described.update(names)
        doubtful = []
        for index, survey in enumerate(self.surveys):
            declared = survey.source.outline.kinds
            unknown = [name for name in names if columns[name].kind == "empty"]
            columns.update({name: Column(declared[name]) for name in unknown if name in declared})
            samples = survey.samples([name for name in unknown if name not in declared])
            for name, sample in samples.items():
                columns[name] = self._column(index, name, sample)
                if sample.may_be_numbers:
                    doubtful.append(name)
        return columns | dict.fromkeys(self._mostly_numbers(doubtful), Column("number"))

    def _mostly_numbers(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that start with text but, taken whole, hold more numbers."""
        leads = [survey.lead_of_numbers(names) for survey in self.surveys if names]
        return [name for name in names if sum(lead[name] for lead in leads) > 0]

    def _column(self, index: int, name: str, sample: ColumnSample) -> Column:
        if sample.unit:
            self._note(
                f"Column {quoted(name)} is text because {quoted(sample.unit)} follows its numbers. "
                "Remove that from the cells to use them as numbers."
            )
        if sample.doubtful_marks == {"."} and self.surveys[index].assumes_points(name):
            self._note(
                "Numbers such as 1.234 are taken to have a decimal point. "
                f"If it marks thousands, give {option('decimal', ',')}."
            )
        if sample.kind != "date":
            return Column(sample.kind)
        if sample.year_doubt:
            raise two_years(name, sample.year_doubt)
        if sample.has_short_years and not sample.has_format:
            self._note(
                f"The dates in column {quoted(name)} are taken to have a year from 1969 to 2068."
                + f" If it comes first, give {option('date_format')}." * sample.has_open_order
            )
        if not sample.has_open_order:
            return Column("date", _order_in(self.reading.date_format))
        return Column("date", self._day_first(index, name, None))

    def _note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def marks(self, names: Sequence[str]) -> dict[str, str]:
        """The decimal marks of those of the columns whose first rows have any mark."""
        samples = self.surveys[0].samples(names).items()
        return {
            n: self._mark(0, n) for n, sample in samples if sample.mark or sample.doubtful_marks
        }

    def hints(self, index: int, wanted: Mapping[str, Column]) -> dict[str, Hint]:
        """How a source can save time on these columns."""
        survey = self.surveys[index]
        hints: dict[str, Hint] = {
            name: "labels" if column.kind == "text" else "text" for name, column in wanted.items()
        }
        declared = survey.source.outline.kinds
        numeric = [n for n, c in wanted.items() if c.kind == "number" and n not in declared]
        for name, sample in survey.samples(numeric).items():
            if sample.is_plain:
                mark = survey.evident_mark(name)
                if mark or not sample.doubtful_marks:
                    hints[name] = "whole" if mark is None else "," if mark == "," else "."
        return hints

    def read(
        self, index: int, name: str, column: Column, cells: Strings
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The values of a number or date column, and which cells are not of that kind."""
        shapes = Shapes(cells)
        if column.kind == "date":
            dates = read_dates(shapes, self.reading.date_format)
            self._check_year_is_last(name, column, dates, cells)
            day_first = dates.is_open and self._day_first(index, name, column.day_first)
            days = dates.day_first if day_first else dates.month_first
            return days, np.isnan(days) & ~shapes.where(spelling.is_missing)
        has_marks = any(map(spelling.mark_shown, shapes.texts))
        values, stray = shapes.numbers(self._mark(index, name) if has_marks else ".")
        if stray.any() and self.surveys[index].samples([name])[name].is_truth:
            truths = np.array([spelling.truth(text) for text in shapes.texts], float)[shapes.codes]
            return truths, np.isnan(truths) & ~shapes.where(spelling.is_missing)
        return values, stray

    def _check_year_is_last(self, name: str, column: Column, dates: Dates, cells: Strings) -> None:
        either_way = np.flatnonzero(np.isfinite(dates.year_first))
        if not len(either_way) or not dates.is_open:
            return
        # A model whose own dates were of another form cannot vouch for new ones of this form.
        is_new_form = column.day_first is None and name not in self._described
        if is_new_form or dates.suggest_year_first():
            raise two_years(name, cells[int(either_way[0])].as_py())

    def _own_first(self, index: int) -> list[Sampler]:
        return [self.surveys[index], *self.surveys[:index], *self.surveys[index + 1 :]]

    def _mark(self, index: int, name: str) -> str:
        with _SEARCHING:
            own = self.surveys[index]
            for survey in self._own_first(index):
                if name not in survey.source.outline.kinds and (mark := survey.mark(name).answer):
                    return str(mark)
            if own.usual_mark is None:
                raise two_numbers(name, str(own.mark(name).doubt))
            return own.usual_mark

    def _day_first(self, index: int, name: str, learnt: bool | None) -> bool | None:
        if (given := _order_in(self.reading.date_format)) is not None:
            return given
        with _SEARCHING:
            own = self.surveys[index].order(name)
            if own.answer is None and learnt is not None:
                return learnt
            for survey in self._own_first(index):
                if (answer := survey.order(name).answer) is not None:
                    return bool(answer)
        if own.doubt:
            raise two_dates(name, own.doubt)
        return None


def _order_in(date_format: str | None) -> bool | None:
    """Whether a format that starts with the day and the month has the day first."""
    fields = re.findall("%([dmYy])", date_format or "")[:2]
    return fields[0] == "d" if sorted(fields) == ["d", "m"] else None
