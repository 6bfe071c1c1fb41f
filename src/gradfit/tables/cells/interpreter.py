"""Turning text cells into numbers and dates, for the sources of one table."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.messages import Caution, Message, Private
from gradfit.tables import arrow
from gradfit.tables.cells import Strings, faults, spelling, units
from gradfit.tables.cells.dates import Dates, read_dates
from gradfit.tables.cells.judging import ColumnSample, unit_usage
from gradfit.tables.cells.sampling import SAMPLE_ROWS, Sampler
from gradfit.tables.cells.shapes import Shapes
from gradfit.tables.cells.values import PACKED
from gradfit.tables.chunks import Column
from gradfit.tables.source import Hint, InapplicableOptionError, LateUnitError, Request, TableSource

# Tasks that meet the same ambiguous column wait for one search, and do not each start their own.
_SEARCHING = threading.RLock()
_PLAIN = {mark: Column("number", decimal=mark, unit="") for mark in ".,"}


class Interpreter:
    """Decides each column's kind, unit, decimal mark and date order, and reads its cells.

    A source's own cells decide first, and then those of the other sources. For rows that are new
    to a model, what its training rows showed comes before both.
    """

    def __init__(self, sources: Sequence[TableSource], request: Request) -> None:
        self.reading, self._is_new = request.reading, request.expect is not None
        self._late_units = request.late_units
        self.samplers = [Sampler(source, self.reading) for source in sources]
        self.notes: dict[Message, None] = {}
        self._described: set[str] = set()
        self._currencies: dict[str, str] = {}
        self._new_orders: dict[tuple[int, str], bool] = {}

    def check_format_is_used(self, date_format: str) -> None:
        for sampler in self.samplers:
            outline = sampler.source.outline
            names = [name for name in outline.names if outline.kinds.get(name) in (None, "number")]
            if any(sample.has_format for sample in sampler.samples(names).values()):
                return
        message = Message(
            "No column of {source} has dates written as {given:q}. "
            "Correct date_format (--date-format), or leave it out.",
            source=self.samplers[0].source.outline.title,
            given=date_format,
        )
        raise InapplicableOptionError.of("date_format", message)

    def describe(self, names: Sequence[str]) -> dict[str, Column]:
        """Each column by the first source in which it is not empty."""
        columns = dict.fromkeys(names, Column("empty"))
        self._described.update(names)
        doubtful = []
        for index, sampler in enumerate(self.samplers):
            declared = sampler.source.outline.kinds
            unknown = [name for name in names if columns[name].kind == "empty"]
            columns.update({name: Column(declared[name]) for name in unknown if name in declared})
            samples = sampler.samples([name for name in unknown if name not in declared])
            for name, sample in samples.items():
                if sample.kind == "number":
                    columns[name] = self._number_column(index, name, sample)
                elif sample.kind == "date":
                    columns[name] = self._date_column(index, name, sample)
                else:
                    columns[name] = Column(sample.kind, mostly_distinct=sample.mostly_distinct)
                if sample.may_be_numbers:
                    doubtful.append(name)
        return columns | dict.fromkeys(self._mostly_numbers(doubtful), Column("number", unit=""))

    def _mostly_numbers(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that start with text but, taken whole, hold more numbers."""
        excesses = [sampler.excess_of_numbers(names) for sampler in self.samplers if names]
        return [name for name in names if sum(excess[name] for excess in excesses) > 0]

    def _number_column(self, index: int, name: str, sample: ColumnSample) -> Column:
        sampler = self.samplers[index]
        is_plain = sample.is_plain and not sample.month_format
        if is_plain and sample.mark and name not in (self._late_units or ()):
            return _PLAIN[sampler.given_mark(name) or sample.mark]  # A wide table has many such.
        usage = self._whole_usage(name, sample)
        if (shared := units.shared_unit(usage)) is None:
            return Column("text", problem=faults.unlike_units(name, list(usage)))
        mark = sampler.evident_mark(name)
        if mark is None and sample.doubtful_marks:
            mark = self._mark(index, name)
        elif mark is None and sampler.source.outline.separator != ",":
            mark = sampler.usual_mark
        self.notes |= dict.fromkeys(_number_notes(name, sampler, sample, shared, usage))
        return Column(
            "number", decimal=mark, unit=shared.unit, multiplied=shared.multiplied or None
        )

    def _whole_usage(self, name: str, sample: ColumnSample) -> Mapping[str, units.Usage]:
        """Whether 650万 is 650 or 6,500,000 depends on all the cells, so that takes a pass."""
        late = (self._late_units or {}).get(name, {})
        if not late and all(units.parse(unit).scale == 1 for unit in sample.usage):
            return sample.usage
        usage: dict[str, units.Usage] = {}
        for sampler in self.samplers:
            for found in sampler.unit_usage(name, sample.mark or "."):
                usage |= {u: usage[u].merged(n) if u in usage else n for u, n in found.items()}
        # A pass over a Dask frame sees only the first rows of each partition.
        usage |= {unit: each for unit, each in late.items() if unit not in usage}
        counts = {unit: each.n_cells for unit, each in usage.items()}
        credible = {*units.credible(counts, sum(counts.values())), *sample.usage}
        return {unit: each for unit, each in usage.items() if unit in credible}

    def _date_column(self, index: int, name: str, sample: ColumnSample) -> Column:
        if sample.year_doubt:
            raise faults.two_years(name, sample.year_doubt)
        if sample.has_short_years and not sample.has_format:
            note = Message(
                "The dates in column {name:q} are taken to have a year from 1969 to 2068. "
                "If they are read wrongly, give date_format (--date-format).",
                name=name,
            )
            self.notes[note] = None
        column = Column("date", _order_in(self.reading.date_format))
        if sample.is_packed:
            return Column("date", date_format=PACKED)
        if sample.has_format:
            return replace(column, date_format=self.reading.date_format)
        if sample.has_open_order:
            return Column("date", self._day_first(index, name, column))
        return column

    def marks(self, wanted: Mapping[str, Column]) -> dict[str, str]:
        """The decimal marks of those of the columns whose first rows have any mark."""
        return {
            name: self._learnt_mark(0, name, wanted[name]) or self._mark(0, name)
            for name, sample in self.samplers[0].samples([*wanted]).items()
            if sample.mark or sample.doubtful_marks
        }

    def hints(self, index: int, wanted: Mapping[str, Column]) -> dict[str, Hint]:
        """What each column probably holds, so that a source can parse it directly."""
        sampler = self.samplers[index]
        hints: dict[str, Hint] = {
            name: "labels" if column.kind == "text" and not column.only_keys else "text"
            for name, column in wanted.items()
        }
        declared = sampler.source.outline.kinds
        numeric = [n for n, c in wanted.items() if c.kind == "number" and n not in declared]
        for name, sample in sampler.samples(numeric).items():
            if not sample.is_plain or (wanted[name].unit == "%" and not self._is_new):
                continue
            if not (sample.mark or sample.doubtful_marks or sampler.given_mark(name)):
                hints[name] = "whole"
            elif mark := self._learnt_mark(index, name, wanted[name]) or sampler.evident_mark(name):
                hints[name] = "," if mark == "," else "."
        return hints

    def read(
        self, index: int, name: str, column: Column, cells: Strings
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The values of a number or date column, and which cells are not of that kind."""
        shapes = Shapes(cells)
        if column.kind == "date":
            dates = read_dates(shapes, self.reading.date_format or column.date_format)
            self._check_year_is_last(name, column, dates, cells)
            day_first = dates.is_open and self._day_first(index, name, column)
            values = dates.day_first if day_first else dates.month_first
        else:
            mark = "."
            if any(map(spelling.mark_shown, shapes.texts)):
                mark = self._learnt_mark(index, name, column) or self._mark(index, name)
            if self._late_units is not None and name not in self._late_units:
                _require_known_units(name, column, shapes, mark)
            values = shapes.numbers(mark, partial(self._factor, name, column))
            if column.unit == "%" and not self._is_new:  # Is 10, beside 5%, 10% or 1,000%?
                values[~shapes.where(lambda shape: "%" in shape) & (values != 0)] = np.nan
            booleans = np.array([*map(spelling.boolean, shapes.texts)], float)
            if not np.isnan(booleans).all() and self.samplers[index].sample(name).is_boolean:
                values = np.where(np.isnan(values), booleans[shapes.codes], values)
        # `null bhp` is missing, but `$ -` is how accountants write zero.
        unit = "" if units.is_symbol(column.unit or "") else column.unit or ""
        is_missing = shapes.where(lambda shape: spelling.is_missing(shape.removesuffix(unit)))
        return values, ~np.isfinite(values) & ~is_missing

    def _factor(self, name: str, column: Column, written: str) -> float | None:
        if written == "%" and (column.unit is None or (self._is_new and not column.unit)):
            return 0.01
        if column.unit is None and units.is_symbol(written):
            return 1
        shared = units.ColumnUnit(column.unit or "", bool(column.multiplied))
        factor, base = units.factor(written, shared), units.parse(written).base
        # A column that starts with bare numbers may go on in one currency, but not in two.
        if factor and base and self._currencies.setdefault(name, base) != base:
            return None
        return factor

    def _check_year_is_last(self, name: str, column: Column, dates: Dates, cells: Strings) -> None:
        either_way = np.flatnonzero(np.isfinite(dates.year_first))
        if not len(either_way) or not dates.is_open:
            return
        # If the training dates had another form, the model cannot tell where these have the year.
        is_new_form = column.day_first is None and name not in self._described
        if is_new_form or (not self._is_new and dates.suggest_year_first()):
            raise faults.two_years(name, cells[int(either_way[0])].as_py())

    def _own_first(self, index: int) -> list[Sampler]:
        return [self.samplers[index], *self.samplers[:index], *self.samplers[index + 1 :]]

    def _learnt_mark(self, index: int, name: str, column: Column) -> str | None:
        """A model's decimal mark, unless it is overruled or most new cells prove the other."""
        sampler = self.samplers[index]
        if not self._is_new or sampler.given_mark(name):
            return None
        if column.is_format_1:
            return sampler.mark_of_format_1(name)
        if column.decimal is None:
            return None
        sample = sampler.sample(name)
        return sample.mark if sample.n_proving > 0 else column.decimal

    def _mark(self, index: int, name: str) -> str:
        with _SEARCHING:
            own = self.samplers[index]
            for each in self._own_first(index):
                if name not in each.source.outline.kinds and (mark := each.mark(name).answer):
                    return str(mark)
            if own.usual_mark is None and (doubt := own.mark(name).doubt):
                raise faults.two_numbers(name, *doubt)
            return own.usual_mark or "."

    def _day_first(self, index: int, name: str, column: Column) -> bool | None:
        if (given := _order_in(self.reading.date_format)) is not None:
            return given
        learnt = column.day_first
        with _SEARCHING:
            if self._is_new and learnt is not None and not column.is_format_1:
                return self._learnt_order(index, name, learnt)
            own = self.samplers[index].order(name)
            if own.answer is None and learnt is not None:
                return learnt
            for sampler in self._own_first(index):
                if (answer := sampler.order(name).answer) is not None:
                    return bool(answer)
        if own.doubt:
            raise faults.two_dates(name, *own.doubt)
        return None

    def _learnt_order(self, index: int, name: str, learnt: bool) -> bool:
        """A model's order of day and month, unless most new dates exist only in the other."""
        if (index, name) not in self._new_orders:
            ((_, texts),) = self.samplers[index].first_cells([name], SAMPLE_ROWS)
            dates = read_dates(Shapes(arrow.from_texts(texts)), None)
            self._new_orders[index, name] = learnt != dates.mostly_contradict(learnt)
        return self._new_orders[index, name]


def _require_known_units(name: str, column: Column, shapes: Shapes, mark: str) -> None:
    """Raise if these cells have a unit that could have changed how the column was described."""
    shared = units.ColumnUnit(column.unit or "", bool(column.multiplied))
    for unit in {number.unit for number in map(spelling.any_number, shapes.texts) if number}:
        if not unit:
            is_known = shared.unit != "%"
        elif shared.multiplied:
            is_known = units.factor(unit, shared) is not None
        else:
            is_known = units.parse(unit) == units.parse(shared.unit)
        if not is_known and unit in (usage := unit_usage(shapes, mark)):
            error = LateUnitError("Column {name:q} has a further unit.", name=name)
            error.found = {name: usage}
            raise error


def _number_notes(
    name: str, sampler: Sampler, sample: ColumnSample, shared: units.ColumnUnit, used: Iterable[str]
) -> Iterator[Message]:
    """What was assumed in reading a column as numbers."""
    if shared.multiplied:
        written = [unit for unit in used if units.parse(unit).scale != 1]
        yield Message("Multiplied out {units:q} in column {name:q}.", units=written, name=name)
    elif shared.unit and not units.is_symbol(shared.unit):
        yield Message("Read column {name:q} as numbers in {unit:q}.", name=name, unit=shared.unit)
    if sample.inferred_mark and not sampler.given_mark(name):
        yield Message(
            "Took {mark:q} to mark thousands in column {name:q}, whose smaller numbers are "
            "whole. If it is the decimal mark, give it as decimal (--decimal).",
            mark=min(sample.doubtful_marks),
            name=name,
        )
    elif sampler.assumes_points(name):
        yield Message(
            "Numbers such as 1.234 are taken to have a decimal point. "
            'If it marks thousands, give decimal="," (--decimal ",").'
        )
    if sample.month_format:
        yield Caution(
            "Read column {name:q} as numbers, though it looks like years and months. To read "
            "it as dates, give date_format (--date-format) as {format:q}.",
            name=name,
            format=sample.month_format,
        )
    if sample.padded_code:
        yield Message(
            "Read column {name:q} as numbers, though it has leading zeros, as in {cell:q}. "
            "If they are codes, list it in categorical (--categorical).",
            name=name,
            cell=Private(sample.padded_code),
        )


def _order_in(date_format: str | None) -> bool | None:
    """Whether a format that starts with the day and the month has the day first."""
    fields = re.findall("%([dmYy])", date_format or "")[:2]
    return fields[0] == "d" if sorted(fields) == ["d", "m"] else None
