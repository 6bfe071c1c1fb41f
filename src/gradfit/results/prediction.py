"""Predictions and intervals: one row out for each row in."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import (
    Array,
    Floats,
    namespace,
    stack_rows,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.design.design import Design
from gradfit.design.new_rows import NewRows, open_new
from gradfit.design.screening import bad_weight, infinite_value
from gradfit.errors import DataError, DataWarning, warn
from gradfit.inputs import expressions
from gradfit.inputs.entries import made_finite, not_finite, outside
from gradfit.inputs.records import Records
from gradfit.language import speaking
from gradfit.messages import Caution, Message, sentences
from gradfit.results.intervals import Interval, bounds_of, breaks_redundancy, fitted
from gradfit.results.result import Result
from gradfit.tables import Reading, Skipped

Doubt = tuple[NDArray[np.integer[Any]], Message]
"""Some rows of a part, and what is the matter with them."""


def idle_features(result: Result, interval: Interval | None = None) -> list[str]:
    """Those whose coefficients are all zero. An interval can do only without constant ones."""
    predictor = result.predictor
    if np.count_nonzero(predictor.coef) == len(predictor.coef):
        return []
    matters = predictor.coef != 0
    if interval is not None:
        matters |= predictor.low != predictor.high
    if matters.all():
        return []
    before = [0, *matters.cumsum().tolist()]
    return [name for name, at in result.design.spans.items() if before[at.start] == before[at.stop]]


def required(result: Result, interval: Interval | None = None) -> list[str]:
    """The columns without which there is no prediction."""
    design, idle = result.design, set(idle_features(result, interval))
    if not idle:
        return list(design.all_inputs)
    active = [name for name in design.features if name not in idle]
    needed = set(design.columns_of(active) if design.columns else active)
    needed.update(design.absorbed.columns if design.absorbed else ())
    return [name for name in design.all_inputs if name in needed]


def open_rows(
    result: Result,
    new: Any,
    interval: Interval | None,
    reading: Reading,
    *,
    weights: Any = None,
    cells: bool = False,
) -> NewRows:
    """With `cells`, the records of a table also hold its columns as they were written."""
    design = result.design
    if interval is not None:
        interval.check(result)
    weighted = interval is not None and interval.kind == "prediction"
    if weights is not None and not (weighted and result.inference and result.inference.mean_weight):
        raise DataError(
            "weights only affect the prediction interval of a model that was fitted with weights. "
            "Leave them unset."
        )
    has_idle = bool(idle_features(result, interval))
    optional = design.inputs.keys() - required(result, interval) if has_idle else set()
    return open_new(
        design, new, reading, optional=optional, weighted=weighted, weights=weights, cells=cells
    )


def encoded(result: Result, records: Records, interval: Interval | None = None) -> Block:
    """Rows of `X`, in which a gap that makes no difference has its term's usual value."""
    block = result.design.encode(records)
    if not idle_features(result) or not len(not_finite(block.X)[0]):
        return block
    usual = np.full(len(result.predictor.coef), np.nan)
    for name in idle_features(result, interval):
        span = result.design.spans[name]
        usual[span] = result.predictor.origin[span]
    return replace(block, X=made_finite(block.X, usual))


def forecast(
    result: Result, interval: Interval | None, records: Records
) -> tuple[Array, Array | None, list[Doubt]]:
    """The predictions of a part, their bounds if asked for, and why any of them is NaN."""
    return _forecast(result, interval, records, encoded(result, records, interval))


def _forecast(
    result: Result, interval: Interval | None, records: Records, block: Block
) -> tuple[Array, Array | None, list[Doubt]]:
    values, xp = fitted(result, block), namespace(block.y)
    failures = []
    if not xp.all(is_finite := xp.isfinite(values)):
        failed = ~to_host(is_finite) & (True if records.unread is None else ~records.unread)
        failures = list(_failures(result, interval, records, failed))
        values = xp.where(is_finite, values, xp.nan)
    if records.unread is not None:
        failures.append((np.flatnonzero(records.unread), Message("the row cannot be read")))
        values = np.where(records.unread, np.nan, values)
    bounds = None
    if interval is not None:
        if block.weights is not None and xp.any(is_negative := block.weights < 0):
            raise bad_weight(records, int(to_host(is_negative).argmax()))
        bounds = bounds_of(result, block, interval)
        bounds = xp.where(xp.isnan(values)[:, None], xp.nan, bounds)
    if result.design.log_target:
        values, bounds = xp.exp(values), None if bounds is None else xp.exp(bounds)
    return values, bounds, failures


