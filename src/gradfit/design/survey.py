"""The pass that completes a design: levels, means to fill with, and the centre for powers."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gradfit.backends.arrays import Floats, as_float, is_sparse, namespace, to_host
from gradfit.backends.parts import Parts
from gradfit.design.design import Design
from gradfit.design.levels import MOST_LEVELS, LevelCounts, is_blank
from gradfit.design.planning import Plan
from gradfit.design.powers import Powers
from gradfit.design.screening import RowCounts, screen
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.options import Options
from gradfit.wording import listed, quoted


@dataclass(frozen=True)
class _Extent:
    """Weighted sums and the range of each numeric feature, over the values that are there."""

    total: Floats
    weight: Floats
    low: Floats
    high: Floats

    def __add__(self, other: "_Extent") -> "_Extent":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Extent(self.total + other.total, self.weight + other.weight, low, high)


def complete(plan: Plan, source: Parts[Records], options: Options) -> tuple[Design, list[str]]:
    """Learn what the plan lacks, from the rows that the fit will use. Often that is nothing."""
    design, notes = plan.design, list(plan.notes)
    measure = options.degree > 1 or options.missing == "mean"
    if design.levels or measure:
        row_counts, extent, counts = source.reduce(
            partial(_survey, design, options.missing, measure), "Surveying"
        ) or (RowCounts(0), None, ())
        row_counts.require(2)
        design = _with_levels(
            plan, dict(zip(design.levels, counts, strict=True)), row_counts, notes
        )
        if extent:
            design = _with_extent(design, extent, options)
    if not design.features:
        raise DataError(
            " ".join([f"No column is left to predict {quoted(design.target)} from.", *notes])
        )
    if not design.plain and (repeated := Counter(design.terms).most_common(1)[0])[1] > 1:
        raise DataError(f"Two terms would both be named {quoted(repeated[0])}. Rename a column.")
    return design, notes


def _survey(
    design: Design, missing: str, measure: bool, records: Records
) -> tuple[RowCounts, _Extent | None, tuple[LevelCounts, ...]]:
    records, row_counts = screen(design, missing, records)
    counts = tuple(LevelCounts.of(records.labels[name]) for name in design.levels)
    return row_counts, _extent(records) if measure and len(records) else None, counts


def _extent(records: Records) -> _Extent:
    X, xp = records.numbers, namespace(records.numbers)
    weights = xp.ones_like(records.y) if records.weights is None else records.weights
    if is_sparse(X):
        values, gaps = X.astype(np.float64), X.astype(np.float64)
        values.data, gaps.data = np.nan_to_num(X.data), np.isnan(X.data)
        low, high = values.min(axis=0).toarray(), values.max(axis=0).toarray()
        return _Extent(weights @ values, weights.sum() - weights @ gaps, low.ravel(), high.ravel())
    X = as_float(X)
    there = X == X
    return _Extent(
        to_host(weights @ xp.where(there, X, 0.0)),
        to_host(weights @ as_float(there)),
        to_host(xp.min(xp.where(there, X, xp.inf), axis=0)),
        to_host(xp.max(xp.where(there, X, -xp.inf), axis=0)),
    )


def _with_extent(design: Design, extent: _Extent, options: Options) -> Design:
    if not design.numeric and options.degree > 1:
        raise DataError("degree has no effect here, as no feature is numeric. Leave it unset.")
    if (extent.low > extent.high).any():
        name = design.numeric[int(np.argmax(extent.low > extent.high))]
        raise DataError(f"Column {quoted(name)} has no values to take the mean of. Exclude it.")
    mean = np.clip(extent.total / extent.weight, extent.low, extent.high)
    powers = None
    if options.degree > 1:
        # A centre would smuggle in an intercept, and change what a penalty or a sign applies to.
        centre = mean if design.intercept and not options.penalised else None
        powers = Powers.spanning(options.degree, extent.low, extent.high, centre)
        if (extreme := np.abs(np.log10(powers.unit)) * options.degree > 290).any():
            raise DataError(
                f"The powers of {quoted(design.numeric[int(extreme.argmax())])} are too large or "
                "too small for floating point. Change its unit, or lower the degree."
            )
        if not options.standardize_penalty:
            powers = replace(powers, unit=np.ones_like(mean))
    return replace(design, powers=powers, fill=mean if options.missing == "mean" else None)


def _with_levels(
    plan: Plan, counts: dict[str, LevelCounts], row_counts: RowCounts, notes: list[str]
) -> Design:
    kept: dict[str, tuple[str, ...]] = {}
    for name, found in counts.items():
        levels = found.levels()
        n_levels = len(levels) * found.stride
        if name in plan.optional and n_levels > max(row_counts.n_kept / 2, 2):
            notes.append(
                f"Left out {quoted(name)}: its text is mostly distinct, like names or "
                "identifiers. Mark it categorical to keep it."
            )
        elif n_levels > MOST_LEVELS:
            raise DataError(
                f"Column {quoted(name)} has more than {MOST_LEVELS:,} levels, which is the "
                "limit. Exclude it, or group its values."
            )
        elif n_levels == 1 and plan.design.intercept:
            notes.append(f"Left out {quoted(name)}: every row has {quoted(levels[0])}.")
        else:
            kept[name] = levels
            if blanks := [
                quoted(each) if each else "the empty cell" for each in levels[-8:] if is_blank(each)
            ]:
                notes.append(f"In {quoted(name)}, kept as a level of its own: {listed(blanks)}.")
    design, gone = plan.design, counts.keys() - kept.keys()
    return replace(
        design,
        features=tuple(name for name in design.features if name not in gone),
        columns={name: column for name, column in design.columns.items() if name not in gone},
        levels=kept,
    )
