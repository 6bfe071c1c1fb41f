"""The few lowest and highest values of a column, and which of them may be placeholders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.messages import Message

_END_VALUES = 4  # Up to three placeholders at each end of a column, and the value next to them.
_NINES = re.compile(r"9{2,}(\.9+)?|9{2,}[78]")


class Seen(NamedTuple):
    """What a sample shows of a column."""

    ends: Floats
    median: float

    @classmethod
    def of(cls, sample: Floats) -> "Seen":
        """`sample` is sorted."""
        return cls(_ends(sample), float(sample[len(sample) // 2]))

    @property
    def bulk(self) -> tuple[float, float]:
        """No value strictly between these is one of the column's ends."""
        return float(self.ends[:_END_VALUES][-1]), float(self.ends[-_END_VALUES:][0])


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
    def of(cls, values: Floats, weights: Floats | None, seen: Seen) -> "ColumnEnds":
        """NaN is ignored."""

        def totals(is_in: Any) -> tuple[int, float]:
            count = int(np.count_nonzero(is_in))
            return count, count if weights is None else weights @ is_in

        # Only new values beyond the sample's bulk are sorted. Those it has may be very common.
        is_new, found = (values < seen.bulk[0]) | (values > seen.bulk[1]), []
        for value in seen.ends:
            if (is_it := values == value).any():
                is_new &= ~is_it
                found.append(value)
        ends, is_inner = _ends(np.sort(np.append(values[is_new], found))), ~np.isnan(values)
        sums = np.zeros((4, len(ends) + 1))
        for at, value in enumerate(ends):
            sums[:2, at] = totals(is_it := values == value)
            is_inner &= ~is_it
        sums[2:, :-1] = sums[1, :-1] * (ends - seen.median) ** [[1], [2]]
        apart = np.where(is_inner, values - seen.median, 0)
        weighted = apart if weights is None else weights * apart
        sums[:, -1] = *totals(is_inner), weighted.sum(), weighted @ apart
        return cls(ends, sums, {})

    def __add__(self, other: "ColumnEnds") -> "ColumnEnds":
        values = np.concatenate([self.values, [np.nan], other.values, [np.nan]])
        ends = _ends(np.sort(values))
        is_end = values[:, None] == ends
        sums = np.hstack([self.sums, other.sums]) @ np.c_[is_end, ~is_end.any(axis=1)]
        return ColumnEnds(ends, sums, self.places | other.places)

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
                far = partial(
                    _are_far, [values[at] for at in outer], values[first], values[stop - 1]
                )
                if far(0) and far(share_of_sd * self.rest(first, stop)[1]):  # The first is quicker.
                    found = outer
        return found


def _ends(values: Floats) -> Floats:
    """`values` is sorted, with any NaN last."""
    distinct = np.append(values[:1], values[1:][values[1:] > values[:-1]])
    distinct = distinct[~np.isnan(distinct)]
    return np.append(distinct[:_END_VALUES], distinct[_END_VALUES:][-_END_VALUES:])


def may_have_placeholders(sample: Floats, seen: Seen) -> bool:
    """The first test is only a quick way to rule out most columns."""
    (low, high), ends = seen.bulk, seen.ends
    if low < high and not any(_are_far([float(x)], low, high, 0) for x in (ends[0], ends[-1])):
        return False
    # The sample's standard deviation is lowered, since it may be too high by chance.
    return bool(ColumnEnds.of(sample, None, seen).placeholders(share_of_sd=0.85))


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