def _failures(
    result: Result, interval: Interval | None, records: Records, failed: NDArray[np.bool_]
) -> Iterator[Doubt]:
    design, idle = result.design, set(idle_features(result, interval))
    active = {
        name for f in design.features if f not in idle for name in (f, *design.variables_of(f))
    }
    active.update(design.absorbed.names if design.absorbed else ())
    for category in active & design.sources.keys():
        active.update(expressions.columns_of(design.sources[category]))
    rows, columns, values = not_finite(records.numbers)
    for column in np.unique(columns).tolist():
        name, here = design.numeric[column], (columns == column) & failed[rows]
        if name not in active:
            continue
        undefined = rows[here & np.isinf(values)]
        if len(undefined) and name in design.inputs:
            raise infinite_value(name, records.locate(int(undefined.min())))
        yield undefined, Message("{name:q} is undefined", name=name)
        if design.fill is None:
            yield rows[here & np.isnan(values)], Message("{name:q} is missing", name=name)
    for name, unseen in design.unseen(records).items():
        if name in active:
            reason = Message("{name:q} has a level not seen in training", name=name)
            yield np.flatnonzero(unseen & failed), reason


def extrapolations(result: Result, records: Records, margin: float = 0) -> Iterator[Doubt]:
    """The rows in which a number lies outside what training saw, by `margin` times its range."""
    design, predictor, numbers = result.design, result.predictor, records.numbers
    if design.plain and records.indirect is None and not idle_features(result):
        yield from _outside(design.numeric, numbers, predictor.low, predictor.high, margin)
        return
    needed = set(required(result)) if records.indirect is not None else set()
    ranges = {name: each for name, each in design.ranges.items() if name in needed}
    if ranges:
        assert records.indirect is not None
        behind = records.indirect[:, [design.indirect.index(name) for name in ranges]]
        low, _, high = np.array([*ranges.values()]).T
        yield from _outside([*ranges], behind, low, high, margin)
    starts = design.numeric_starts
    matters = starts >= 0
    # A term adds nothing to what is said of the one column that it is made from.
    if passed_over := {*idle_features(result), *_made_of_one(design, ranges)}:
        matters &= [name not in passed_over for name in design.numeric]
    low, high = np.where(matters, [predictor.low[starts], predictor.high[starts]], np.nan)
    numbers = design.powers.of(numbers)[0] if design.powers else numbers
    yield from _outside(design.numeric, numbers, low, high, margin)


def _made_of_one(design: Design, columns: Collection[str]) -> Iterator[str]:
    for name, formula in zip(design.numeric, design.formulas, strict=True) if columns else ():
        if len(used := {*expressions.columns_of(formula)}) == 1 and used <= {*columns}:
            yield name


def _outside(
    names: Sequence[str], numbers: Array, low: Floats, high: Floats, margin: float
) -> Iterator[Doubt]:
    """A column whose bounds are NaN is not checked."""
    reach = margin * (high - low)
    rows, columns = outside(numbers, low - reach, high + reach)
    for column in np.unique(columns).tolist() if len(columns) else ():
        reason = Message("{name:q} is outside the training range", name=names[column])
        if margin:
            reason = Message("{name:q} is far outside the training range", name=names[column])
        yield rows[columns == column], reason


def undetermined(result: Result, block: Block) -> Iterator[Doubt]:
    """The rows on which fits that are equally good would differ."""
    if result.fixed_effects and result.design.absorbed:
        rows = result.fixed_effects.unlinked(result.design.absorbed, block.roles)
        yield rows, Message("no training row links its absorbed levels")
    if result.inference is not None and result.inference.null_space is not None:
        rows = np.flatnonzero(to_host(breaks_redundancy(result, block.X)))
        yield rows, Message("a relation that held in every training row is broken")


