"""Predictions and intervals: one row out for each row in."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, namespace, stack_rows
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.new_rows import open_new
from gradfit.design.screening import not_finite
from gradfit.errors import DataError, DataWarning
from gradfit.inputs.records import Records
from gradfit.results.intervals import Interval, bounds_of, fitted
from gradfit.results.result import Result
from gradfit.tables import Reading
from gradfit.wording import counted, listed, quoted

Doubt = tuple[NDArray[np.integer[Any]], str]
"""Some rows of a part, and what is the matter with them."""


def forecast(
    result: Result, interval: Interval | None, records: Records
) -> tuple[Array, Array | None, list[Doubt]]:
    """The predictions of a part, their bounds if asked for, and why any of them is NaN."""
    design = result.design
    block = design.encode(records, fill=False)
    values, xp = fitted(result, block), namespace(block.y)
    failures = []
    if not xp.all(xp.isfinite(values)):
        failures = list(_failures(design, records))
        values = xp.where(xp.isfinite(values), values, xp.nan)
    bounds = None
    if interval is not None:
        bounds = bounds_of(result, block, interval)
        bounds = xp.where(xp.isnan(values)[:, None], xp.nan, bounds)
    if design.log_target:
        values, bounds = xp.exp(values), None if bounds is None else xp.exp(bounds)
    return values, bounds, failures


def _failures(design: Design, records: Records) -> Iterator[Doubt]:
    rows, columns, values = not_finite(records.numbers)
    for column in np.unique(columns).tolist():
        name, here = design.numeric[column], columns == column
        undefined = rows[here & np.isinf(values)]
        if len(undefined) and name in design.inputs:
            place = records.locate(int(undefined.min()))
            raise DataError(f"Column {quoted(name)} has infinity in {place}. Correct the row.")
        yield undefined, f"{quoted(name)} is undefined"
        yield rows[here & np.isnan(values)], f"{quoted(name)} is missing"
    for name, index in design.indexes.items():
        unseen = np.flatnonzero(index.positions(records.labels[name]) < 0)
        yield unseen, f"{quoted(name)} has a level not seen in training"


def extrapolations(result: Result, records: Records) -> Iterator[Doubt]:
    """The rows of a table in which a number lies outside what training saw."""
    design, predictor = result.design, result.predictor
    numbers = design.powers.of(records.numbers)[0] if design.powers else records.numbers
    starts = design.numeric_starts
    outside = (numbers < predictor.low[starts]) | (numbers > predictor.high[starts])
    outside &= np.isfinite(numbers)
    for column in np.flatnonzero(outside.any(axis=0)).tolist():
        name = quoted(design.numeric[column])
        yield np.flatnonzero(outside[:, column]), f"{name} is outside the training range"


@dataclass
class Failures:
    """Counts the rows that could not be predicted."""

    n_rows: int = 0
    n_failed: int = 0
    reasons: Counter[str] = field(default_factory=Counter)

    def add(self, n_rows: int, doubts: list[Doubt]) -> None:
        self.n_rows += n_rows
        if doubts:
            self.n_failed += len(np.unique(np.concatenate([rows for rows, _ in doubts])))
            self.reasons += Counter({reason: len(rows) for rows, reason in doubts})

    def sentence(self) -> str | None:
        if not self.reasons:
            return None
        reasons = [f"{reason} in {count:,}" for reason, count in self.reasons.most_common()]
        return (
            f"Could not predict {self.n_failed:,} of {counted(self.n_rows, 'row')}: "
            f"{listed(reasons)}."
        )


def predict(
    result: Result, new: Any, interval: Interval | None, reading: Reading, strict: bool = False
) -> Array:
    """The predictions or, given an interval, their bounds, in the same kind of array as `new`.

    If `strict`, a row that cannot be predicted is an error.
    """
    if interval is not None:
        interval.check(result)
    records = open_new(result.design, new, reading)
    one_part = partial(_part, result, interval)
    if records.remote:
        return _lazily(records.map(one_part), interval, new)
    failures, parts, skipped = Failures(), list[Array](), list[str]()
    for values, doubts, notes in records.map(one_part):
        failures.add(values.shape[0], doubts)
        parts.append(values)
        skipped += notes
    if strict and failures.n_failed:
        raise DataError(f"{failures.sentence()} Fill in or remove the NaN values.")
    if sentences := [*filter(None, [failures.sentence()]), *skipped]:
        warnings.warn(" ".join(sentences), DataWarning, stacklevel=3)
    if not parts:
        return np.empty((0, 2) if interval else 0)
    return parts[0] if len(parts) == 1 else stack_rows(parts)


def _part(
    result: Result, interval: Interval | None, records: Records
) -> tuple[Array, list[Doubt], tuple[str, ...]]:
    values, bounds, failures = forecast(result, interval, records)
    return values if bounds is None else bounds, failures, records.notes


def _lazily(parts: Parts[Any], interval: Interval | None, new: Any) -> Array:
    from gradfit.backends.dask_parts import as_array

    heights = new.chunks[0] if hasattr(new, "chunks") else None
    return as_array(parts.map(_values), heights, (2,) if interval else ())


def _values(part: tuple[Array, ...]) -> Array:
    return part[0]
