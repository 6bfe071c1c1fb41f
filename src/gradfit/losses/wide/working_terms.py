"""The terms that are in use or nearly so, copied out of X if that takes little memory."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.standard_matrix import Entries, StandardMatrix
from gradfit.losses.wide.newton_system import NewtonSystem

_LEAST_ENTERING = 100


@dataclass(frozen=True)
class WorkingTerms:
    entries: Entries
    """In order, from the constant's."""
    system: NewtonSystem

    @classmethod
    def of(cls, matrix: StandardMatrix, excess: Floats) -> "WorkingTerms":
        n_used = int(np.count_nonzero(excess == np.inf))
        size = min(n_used + max(_LEAST_ENTERING, n_used), int(np.count_nonzero(excess > -np.inf)))
        entries = np.sort(np.argsort(-excess, kind="stable")[:size])
        if matrix.n_cells(entries) > matrix.most_held:
            return cls(np.arange(len(excess)), NewtonSystem(matrix))
        return cls(entries, NewtonSystem(matrix.take(entries)))

    def is_complete(self, excess: Floats) -> bool:
        """Whether it has every term that is in use, or should come in."""
        return bool(np.count_nonzero(excess[self.entries] > 0) == np.count_nonzero(excess > 0))
