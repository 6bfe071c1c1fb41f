"""Active-set steps on the Hessian's root, where the moments cannot tell which columns to use.

A column that those in use nearly explain has a slope below the moments' rounding, though letting it
in may move the coefficients a long way. As in Lawson and Hanson's NNLS (1974), its slope is taken
from the part of it that they leave unexplained, whose rounding is as small as that part.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.penalty import Penalty

_ROUNDING, _NEGLIGIBLE_GAP = 8 * EPSILON, 1e-8


class RootForm(NamedTuple):
    """The smooth cost after a move is |residual + root·move|²/2, plus a constant."""

    root: Floats
    residual: Floats
    lengths: Floats
    """Of the columns of `root`."""
    redundant: float
    """As in `Factor`."""
    residual_size: float
    """This and the size of the fit set the rounding in `residual`."""
    fit_size: float


def steps_on_root(equations: NormalEquations, beta: Floats) -> list[Floats]:
    """From where the steps on the moments end. There are none if those leave no doubt."""
    if equations.rows is None:
        return []
    standardization, free = equations.standardization, equations.standardization.nonconstant
    excess = equations.penalty.excess(beta, equations.gram.gradient(beta), free)
    rounding, unit = _ROUNDING * standardization.size(beta), standardization.y_unit
    tied = (excess >= -1e-10 * unit - 50 * rounding) & free
    if rounding * max(equations.factor(tied).inflation.tolist()) <= _NEGLIGIBLE_GAP * unit:
        return []
    factor, centred = equations.factor(free), standardization.centred(beta)
    mean_square, gradient = equations.from_rows(centred, equations.cheap, 1e-9)
    residual = (gradient + equations.penalty.ridge * beta) @ factor.whitener
    lengths = np.sqrt(1 + equations.penalty.ridge)
    sizes = math.sqrt(abs(mean_square)), standardization.size(beta)
    cost = RootForm(factor.root, residual, lengths, factor.redundant, *sizes)
    steps = list(search(cost, equations.penalty, beta))
    keeps_signs = not steps or np.array_equal(np.sign(steps[-1][1:]), np.sign(beta[1:]))
    return [] if keeps_signs else steps


def search(cost: RootForm, penalty: Penalty, beta: Floats) -> Iterator[Floats]:
    """Entry 0 stays where it is."""
    root, residual, lengths, redundant, residual_size, size = cost
    root, lasso, signs = root / lengths, penalty.lasso / lengths, np.sign(beta)
    signs[0], seen = 0.0, set[bytes]()
    while True:
        used = np.flatnonzero(signs)
        left, singular, right = np.linalg.svd(root[:, used], full_matrices=False)
        kept = singular > redundant
        left, singular, right = left[:, kept], singular[kept], right[kept]
        subgradient = (lasso * signs)[used]
        # At the minimum over the columns in use, this part of the residual balances the penalty.
        balance = -right @ subgradient / singular
        noise = _ROUNDING * residual_size + redundant * math.hypot(*balance)
        step, most = np.zeros(len(beta)), 1.0
        step[used] = (balance - residual @ left) / singular @ right
        if np.abs(flat := subgradient - right @ subgradient @ right).max(initial=0) > noise:
            step[used], most = -flat, math.inf  # Along redundant columns, only the penalty changes.
        reach = np.where(step * signs < 0, -beta * lengths / np.where(step == 0, 1, step), np.inf)
        if math.isinf(share := min(reach.min(), most)):
            return
        yield (beta := np.where(reach <= share, 0.0, beta + share * step / lengths))
        residual, signs = residual + root @ (share * step), np.where(reach > share, signs, 0.0)
        if share < most:
            continue
        if signs.tobytes() in seen:  # Only rounding leads back to the same columns.
            return
        seen.add(signs.tobytes())
        rest = root - left @ (explained := left.T @ root)
        apart = np.linalg.norm(rest, axis=0)
        slopes = (residual - left @ balance) @ rest * (apart > redundant)
        slopes += balance @ explained
        excess = (-slopes if penalty.positive else np.abs(slopes)) - lasso
        excess -= 2 * noise + _ROUNDING * size * apart
        excess[used] = excess[0] = 0.0
        if excess[best := (excess / np.maximum(apart, redundant)).argmax()] <= 0:
            return
        signs[best] = -np.sign(slopes[best])
