"""The first pass: screen and encode each part, and take its moments and a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.arrays import namespace
from gradfit.design.blocks import Block, Records
from gradfit.design.design import Design
from gradfit.design.matrices import records_of
from gradfit.design.screening import Tally, screen
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.options import Options
from gradfit.problem import compiling, folds
from gradfit.problem.moments import Moments, moments_of
from gradfit.problem.rows import Rows
from gradfit.problem.sample import Sample
from gradfit.source import combine
from gradfit.wording import quoted


@dataclass(frozen=True)
class Scan:
    """What one pass finds, and the means to make more."""

    moments: Moments
    tally: Tally
    sample: Sample
    rows: Rows
    splits: Sequence[folds.Split]


def scan(training: Training, options: Options, *, diagonal: bool, least_rows: int = 2) -> Scan:
    design, records = training.design, training.records
    compiled = compiling.pays(int((training.n_rows or 0) * training.entries_per_row))
    screened = partial(_screened, design, options.missing)
    splits: list[folds.Split] = []
    if options.folds and not isinstance(options.cv, list):
        numbered = records.map(screened).numbered(lambda part: len(part[0]))
        deal = partial(folds.moments_by_fold, options.folds, options.seed, compiled)
        found = numbered.reduce(partial(_scan_folds, deal), "Reading")
        tally, by_fold, sample = found or (Tally(0), (), None)
        tally.require(least_rows)
        splits = folds.splits_of(by_fold, options)
        moments = combine(*splits[0])
    else:
        one_part = partial(_scan_part, design, options.missing, diagonal, compiled)
        tally, moments, sample = records.reduce(one_part, "Reading") or (Tally(0), None, None)
        tally.require(least_rows)
    assert moments is not None
    assert sample is not None
    _refuse_extremes(design, moments)
    if isinstance(options.cv, list):
        splits = [_given_split(training, options.missing, pair) for pair in options.cv]

    clean = tally.n_kept == tally.n_read
    blocks = records.map(design.encode) if clean else records.map(screened).map(_first)
    whole = training.whole if clean and design.plain else None
    n_cells = int(moments.n_rows * training.entries_per_row)
    rows = Rows(blocks, moments, n_cells, training.sparse, compiled, whole)
    return Scan(moments, tally, sample, rows, splits)


def _screened(design: Design, missing: str, records: Records) -> tuple[Block, Tally]:
    kept, tally = screen(design, missing, records)
    return design.encode(kept), tally


def _first(part: tuple[Block, Tally]) -> Block:
    return part[0]


def _scan_part(
    design: Design, missing: str, diagonal: bool, compiled: bool, records: Records
) -> tuple[Tally, Moments | None, Sample | None]:
    weights = records.weights
    if design.plain and len(records) and (weights is None or namespace(weights).min(weights) > 0):
        # Any value that is not finite spoils the moments, so clean data needs no other check.
        block = design.encode(records)
        moments = moments_of(block, diagonal=diagonal, compiled=compiled)
        if moments and math.isfinite(moments.squares.sum() + moments.shift.sum()):
            return Tally(len(block), skipped=records.notes), moments, Sample.of(block)
    block, tally = _screened(design, missing, records)
    return tally, moments_of(block, diagonal=diagonal, compiled=compiled), _sample(block)


def _scan_folds(
    deal: folds.Deal, numbered: tuple[int, tuple[Block, Tally]]
) -> tuple[Tally, tuple[Moments | None, ...], Sample | None]:
    first_row, (block, tally) = numbered
    return tally, deal((first_row, block)), _sample(block)


def _given_split(training: Training, missing: str, pair: Any) -> folds.Split:
    if training.whole is None:
        raise DataError("A list of splits for cv needs a matrix in memory. Give a number of folds.")
    try:
        parts = [records_of(training.whole.take(np.asarray(rows))) for rows in pair]
        train, test = (moments_of(_screened(training.design, missing, part)[0]) for part in parts)
    except (TypeError, ValueError, IndexError):
        train = test = None
    if train is None or test is None:
        raise DataError("Each split in cv must be two lists of row numbers, neither of them empty.")
    return train, test


def _sample(block: Block) -> Sample | None:
    return Sample.of(block) if len(block) else None


def _refuse_extremes(design: Design, moments: Moments) -> None:
    """Squares must neither overflow nor lose digits to underflow."""
    variance = moments.squares / moments.weight
    size = np.maximum(moments.high, -moments.low)
    if variance.min() > 1e-290 and size.max() < 1e145 and variance.max() < 1e290:
        return
    tiny = np.where(moments.low == moments.high, (size > 0) & (size < 1e-145), variance < 1e-290)
    extreme = tiny | ~(variance < 1e290) | (size > 1e145)
    if extreme.any():
        name = (design.target, *design.terms)[int(extreme.argmax())]
        raise DataError(
            f"The values of {quoted(name)} are too large or too small to square in floating "
            "point. Change its unit, or that of the weights, to bring it within 1e-140 to 1e140."
        )
