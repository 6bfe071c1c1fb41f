"""The first pass: screen and encode each part, and take its moments and a sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, cast

import numpy as np

from gradfit.backends.arrays import namespace
from gradfit.backends.blocks import Block
from gradfit.backends.kernels import compiling
from gradfit.backends.parts import combine
from gradfit.backends.sums import guessed_mean
from gradfit.design.design import Design
from gradfit.design.encoding import encode
from gradfit.design.screening import RowCounts, screen
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.inputs.matrices import records_of
from gradfit.inputs.records import Records
from gradfit.messages import Message
from gradfit.moments.folds import FoldAssignment, Folds, GivenFolds, RandomFolds, Split
from gradfit.moments.moments import DiagonalMoments, FullMoments, Moments, moments_of
from gradfit.moments.rows import Rows
from gradfit.moments.sample import Sample
from gradfit.options import STOCHASTIC, Missing, Options

_STAGE = Message("Reading")


@dataclass(frozen=True)
class Scan:
    """What one pass finds, and the means to make more."""

    moments: Moments
    row_counts: RowCounts
    sample: Sample
    rows: Rows
    folds: Folds | None = None
    weight_unit: float = 1.0
    """What the caller's weights were divided by."""
    gathered: Any = None
    """The sum of what `gather` gave for the parts."""


Gather = Callable[[Records, Block], Any]
"""Something more to add up in the same pass, from the rows that are kept."""


def scan(
    training: Training,
    options: Options,
    *,
    diagonal: bool,
    least_rows: int = 2,
    gather: Gather | None = None,
    known: FullMoments | None = None,
) -> Scan:
    """`known` are the moments of a matrix whose rows are all usable, and spare the pass."""
    design, records, folds = training.design, training.records, cast(Folds | None, None)
    n_cells = int((training.n_rows or 0) * (training.entries_per_row + 2))
    n_cells *= compiling.CELLS_PER_SPARSE_ENTRY if diagonal and training.sparse else 1
    compiled = compiling.pays(n_cells, loading_anyway=options.descent in STOCHASTIC)
    kind = DiagonalMoments if diagonal else FullMoments
    take_moments = partial(moments_of, kind, compiled=compiled)
    matrix = training.whole if design.plain else None
    scanner = _Scanner(design, options.missing, take_moments, records.remote, gather, bool(matrix))
    gathered = None
    moments: Any
    sample: Any
    if known and matrix and not (options.folds or diagonal or gather):
        row_counts, moments = RowCounts(known.n_rows), known
    elif options.folds and not isinstance(options.cv, list):
        assignment = FoldAssignment(options.folds, options.seed)
        numbered = records.map(scanner.screened).numbered(_n_kept)
        found: Any = numbered.reduce(partial(scanner.by_fold, assignment), _STAGE)
        row_counts, by_fold, sample = found or (RowCounts(0), (), None)
        row_counts.require(least_rows)
        folds = RandomFolds.of(assignment, by_fold, asked=bool(options.cv))
        moments = combine(*folds.splits[0])
    else:
        found = records.reduce(scanner.part, _STAGE)
        row_counts, moments, sample, gathered = found or (RowCounts(0), None, None, None)
        row_counts.require(least_rows)
    if not 1e-30 < moments.heaviest < 1e30:
        # Only the weights' ratios matter, and their products must stay in range.
        scaled = partial(_reweighted, moments.heaviest)
        whole = training.whole and scaled(training.whole)
        training = replace(training, records=records.map(scaled), whole=whole)
        again = scan(training, options, diagonal=diagonal, least_rows=least_rows, gather=gather)
        return replace(again, weight_unit=moments.heaviest)
    _refuse_extremes(design, moments)
    if isinstance(options.cv, list):
        folds = scanner.given_folds(training.whole, options.cv)

    clean = row_counts.n_kept == row_counts.n_read
    blocks = records.map(partial(encode, design) if clean else scanner.block)
    whole = matrix if clean else None
    if matrix:
        sample = Sample(whole, len(whole)) if whole else reduce(add, sample)
    n_cells = int(moments.n_rows * training.entries_per_row)
    rows = Rows(blocks, moments, n_cells, training.sparse, compiled, whole, whole is not None)
    return Scan(moments, row_counts, sample.bounded(), rows, folds, gathered=gathered)


