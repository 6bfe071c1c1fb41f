"""The exact median of more numbers than memory holds. None of them may be negative or NaN.

Such floats sort as their bits do. A pass counts them by their leading bits, and the next looks only
at those that share the median's, until few enough are left to keep.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats

_MOST_KEPT = 1 << 22
_BITS = 16


@dataclass(frozen=True)
class Histogram:
    """Of the numbers whose leading bits are `prefix`, by their next 16 bits. It adds with `+`."""

    prefix: int = 0
    n_open_bits: int = 64
    kept: tuple[Floats, ...] = ()
    counts: NDArray[np.int64] | None = None
    """It takes the place of `kept` once there are too many."""

    def of(self, values: Floats) -> "Histogram":
        """The same bins, filled from these values."""
        if self.n_open_bits < 64:
            values = values[values.view(np.int64) >> self.n_open_bits == self.prefix]
        return Histogram(self.prefix, self.n_open_bits, (values,))

    def __add__(self, other: "Histogram") -> "Histogram":
        kept = self.kept + other.kept
        counted = [each.counts for each in (self, other) if each.counts is not None]
        if not counted and sum(map(len, kept)) <= _MOST_KEPT:
            return Histogram(self.prefix, self.n_open_bits, kept)
        for values in kept:
            bins = (values.view(np.int64) >> (self.n_open_bits - _BITS)) % (1 << _BITS)
            counted.append(np.bincount(bins, minlength=1 << _BITS))
        return Histogram(self.prefix, self.n_open_bits, (), sum(counted[1:], counted[0]))


def median(first: Histogram, count: int, another_pass: Callable[[Histogram], Histogram]) -> float:
    """`another_pass` fills the bins that it is given from all the numbers."""
    return float(np.mean(_select(first, sorted({(count - 1) // 2, count // 2}), another_pass)))


def _select(
    found: Histogram, ranks: Sequence[int], another_pass: Callable[[Histogram], Histogram]
) -> list[float]:
    if found.counts is None:
        values = np.concatenate(found.kept)
        values.partition(ranks[-1])
        return [values[rank] if rank == ranks[-1] else values[: rank + 1].max() for rank in ranks]
    ends, selected = np.cumsum(found.counts), list[float]()
    bins = np.searchsorted(ends, ranks, side="right").tolist()
    for each in sorted(set(bins)):
        before = int(ends[each] - found.counts[each])
        within = [rank - before for rank, at in zip(ranks, bins, strict=True) if at == each]
        narrower = Histogram(found.prefix << _BITS | each, found.n_open_bits - _BITS)
        if narrower.n_open_bits:
            selected += _select(another_pass(narrower), within, another_pass)
        else:
            selected += [float(np.int64(narrower.prefix).view(np.float64))] * len(within)
    return selected
