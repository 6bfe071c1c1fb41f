"""The few lowest and highest values of a column, and which of them may be placeholders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.messages import Message

_END_VALUES = 4  # Up to three placeholders at each end of a column, and the value next to them.
_NINES = re.compile(r"9{2,}(\.9+)?|9{2,}[78]")


class Bulk(NamedTuple):
    """The middle of a column, from its sample. No value strictly inside it is one of the ends."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, sample: Floats) -> "Bulk":
        """`sample` is sorted."""
        distinct = sample[np.append(True, sample[1:] > sample[:-1])]
        low, high = distinct[:_END_VALUES][-1], distinct[-_END_VALUES:][0]
        return cls(float(low), float(sample[len(sample) // 2]), float(high))


@dataclass(frozen=True)
class ColumnEnds:
    """A column's few lowest and highest values. Those of two parts add with `+`."""

    values: Floats
    """Distinct and sorted."""
    sums: Floats
    """For each value, and then for all others together: the count, the weight, and the weighted
    sums of the deviations from the median and of their squares."""
    places: dict[float, Message]
    """Where the row is that holds half of the column's variance, by its value."""

    @classmethod
    def of(cls, values: Floats, weights: Floats, bulk: Bulk) -> "ColumnEnds":
        """Only the values outside the `bulk` are sorted. NaN is ignored."""
        low, centre, high = bulk
        is_outer = (values <= low) | (values >= high)
        outer, weight = values[is_outer], weights[is_outer]
        figures = [np.ones(len(outer)), *(weight * (outer - centre) ** k for k in range(3))]
        ends = cls._summed(outer, figures)
        is_inner = (values > low) & (values < high)
        apart, weight = np.where(is_inner, values - centre, 0), weights * is_inner
        ends.sums[:, -1] += is_inner.sum(), weight.sum(), weight @ apart, weight @ apart**2
        return ends

    @classmethod
    def _summed(cls, values: Floats, figures: Any) -> "ColumnEnds":
        """`figures` has the four kinds of sum for each value. NaN stands for inner values."""
        ends = np.unique(values[~np.isnan(values)])
        ends = np.delete(ends, slice(_END_VALUES, max(len(ends) - _END_VALUES, 0)))
        at = ends.searchsorted(values)
        at[np.append(ends, np.nan)[at] != values] = len(ends)
        sums = [np.bincount(at, each, len(ends) + 1) for each in figures]
        return cls(ends, np.array(sums, float), {})

    def __add__(self, other: "ColumnEnds") -> "ColumnEnds":
        values = np.r_[self.values, np.nan, other.values, np.nan]
        total = self._summed(values, np.c_[self.sums, other.sums])
        return ColumnEnds(total.values, total.sums, self.places | other.places)

    def rest(self, first: int, stop: int) -> tuple[float, float]:
        """The mean less the median, and the standard deviation, of `values[first:stop]`.

        The values between the two ends count too.
        """
        _, weight, total, squares = self.sums[:, first:stop].sum(axis=1) + self.sums[:, -1]
        return total / weight, max(squares / weight - (total / weight) ** 2, 0) ** 0.5

    def placeholders(self, share_of_sd: float = 1) -> list[int]:
        """The positions of the largest set of outer values that are all far from the rest."""
        values, found = self.values.tolist(), list[int]()
        for first, n_high in product(range(_END_VALUES), repeat=2):
            stop = len(values) - n_high
            # With one value left, the column would be an indicator.
            if stop - first > 1 and first + n_high > len(found):
                outer = [*range(first), *range(stop, len(values))]
                sd = share_of_sd * self.rest(first, stop)[1]
                if _are_far([values[at] for at in outer], values[first], values[stop - 1], sd):
                    found = outer
        return found


def may_have_placeholders(sample: Floats, bulk: Bulk) -> bool:
    """`sample` is sorted. The first test is only a quick way to rule out most columns."""
    low, _, high = bulk
    if low < high and not any(_are_far([float(x)], low, high, 0) for x in (sample[0], sample[-1])):
        return False
    # The sample's standard deviation is lowered, since it may be too high by chance.
    return bool(ColumnEnds.of(sample, np.ones(len(sample)), bulk).placeholders(share_of_sd=0.85))


def _are_far(values: Sequence[float], low: float, high: float, sd: float) -> bool:
    """Whether all could be placeholders, given the range and deviation of the other values."""
    n_unusual = 0
    for value in values:
        gap, rounded = max(low - value, value - high), round(value, 1)
        is_nines = _NINES.fullmatch(f"{abs(rounded):.15g}") is not None
        # One such as 999, or a negative one among positive values, need not be as far.
        if is_nines or value < 0 <= low:
            is_far = gap > max(3 * sd, (high - low) / 4, 1)
        else:
            is_far = gap > 10 * (high - low) and rounded.is_integer()
        n_unusual += not is_nines
        # Several far values that are not nines are more likely a long tail, such as doses.
        if not (is_far and is_round(value)) or n_unusual > 1:
            return False
    return True


def is_round(value: Any) -> Any:
    """Measured values have more digits than anyone would give a placeholder."""
    return abs((10 * value + 0.5) % 1 - 0.5) <= 1e-6 * abs(value)
