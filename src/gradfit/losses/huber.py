"""Huber's loss with its scale fitted jointly, as Owen poses it.

    J = mean(σ + r²/σ)                 where |r| ≤ 1.35σ
        mean(σ + 2·1.35|r| − 1.35²σ)   elsewhere

It is convex in the parameters and σ together, and a change of the target's unit only scales it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats, as_float, asarray_like, namespace, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks, residuals, weighted
from gradfit.moments.moments import full_moments
from gradfit.moments.rows import Rows
from gradfit.objectives.factor import Factor
from gradfit.objectives.standardization import Standardization

THRESHOLD = 1.35


@dataclass(frozen=True)
class HuberPoint:
    """`state` is `beta` followed by σ."""

    state: Floats
    cost: float
    gradient: Floats
    newton_step: Floats
    step_at_this_scale: Floats
    n_outliers: int


@dataclass(frozen=True)
class Huber:
    standardization: Standardization
    rows: Rows
    factor: Factor
    """Of least squares, to whiten the columns and to keep out of redundant directions."""

    def evaluate(self, state: Floats, damping: float) -> HuberPoint:
        """One pass. An outlier adds no curvature; `damping` lends it a share of an inlier's."""
        standardization, scale = self.standardization, float(state[-1])
        origin, lines = standardization.origin[1:], standardization.centred(self.factor.whitener)
        # Moments square the condition, so nearly redundant columns are whitened row by row.
        turn = lines[1:] if self.factor.error > 1e-12 and lines.size else None
        settings = (
            origin,
            standardization.centred(state[:-1]),
            turn,
            scale,
            damping,
            self.rows.compiled,
        )
        sums = self.rows.blocks.reduce(partial(_block_sums, *settings))
        loss, clipped_square, pulls, n_outliers, moments = sums
        weight = self.rows.moments.weight
        gradient = np.append(
            2 * standardization.gradient(pulls / weight), 1 - clipped_square / weight
        )

        # The Hessian is 2/σ times the mean product of [1, x, −r/σ], here in whitened coordinates.
        mean = (moments.shift - (standardization.origin if turn is None else 0)) + moments.offset
        basis = np.zeros((len(mean), self.factor.rank + 1))  # From these to [r/σ, x].
        basis[1:, :-1] = lines[1:] if turn is None else np.eye(self.factor.rank)
        basis[0, -1] = -1.0
        level = mean @ basis + np.append(lines[0], 0)
        hessian = basis.T @ moments.cross @ basis + moments.weight * np.outer(level, level)
        hessian *= 2 / scale / weight
        whitener = np.zeros((len(state), len(level)))
        whitener[:-1, :-1], whitener[-1, -1] = self.factor.whitener, 1.0
        slope = gradient @ whitener
        joint = -whitener @ _downhill(hessian, slope)
        at_scale = -whitener[:, :-1] @ _downhill(hessian[:-1, :-1], slope[:-1])
        return HuberPoint(state, scale * (1 + loss / weight), gradient, joint, at_scale, n_outliers)


def _downhill(hessian: Floats, slope: Floats) -> Floats:
    """H⁻¹·slope, where rounding may have made a flat direction of H slightly negative."""
    values, vectors = np.linalg.eigh(hessian)
    floor = 1e-14 * values.max(initial=0) + 1e-300
    solution: Floats = vectors @ (slope @ vectors / np.maximum(np.abs(values), floor))
    return solution


def _block_sums(
    origin: Floats,
    line: Floats,
    turn: Floats | None,
    scale: float,
    damping: float,
    compiled: bool,
    block: Block,
) -> Any:
    """Sums over a block, in units of σ, and the moments that make up the Hessian."""
    if not len(block):
        return None
    xp, there = namespace(block.y), asarray_like(line, block.y)
    pulls: Any = 0.0
    pieces, turned = [], []
    for slab in centred_blocks(block, origin):
        pieces.append(residuals(slab, there) / scale)
        pulls = pulls + weighted(xp.clip(pieces[-1], -THRESHOLD, THRESHOLD), slab) @ slab.X
        if turn is not None:
            turned.append(slab.X @ asarray_like(turn, block.y))
    residual = xp.concat(pieces)
    clipped = xp.clip(residual, -THRESHOLD, THRESHOLD)
    pull, size = weighted(clipped, block), xp.abs(residual)
    outlier = size > THRESHOLD
    stiffness = weighted(xp.where(outlier, damping * THRESHOLD / size, 1.0), block)
    return (
        float(pull @ (2 * residual - clipped)),
        float(pull @ clipped),
        np.r_[float(xp.sum(pull)), to_host(pulls)],
        int(xp.sum(as_float(outlier))),
        full_moments(
            Block(xp.concat(turned) if turned else block.X, clipped, stiffness), compiled=compiled
        ),
    )
