"""The record of a descent, in bounded memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.solvers.steps import Steps

MOST_TABULATED_TERMS = 200
"""Up to this width, a history also has the scaled parameters and the gradient."""
_MOST_CELLS = 1 << 20
_LEAST_POINTS = 16


@dataclass(frozen=True, eq=False)
class History:
    """From step 0 to the last. A long run is thinned evenly, so `step` may skip."""

    step: NDArray[np.int64]
    cost: Floats
    theta: Floats
    """One row for each entry of `step`, as the next two have."""
    scaled: Floats | None = None
    """The parameters of the scaled columns, on which the method stepped."""
    gradient: Floats | None = None
    """In those parameters, of the cost without its l1 penalty."""


class Path(NamedTuple):
    """A history as the driver sees it."""

    step: NDArray[np.int64]
    cost: Floats
    beta: Floats
    gradient: Floats | None
    within: dict[int, Floats]
    """For some steps, the points that were passed on the way to them."""


class Recorder:
    """Keeps every point until it is full, and then every second, every fourth, and so on."""

    def __init__(self, n_parameters: int) -> None:
        self._capacity = max(_LEAST_POINTS, _MOST_CELLS // (n_parameters + 2))
        self._stride = 1
        self._kept: list[list[Any]] = []
        self._within: dict[int, Floats] = {}

    def add(self, first: int, steps: Steps, costs: Floats, count: int) -> None:
        """Record the first `count` of these points, which are numbered from `first`."""
        columns = [costs, steps.beta, *([] if steps.gradient is None else [steps.gradient])]
        self._last, self._newest = first + count - 1, (columns, count)
        while self._last // self._stride >= self._capacity:
            self._stride *= 2
            self._kept = [[each[::2].copy() for each in self._joined()]] if self._kept else []
        if (skipped := -first % self._stride) < count:
            self._kept.append([each[skipped : count : self._stride] for each in columns])
        if steps.within is not None:
            self._within[first] = steps.within

    def path(self) -> Path:
        step = np.arange(0, self._last + 1, self._stride)
        if self._last % self._stride:
            columns, count = self._newest
            self._kept.append([each[count - 1 : count] for each in columns])
            step = np.append(step, self._last)
        cost, beta, *gradient = self._joined()
        return Path(step, cost, beta, gradient[0] if gradient else None, self._within)

    def _joined(self) -> list[Floats]:
        return [np.concatenate(column) for column in zip(*self._kept, strict=True)]
