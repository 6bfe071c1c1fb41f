"""Paths on few rows and many columns, found from the products of all pairs of rows.

With the columns Z in units of the first ridge, and each ridge a `share` of that, an optimum is
b = shrink(Zᵀu)/share, where u holds its residuals. So the unknowns are as few as the rows, which
must be dense and in memory.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from gradfit.backends.arrays import Array, Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.penalty import Penalty
from gradfit.solvers.paths import ridge_shares

MOST_GATHERED_CELLS = 1 << 23
_MOST_NEWTON_STEPS = 30


def ridge_path(objective: OnRows, penalties: Sequence[Penalty]) -> Floats:
    """A row of `beta` for each. Without an l1 weight, b = Zᵀ(ZZᵀ + share·I)⁻¹y."""
    standardization, n_rows = objective.standardization, objective.rows.moments.n_rows
    moving = np.flatnonzero(standardization.nonconstant[1:]) + 1
    n_groups = -(-len(moving) * n_rows // MOST_GATHERED_CELLS)
    groups, unit = np.array_split(moving, n_groups), np.sqrt(penalties[0].ridge)
    gathered = lru_cache(maxsize=1)(lambda number: _gathered(objective, groups[number], unit))
    values, vectors = np.linalg.eigh(sum(Z @ Z.T for Z, _ in map(gathered, range(n_groups))))
    shares = ridge_shares(penalties)
    shrunk = gathered(n_groups - 1)[1] @ vectors / np.add.outer(shares, values.clip(0))
    duals, betas = shrunk @ vectors.T, np.zeros((len(penalties), len(unit)))
    for number, entries in enumerate(groups):
        betas[:, entries] = duals @ gathered(number)[0] / unit[entries]
    betas[:, 0] = standardization.y_mean * standardization.intercept
    return betas


def elastic_net_path(
    objective: OnRows, penalties: Sequence[Penalty], tolerance: float
) -> Iterator[Floats]:
    """`beta` for each in turn. It ends early at one whose gap it cannot bring below `tolerance`.

    It is Newton's method on the dual, |u − y|²/2 + share·|b|²/2, whose Hessian is I + Σzzᵀ/share
    over the columns in use. The length of its gradient bounds the error in b·√share.
    """
    standardization, unit = objective.standardization, np.sqrt(penalties[0].ridge)
    moving = np.flatnonzero(standardization.nonconstant[1:]) + 1
    Z, y = _gathered(objective, moving, unit)
    columns, unit, used = np.ascontiguousarray(Z.T), unit[moving], np.zeros(len(moving), bool)
    u, slopes, products = y, columns @ y, np.zeros((len(y), len(y)))
    for share, penalty in zip(ridge_shares(penalties), penalties, strict=True):
        high = penalty.lasso[moving] / unit
        low = -np.inf if penalty.positive else -high
        b = (slopes - slopes.clip(low, high)) / share
        allowed = tolerance * standardization.y_unit * unit.min() * share**0.5
        for _ in range(_MOST_NEWTON_STEPS):
            if np.linalg.norm(gradient := u - y + b @ columns) <= allowed:
                break
            changed, used = np.flatnonzero(used != (b != 0)), b != 0
            products += columns[changed].T * (2 * used[changed] - 1) @ columns[changed]
            step = -np.linalg.solve(np.eye(len(y)) + products / share, gradient)
            along, length, descent = columns @ step, 1.0, -gradient @ step
            while True:  # Shorten a step that overshoots, by the secant of the dual's slope.
                moved = slopes + length * along
                b = (moved - moved.clip(low, high)) / share
                if not (ascent := step @ (u + length * step - y) + along @ b) > descent / 4 > 0:
                    break
                length *= descent / (descent + ascent)
            u, slopes = u + length * step, moved
        else:
            return
        beta = np.zeros(len(standardization.scale))
        beta[0], beta[moving] = standardization.y_mean * standardization.intercept, b / unit
        yield beta


def _gathered(objective: OnRows, entries: Array, unit: Floats) -> tuple[Floats, Floats]:
    """These columns of Z, and y, centred and weighted."""
    standardization, rows = objective.standardization, objective.rows
    block = Block.join(list(rows.narrowed(entries - 1).blocks)).apply(to_host)
    Z = block.X - standardization.origin[entries]
    Z -= standardization.drift[entries]
    Z /= standardization.scale[entries] * unit[entries]
    root = np.sqrt(weighted(np.ones(len(block)), block) / rows.moments.weight)
    Z *= root[:, None]
    return Z, root * (block.y - standardization.y_mean * standardization.intercept)
