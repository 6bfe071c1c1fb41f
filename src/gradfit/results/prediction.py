"""Predictions and intervals: one row out for each row in."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gradfit.backends.arrays import Array, Floats, dot, namespace, stack_rows, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks
from gradfit.backends.kernels import compiling
from gradfit.design.new_rows import NewRows, open_new
from gradfit.design.screening import bad_weight
from gradfit.errors import DataError, DataWarning, warn
from gradfit.inputs.records import Records
from gradfit.language import speaking
from gradfit.messages import Caution, Message, sentences
from gradfit.results import doubts
from gradfit.results.doubts import Doubt, PredictionNotes
from gradfit.results.fitted_values import fitted
from gradfit.results.intervals import Interval, bounds_of
from gradfit.results.result import Result
from gradfit.results.unused import encoded, required, unused_features
from gradfit.tables import Reading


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
    has_unused = bool(unused_features(result, interval))
    optional = design.inputs.keys() - required(result, interval) if has_unused else set()
    return open_new(
        design, new, reading, optional=optional, weighted=weighted, weights=weights, cells=cells
    )


def forecast(
    result: Result, interval: Interval | None, records: Records, block: Block
) -> tuple[Array, Array | None, list[Doubt]]:
    """The predictions of an encoded part, their bounds if asked for, and why any is NaN."""
    values, xp = fitted(result, block), namespace(block.y)
    failures = []
    if not xp.all(is_finite := xp.isfinite(values)):
        failed = ~to_host(is_finite) & (True if records.unread is None else ~records.unread)
        failures = list(doubts.failures(result, interval, records, failed))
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
    notes, parts = PredictionNotes([*rows.notes]), list[Array]()
    predicted = partial(_predicted, result, interval, quiet)
    has_kernel = not (interval or quiet) and _is_one_product(result, new) and new.flags.c_contiguous
    if has_kernel and compiling.pays(new.size, is_quick=True):
        predicted = partial(_in_one_pass, result, predicted)
    for output, of_part in rows.records.map(predicted):
        notes.add(of_part)
        parts.append(output)
    if strict and (failed := notes.on_failures()):
        raise DataError("{failed} Fill in or remove the NaN values.", failed=failed[0])
    warn_of([*notes.on_failures(), *notes.on_reading(), *notes.on_doubts()])
    if not parts:
        return np.empty((0, 2) if interval else 0)
    return parts[0] if len(parts) == 1 else stack_rows(parts)


def predict_each(results: Sequence[Result], new: Any, strict: bool) -> Array:
    """A column for each of several models of the same features, with no check of the range."""
    if all(_is_one_product(each, new) for each in results):
        predictors = [each.predictor for each in results]
        origin, coef = predictors[0].origin, np.column_stack([each.coef for each in predictors])
        levels = np.array([each.level + (origin - each.origin) @ each.coef for each in predictors])
        parts = open_rows(results[0], new, None, Reading()).records
        products = parts.map(partial(_products, origin, levels, coef))
        if np.isfinite(found := stack_rows([*chain.from_iterable(products)])).all():
            return found
    return np.column_stack(
        [predict(each, new, None, Reading(), strict, quiet=True) for each in results]
    )


def _products(origin: Floats, levels: Floats, coef: Floats, records: Records) -> list[Floats]:
    blocks = centred_blocks(Block(records.numbers, records.y), origin, len(levels))
    return [dot(block.X, coef) + levels for block in blocks]


def warn_of(notes: Sequence[Message]) -> None:
    """One warning, with those of the notes that are cautions."""
    if cautions := [note for note in notes if isinstance(note, Caution)]:
        warn(sentences(cautions), DataWarning)


def _predicted(
    result: Result, interval: Interval | None, quiet: bool, records: Records
) -> tuple[Array, PredictionNotes]:
    block = encoded(result, records, interval)
    values, bounds, failures = forecast(result, interval, records, block)
    doubted = list[Doubt]()
    if not quiet:
        doubted = [*doubts.extrapolations(result, records, 1), *doubts.undetermined(result, block)]
    return values if bounds is None else bounds, PredictionNotes.of(records, failures, doubted)


def _is_one_product(result: Result, new: Any) -> bool:
    """Whether the predictions are a product with these very cells, which alone need a check."""
    if not (type(new) is np.ndarray and new.dtype.kind in "fiu" and compiling.compilable(new)):
        return False
    design, has_redundancy = result.design, result.inference and result.inference.null_space
    return design.plain and not (design.columns or design.log_target or has_redundancy)


def _in_one_pass(
    result: Result, otherwise: Callable[[Records], tuple[Array, PredictionNotes]], records: Records
) -> tuple[Array, PredictionNotes]:
    """The values and the check of the range together. A part that fails it is done `otherwise`."""
    from gradfit.backends.kernels.row_kernels import values_within

    predictor, values = result.predictor, np.empty(len(records))
    reach, n_joined = predictor.high - predictor.low, max(1, 512 // len(predictor.coef))
    bounds = np.tile(predictor.low - reach, n_joined), np.tile(predictor.high + reach, n_joined)
    fit = predictor.origin, predictor.level, predictor.coef
    if values_within(records.numbers, *fit, *bounds, values):
        return values, PredictionNotes.of(records, [])
    return otherwise(records)


def _output(result: Result, interval: Interval | None, records: Records) -> Array:
    with speaking(result.language):  # Dask runs it after `predict` has returned.
        return _predicted(result, interval, True, records)[0]
