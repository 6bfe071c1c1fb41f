"""A preconditioner for diag(diagonal) + Zᵀ·diag(weights)·Z, where Z is sparse.

Conjugate steps are slow once the fit passes through about as many rows as it has terms. Those rows
have nearly all the weight, and are so few that their products often have a sparse factor.
"""

from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.losses.standard_matrix import HeldColumns

_MOST_CELLS = 1 << 25


class SparseFactor(NamedTuple):
    triangles: Any
    offset: Floats

    @property
    def n_cells(self) -> int:
        return int(self.triangles.nnz)

    def solve(self, right: Floats) -> Floats:
        """Columns have an offset only if the first is the constant, which makes up for it."""
        found: Floats = self.triangles.solve(right + self.offset * right[0])
        found[0] += self.offset @ found
        return found


def sparse_factor(held: HeldColumns, weights: Floats, diagonal: Floats) -> SparseFactor | None:
    """None if the products would take too much memory. The factor drops what would."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import spilu

    heavy = weights > min(30 * weights.min(), weights.max() / 30)
    rows = (held.matrix[np.flatnonzero(heavy)] * np.sqrt(weights[heavy])[:, None]).tocsr()
    if (np.diff(rows.indptr).astype(float) ** 2).sum() > _MOST_CELLS:
        return None
    products = (rows.T @ rows).tocsc()
    more = diagonal + (weights * ~heavy) @ held.matrix**2 + 1e-13 * products.diagonal()
    products += diags_array(more, format="csc")
    triangles = spilu(
        products,
        drop_tol=0.0,
        fill_factor=max(min(_MOST_CELLS / products.nnz, 200), 1),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True},
    )
    return SparseFactor(triangles, held.offset)
