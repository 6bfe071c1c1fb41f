"""The record of a descent, in bounded memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.objectives.objective import Point

_MOST_CELLS = 1 << 20
_LEAST_POINTS = 16


@dataclass(frozen=True, eq=False)
class History:
    """From step 0 to the last. A long run is thinned evenly, so `step` may skip."""

    step: NDArray[np.int64]
    cost: Floats
    theta: Floats
    """One row for each entry of `step`."""


class Recorder:
    """Keeps every point until it is full, and then every second, every fourth, and so on."""

    def __init__(self, n_parameters: int) -> None:
        self._capacity = max(_LEAST_POINTS, _MOST_CELLS // (n_parameters + 2))
        self._stride = 1
        self._kept: list[tuple[int, float, Floats]] = []

    def add(self, step: int, point: Point) -> None:
        if step % self._stride == 0:
            self._kept.append((step, point.cost, point.beta))
            if len(self._kept) > self._capacity:
                self._kept, self._stride = self._kept[::2], 2 * self._stride

    def ending_at(self, step: int, point: Point) -> History:
        """The history, with `beta` in the place of theta."""
        kept = self._kept[:-1] if self._kept[-1][0] == step else self._kept
        steps, costs, betas = zip(*kept, (step, point.cost, point.beta), strict=True)
        return History(np.array(steps), np.array(costs), np.array(betas))
