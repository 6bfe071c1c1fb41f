"""What a method hands to the driver: the points that it has stepped to, one or many at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.scaling import Scaling

_MOST_BULK_CELLS = 1 << 16


class Steps(NamedTuple):
    """Each array has a row for each step. Without `cost` and `gap`, the driver measures them."""

    kind: str
    """How the steps were found, such as `conjugate`."""
    beta: Floats
    cost: Floats | None = None
    gap: Floats | None = None
    gradient: Floats | None = None
    """Of the smooth cost, if that is not least squares."""
    precise: Optimum | None = None
    """The last point again, in more digits than `beta` holds."""
    within: Floats | None = None
    """Points passed on the way to the one step, as in an epoch."""

    @classmethod
    def one(
        cls, kind: str, beta: Floats, cost: float, gap: float, gradient: Floats | None = None
    ) -> "Steps":
        """A step whose method knows its cost, and a bound on its gap."""
        gradient = None if gradient is None else gradient[None]
        return cls(kind, beta[None], np.array([cost]), np.array([gap]), gradient)


def in_bulk(
    kind: str, iterates: Iterator[Floats], scaling: Scaling, cheap: bool
) -> Iterator[Steps]:
    """Gather scaled parameters. `cheap` steps go many at a time, as judging one costs more."""
    size, most = (64, max(1, _MOST_BULK_CELLS // len(scaling.scale))) if cheap else (1, 1)
    while found := list(islice(iterates, min(size, most))):
        yield Steps(kind, scaling.beta(np.concatenate(found).reshape(len(found), -1)))
        size = min(2 * size, 1024)