def notes_on(result: Result, records: Records) -> Iterator[Doubt]:
    """All that is worth knowing about rows that do have a prediction."""
    yield from extrapolations(result, records)
    if result.fixed_effects or (result.inference and result.inference.null_space):
        yield from undetermined(result, encoded(result, records))
    if result.design.fill is not None:
        rows, columns, values = not_finite(records.numbers)
        for column in np.unique(columns).tolist():
            reason = Message("{name:q} is filled with the mean", name=result.design.numeric[column])
            filled = rows[(columns == column) & np.isnan(values)]
            yield filled if records.unread is None else filled[~records.unread[filled]], reason


@dataclass
class Failures:
    """Counts the rows that some doubts concern."""

    n_rows: int = 0
    n_failed: int = 0
    reasons: Counter[Message] = field(default_factory=Counter)

    def add(self, n_rows: int, doubts: Sequence[Doubt]) -> None:
        self.n_rows += n_rows
        if doubts:
            self.n_failed += len(np.unique(np.concatenate([rows for rows, _ in doubts])))
            self.reasons += Counter({reason: len(rows) for rows, reason in doubts})

    @property
    def values(self) -> dict[str, Any]:
        by_count = self.reasons.most_common()
        reasons = [Message("{reason} in {n}", reason=reason, n=n) for reason, n in by_count]
        return {"n": self.n_failed, "total": self.n_rows, "reasons": reasons}

    def sentence(self) -> Message | None:
        if not self.reasons:
            return None
        return Caution("Could not predict {n} of {total:# row|# rows}: {reasons}.", **self.values)


def predict(
    result: Result,
    new: Any,
    interval: Interval | None,
    reading: Reading,
    strict: bool = False,
    *,
    weights: Any = None,
    quiet: bool = False,
) -> Array:
    """The predictions or, given an interval, their bounds, in the same kind of array as `new`.

    If `strict`, a row that cannot be predicted is an error. If `quiet`, rows that have a
    prediction are not checked against those of training.
    """
    rows = open_rows(result, new, interval, reading, weights=weights)
    if rows.records.remote:
        from gradfit.backends.dask_parts import as_array

        lazy = rows.records.map(partial(_output, result, interval))
        return as_array(lazy, rows.heights, (2,) if interval else ())
    failures, doubts, skipped, parts = Failures(), Failures(), Skipped(), list[Array]()
    notes: list[Message] = [note for note in rows.notes if isinstance(note, Caution)]
    for part in rows.records.map(partial(_Part.of, result, interval, quiet)):
        failures.add(part.output.shape[0], part.failures)
        doubts.add(part.output.shape[0], part.doubts)
        parts.append(part.output)
        notes, skipped = [*notes, *part.notes], skipped + part.skipped
    if strict and (failed := failures.sentence()):
        raise DataError("{failed} Fill in or remove the NaN values.", failed=failed)
    notes = [*filter(None, [failures.sentence()]), *notes]
    notes += [note for note in skipped.notes() if isinstance(note, Caution)]
    if doubts.reasons:
        doubted = Caution(
            "The prediction is in doubt for {n} of {total:# row|# rows}: {reasons}.",
            **doubts.values,
        )
        notes.append(doubted)
    if notes:
        warn(sentences(notes), DataWarning)
    if not parts:
        return np.empty((0, 2) if interval else 0)
    return parts[0] if len(parts) == 1 else stack_rows(parts)


@dataclass(frozen=True)
class _Part:
    output: Array
    failures: list[Doubt]
    doubts: list[Doubt]
    notes: tuple[Message, ...]
    skipped: Skipped

    @classmethod
    def of(
        cls, result: Result, interval: Interval | None, quiet: bool, records: Records
    ) -> "_Part":
        block = encoded(result, records, interval)
        values, bounds, failures = _forecast(result, interval, records, block)
        doubts = (
            [] if quiet else [*extrapolations(result, records, 1), *undetermined(result, block)]
        )
        output = values if bounds is None else bounds
        return cls(output, failures, doubts, records.notes, records.skipped)


def _output(result: Result, interval: Interval | None, records: Records) -> Array:
    with speaking(result.language):  # Dask runs it after `predict` has returned.
        return _Part.of(result, interval, True, records).output
