"""Approximate inverses of the reduced system, one factor at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.effects import cell_loops
from gradfit.effects.system import ReducedSystem

Solve = Callable[[Floats], Floats]

# Among so few levels, conjugate gradient needs few steps whatever their links.
_FEW_LEVELS = 16
_MOST_LINKS = 1 << 23
# The most entries and operations of a sparse factor: a fixed allowance, and more for each cell.
_ENTRIES, _ENTRIES_PER_CELL, _WORK, _WORK_PER_CELL = 1 << 21, 2, 1 << 28, 400


def by_weight(level_weights: Floats) -> Solve:
    """The diagonal of the system before the sweep. It serves where levels are well mixed."""
    return partial(np.multiply, 1 / level_weights[:, None])


def by_links(system: ReducedSystem, factor: int, level_weights: Floats) -> Solve:
    """The factor's own block of the system is the Laplacian of the links between its levels.

    It is factorised if that fills in little, as it does where few rows link the levels. If it would
    fill in, only its diagonal is used.
    """
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    size, n_cells = system.sizes[factor], len(system.others)
    if size <= _FEW_LEVELS:
        return by_weight(level_weights)
    room = min(2 * n_cells, _MOST_LINKS + n_cells // 4)
    ends, strengths = np.empty((2, room), np.int32), np.empty(room)
    cells = system.starts, system.others[:, factor - 1], system.weights
    if (n_links := cell_loops.links(*cells, size, ends, strengths)) < 0:
        return by_weight(level_weights)
    graph = coo_array((strengths[:n_links], tuple(ends[:, :n_links])), (size, size)).tocsr()
    graph = graph + graph.T
    degrees = graph.sum(axis=1)
    diagonal = np.where(degrees > 0, degrees, level_weights)
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    graph = graph[order][:, order]
    limits = _ENTRIES + _ENTRIES_PER_CELL * n_cells, _WORK + _WORK_PER_CELL * n_cells
    if not cell_loops.factor_is_cheap(graph.indptr, graph.indices, *limits):
        return by_weight(diagonal)
    # A Laplacian is singular, so one level of each connected set is tied to zero. The small share
    # keeps the pivots positive where weights differ by many orders of magnitude.
    diagonal *= 1 + 1e-13
    diagonal[np.unique(system.components[0, factor], return_index=True)[1]] *= 2
    laplacian = (diags_array(diagonal[order]) - graph).tocsc()
    factors = splu(laplacian, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    back = order.argsort()
    return lambda residual: factors.solve(residual[order])[back]
