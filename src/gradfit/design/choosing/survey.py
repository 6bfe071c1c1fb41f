"""The pass that completes a design: levels, means to fill with, and the centre for powers."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from gradfit.backends.extent import Extent
from gradfit.backends.parts import Parts
from gradfit.design.choosing.categories import with_levels
from gradfit.design.choosing.planning import Plan
from gradfit.design.design import MOST_COMBINATIONS, Design
from gradfit.design.levels import LevelCounts
from gradfit.design.powers import Powers
from gradfit.design.screening import RowCounts, screen
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.messages import Message, sentences
from gradfit.options import Options
from gradfit.tables.chunks import Labels


@dataclass(frozen=True)
class _Combinations:
    """The spellings that occur together in an interaction. None if they are too many to list."""

    found: frozenset[tuple[str, ...]] | None

    @classmethod
    def of(cls, labels: Sequence[Labels]) -> "_Combinations":
        numbered = np.zeros(len(labels[0].codes), dtype=np.int64)
        for each in labels:  # Numbering them afresh each time keeps the products within 64 bits.
            combined = numbered * len(each.levels) + each.codes
            _, rows, numbered = np.unique(combined, return_index=True, return_inverse=True)
        texts = ([each.levels[code] for code in each.codes[rows].tolist()] for each in labels)
        return cls(frozenset(zip(*texts, strict=True)))

    def __add__(self, other: "_Combinations") -> "_Combinations":
        if self.found is None or other.found is None or len(self.found) > MOST_COMBINATIONS:
            return _Combinations(None)
        return _Combinations(self.found | other.found)


def complete(plan: Plan, source: Parts[Records], options: Options) -> tuple[Design, list[Message]]:
    """Learn what the plan lacks, from the rows that the fit will use. Often that is nothing."""
    design, notes = plan.design, list(plan.notes)
    measure = options.degree > 1 or options.missing == "mean"
    if design.levels or measure:
        row_counts, extent, counts, combinations = source.reduce(
            partial(_survey, design, options.missing, measure), Message("Surveying")
        ) or (RowCounts(0), None, (), ())
        row_counts.require(2)
        if design.levels:
            by_category = dict(zip(design.levels, counts, strict=True))
            by_feature = dict(zip(_crossed(design), combinations, strict=True))
            found = {name: each.found for name, each in by_feature.items() if each.found}
            design = with_levels(plan, by_category, found, row_counts.n_kept, notes)
        if extent:
            design = _with_extent(design, extent, options)
    if not design.features and not plan.only_intercept:
        problem = Message("No column is left to predict {name:q} from.", name=design.target)
        raise DataError(sentences([problem, *notes]))
    if not design.plain and (repeated := Counter(design.terms).most_common(1)[0])[1] > 1:
        raise DataError(
            "Two terms would both be named {name:q}. Rename a column.", name=repeated[0]
        )
    return design, notes


def _crossed(design: Design) -> dict[str, list[str]]:
    """The categories of each interaction that has several."""
    categories = {
        feature: [name for name in variables if name in design.levels]
        for feature, variables in design.interactions.items()
    }
    return {feature: names for feature, names in categories.items() if len(names) > 1}


def _survey(
    design: Design, missing: str, measure: bool, records: Records
) -> tuple[RowCounts, Extent | None, tuple[LevelCounts, ...], tuple[_Combinations, ...]]:
    records, row_counts = screen(design, missing, records)
    counts = {name: LevelCounts.of(records.labels[name]) for name in design.levels}
    crossed = _crossed(design).values()
    # A huge interaction will be refused or left out, so its combinations are not listed.
    sizes = [math.prod(len(counts[name].counts) for name in names) for names in crossed]
    affordable = bisect(list(accumulate(ascending := sorted(sizes))), 8 * MOST_COMBINATIONS)
    too_large = min(ascending[affordable:], default=math.inf)
    combinations = tuple(
        _Combinations.of([records.labels[name] for name in names])
        if size < too_large
        else _Combinations(None)
        for names, size in zip(crossed, sizes, strict=True)
    )
    extent = Extent.of(records.numbers, records.weights) if measure else None
    return row_counts, extent, tuple(counts.values()), combinations


def _with_extent(design: Design, extent: Extent, options: Options) -> Design:
    if options.degree > 1 and not (design.numeric_starts >= 0).any():
        raise DataError("degree has no effect here, as no feature is numeric. Leave it unset.")
    if (extent.low > extent.high).any():
        name = design.numeric[int(np.argmax(extent.low > extent.high))]
        raise DataError("Column {name:q} has no values to take the mean of. Exclude it.", name=name)
    mean = extent.mean
    powers = None
    if options.degree > 1:
        # Centred powers have a constant part, which needs an intercept, and they would change
        # what a penalty or a sign applies to.
        centre = mean if design.intercept and not options.penalised else None
        powers = Powers.spanning(options.degree, extent.low, extent.high, centre)
        if (extreme := np.abs(np.log10(powers.unit)) * options.degree > 290).any():
            raise DataError(
                "The powers of {name:q} are too large or too small for floating point. Change its "
                "unit, or lower the degree.",
                name=design.numeric[int(extreme.argmax())],
            )
        if not options.standardize_penalty:
            powers = replace(powers, unit=np.ones_like(mean))
    return replace(design, powers=powers, fill=mean if options.missing == "mean" else None)
