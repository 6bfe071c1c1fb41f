"""The first pass: screen and encode each part, and take its moments and a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends import compiling
from gradfit.backends.arrays import namespace
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.design.design import Design
from gradfit.design.screening import RowCounts, screen
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.inputs.matrices import records_of
from gradfit.inputs.records import Records
from gradfit.moments import folds
from gradfit.moments.moments import DiagonalMoments, FullMoments, Moments, moments_of
from gradfit.moments.rows import Rows
from gradfit.moments.sample import Sample
from gradfit.options import STOCHASTIC, Options
from gradfit.wording import quoted


@dataclass(frozen=True)
class Scan:
    """What one pass finds, and the means to make more."""

    moments: Moments
    row_counts: RowCounts
    sample: Sample
    rows: Rows
    splits: Sequence[folds.Split]
    reweighted: bool = False


def scan(training: Training, options: Options, *, diagonal: bool, least_rows: int = 2) -> Scan:
    design, records = training.design, training.records
    needs_numba = options.descent in STOCHASTIC or (diagonal and training.sparse)
    n_cells = int((training.n_rows or 0) * (training.entries_per_row + 2))
    compiled = compiling.pays(n_cells, loading_anyway=needs_numba)
    travelling = replace(options, weights=None) if records.remote else options
    scanner = _Scanner(design, travelling, diagonal, compiled, records.remote)
    splits: list[folds.Split] = []
    if options.folds and not isinstance(options.cv, list):
        numbered = records.map(scanner.screened).numbered(lambda part: len(part[0]))
        row_counts, by_fold, sample = numbered.reduce(scanner.by_fold, "Reading") or (
            RowCounts(0),
            (),
            None,
        )
        row_counts.require(least_rows)
        splits = folds.splits_of(by_fold, options)
        moments = combine(*splits[0])
    else:
        row_counts, moments, sample = records.reduce(scanner.part, "Reading") or (
            RowCounts(0),
            None,
            None,
        )
        row_counts.require(least_rows)
    assert moments is not None
    assert sample is not None
    if not 1e-30 < moments.heaviest < 1e30:
        # Only the weights' ratios matter, and their products must stay in range.
        scaled = partial(_reweighted, moments.heaviest)
        whole = training.whole and scaled(training.whole)
        training = replace(training, records=records.map(scaled), whole=whole)
        again = scan(training, options, diagonal=diagonal, least_rows=least_rows)
        return replace(again, reweighted=True)
    _refuse_extremes(design, moments)
    if isinstance(options.cv, list):
        splits = [scanner.given_split(training.whole, pair) for pair in options.cv]

    clean = row_counts.n_kept == row_counts.n_read
    blocks = records.map(design.encode if clean else scanner.block)
    whole = training.whole if clean and design.plain else None
    n_cells = int(moments.n_rows * training.entries_per_row)
    rows = Rows(blocks, moments, n_cells, training.sparse, compiled, whole)
    return Scan(moments, row_counts, sample.bounded(), rows, splits)


@dataclass(frozen=True)
class _Scanner:
    """The work on one part, which may be sent to another machine."""

    design: Design
    options: Options
    diagonal: bool
    compiled: bool
    remote: bool

    def screened(self, records: Records) -> tuple[Block, RowCounts]:
        kept, row_counts = screen(self.design, self.options.missing, records)
        return self.design.encode(kept), row_counts

    def block(self, records: Records) -> Block:
        return self.screened(records)[0]

    def part(self, records: Records) -> tuple[RowCounts, Moments | None, Sample | None]:
        weights = records.weights
        is_weighty = len(records) and (weights is None or namespace(weights).min(weights) > 0)
        if self.design.plain and is_weighty:
            # Any value that is not finite spoils the moments, so clean data needs no other check.
            block = self.design.encode(records)
            moments = self._moments(block)
            if moments and math.isfinite(moments.squares.sum() + moments.shift.sum()):
                row_counts = RowCounts.all_kept(records)
                return row_counts, moments, self._sample(block)
        block, row_counts = self.screened(records)
        return row_counts, self._moments(block), self._sample(block)

    def by_fold(
        self, numbered: tuple[int, tuple[Block, RowCounts]]
    ) -> tuple[RowCounts, tuple[Moments | None, ...], Sample | None]:
        first_row, (block, row_counts) = numbered
        found = folds.moments_by_fold(self.options, self.compiled, (first_row, block))
        return row_counts, found, self._sample(block)

    def given_split(self, whole: Block | None, pair: Any) -> folds.Split:
        if whole is None:
            raise DataError("A list of splits for cv needs a matrix. Give a number of folds.")
        try:
            parts = [records_of(whole.take(np.asarray(rows))) for rows in pair]
            train, test = (self._moments(self.block(part)) for part in parts)
        except (TypeError, ValueError, IndexError):
            train = test = None
        if train is None or test is None:
            raise DataError("Each split in cv must be two lists of row numbers, neither empty.")
        return train, test

    def _moments(self, block: Block) -> Moments | None:
        return moments_of(
            DiagonalMoments if self.diagonal else FullMoments, block, compiled=self.compiled
        )

    def _sample(self, block: Block) -> Sample | None:
        if not len(block):
            return None
        sample = Sample(block, len(block))
        return sample if self.design.plain and not self.remote else sample.bounded()


def _reweighted(unit: float, rows: Any) -> Any:
    return replace(rows, weights=rows.weights / unit)


def _refuse_extremes(design: Design, moments: Moments) -> None:
    """Squares must neither overflow nor lose digits to underflow."""
    variance = moments.squares / moments.weight
    size = np.maximum(moments.high, -moments.low)
    if variance.min() > 1e-280 and size.max() < 1e145 and variance.max() < 1e290:
        return
    tiny = np.where(moments.low == moments.high, (size > 0) & (size < 1e-140), variance < 1e-280)
    extreme = tiny | ~(variance < 1e290) | (size > 1e145)
    if extreme.any():
        name = (design.target, *design.terms)[int(extreme.argmax())]
        raise DataError(
            f"The values of {quoted(name)} are too large or too small to square in floating "
            "point. Change its unit to bring it within 1e-130 to 1e130."
        )