@dataclass(frozen=True)
class _Scanner:
    """The work on one part, which may be sent to another machine."""

    design: Design
    missing: Missing
    moments: Callable[[Block], Moments | None]
    remote: bool
    gather: Gather | None
    is_matrix: bool

    def screened(self, records: Records) -> tuple[Block, RowCounts]:
        kept, row_counts = screen(self.design, self.missing, records)
        return encode(self.design, kept), row_counts

    def block(self, records: Records) -> Block:
        return self.screened(records)[0]

    def part(self, records: Records) -> tuple[RowCounts, Moments | None, Any, Any]:
        weights = records.weights
        may_be_clean = len(records) and (weights is None or namespace(weights).min(weights) > 0)
        if self.design.plain and may_be_clean and not _shows_gaps(records):
            # Any value that is not finite spoils the moments, so clean data needs no other check.
            block = encode(self.design, records)
            moments = self.moments(block)
            if moments and math.isfinite(np.add.reduce(moments.squares + moments.shift)):
                row_counts = RowCounts.all_kept(records)
                sample = self._sample(block, row_counts)
                return row_counts, moments, sample, self._gathered(records, block)
        kept, row_counts = screen(self.design, self.missing, records)
        block = encode(self.design, kept)
        sample = self._sample(block, row_counts)
        return row_counts, self.moments(block), sample, self._gathered(kept, block)

    def _gathered(self, records: Records, block: Block) -> Any:
        return self.gather(records, block) if self.gather and len(block) else None

    def by_fold(
        self, assignment: FoldAssignment, numbered: tuple[int, tuple[Block, RowCounts]]
    ) -> tuple[RowCounts, tuple[Moments | None, ...], Any]:
        first_row, (block, row_counts) = numbered
        found = assignment.by_fold([self.moments] * assignment.n_folds, (first_row, block))
        return row_counts, found, self._sample(block, row_counts)

    def given_folds(self, whole: Block | None, listed: Sequence[Any]) -> GivenFolds:
        if whole is None:
            raise DataError("A list of splits for cv needs a matrix. Give a number of folds.")

        def taken(rows: Any) -> Block:
            return self.block(records_of(whole.take(np.asarray(rows))))

        try:
            pairs = [(partial(taken, train), partial(taken, test)) for train, test in listed]
            found = [(self.moments(train()), self.moments(test())) for train, test in pairs]
        except (TypeError, ValueError, IndexError):
            found = []
        splits = [Split(train, test) for train, test in found if train and test]
        if len(splits) < len(listed):
            raise DataError("Each split in cv must be two lists of row numbers, neither empty.")
        return GivenFolds(pairs, splits)

    def _sample(self, block: Block, row_counts: RowCounts) -> Sample | list[Sample] | None:
        """Those of a matrix are only listed, since a clean matrix is sampled as a whole."""
        if not len(block):
            return None
        sample = Sample(block, len(block))
        if not self.design.plain or self.remote or len(block) < row_counts.n_read:
            sample = sample.bounded()
        return [sample] if self.is_matrix else sample


def _shows_gaps(records: Records) -> bool:
    """In a few rows of a long part, whose moments would then have to be taken twice."""
    if len(records) < 10_000:
        return False
    return not np.isfinite(guessed_mean(Block(records.numbers, records.y))).all()


def _n_kept(screened: tuple[Block, RowCounts]) -> int:
    return len(screened[0])


def _reweighted(unit: float, rows: Any) -> Any:
    return replace(rows, weights=rows.weights / unit)


def _refuse_extremes(design: Design, moments: Moments) -> None:
    """Squares must neither overflow nor lose digits to underflow."""
    variance = moments.squares / moments.weight
    size = np.maximum(moments.high, -moments.low)
    if np.count_nonzero((variance > 1e-280) & (size < 1e145)) == len(size):
        return
    tiny = np.where(moments.low == moments.high, (size > 0) & (size < 1e-140), variance < 1e-280)
    extreme = tiny | ~(variance < 1e290) | (size > 1e145)
    if extreme.any():
        name = (design.target, *design.terms)[int(extreme.argmax())]
        raise DataError(
            "The values of {name:q} are too large or too small to square in floating "
            "point. Change its unit to bring it within 1e-130 to 1e130.",
            name=name,
        )
