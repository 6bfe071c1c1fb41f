"""The exact minimum of a piecewise linear cost on rows in memory, with any ridge.

Mehrotra's predictor-corrector steps show which rows the fit passes through. The point through
those rows is then solved for, and accepted only if it meets the optimality conditions.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Array, Floats
from gradfit.backends.regressors import densified, gram, scale_rows

_MOST_STEPS, _MOST_TRIES = 200, 15
_TO_THE_BOUNDARY = 0.99
_DUAL_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Program:
    """Minimise Σ max(above·r, −below·r) + Σ ridge·z²/2 + linear·z, where r = y − A·z."""

    matrix: Array
    """A is this, times `basis` if there is one. That keeps a sparse matrix sparse."""
    basis: Floats | None
    y: Floats
    above: Floats
    below: Floats
    ridge: Floats
    linear: Floats
    rounding: float
    """The error in `y`."""

    def times(self, z: Floats) -> Floats:
        product: Floats = self.matrix @ (z if self.basis is None else self.basis @ z)
        return product

    def sums(self, multipliers: Floats) -> Floats:
        product: Floats = multipliers @ self.matrix
        return product if self.basis is None else product @ self.basis

    def gram(self, weights: Floats, rows: NDArray[np.bool_] | slice = slice(None)) -> Floats:
        matrix, roots = self.matrix[rows], np.sqrt(weights[rows])
        if isinstance(matrix, np.ndarray):
            products = gram(matrix * roots[:, None])
        else:
            products = densified(gram(scale_rows(matrix.copy(), roots)))
        whole: Floats = products if self.basis is None else self.basis.T @ products @ self.basis
        return whole


class Vertex(NamedTuple):
    z: Floats
    slopes: Floats
    """Each row's slope, from −below to above. Together they balance the ridge's gradient."""
    sides: NDArray[np.int8]
    """The sign of each residual, or 0 where the fit passes through the row."""


def minimise(program: Program) -> tuple[list[Floats], Vertex | None]:
    """The points on the way, and the optimum if it was proved."""
    sizes = (program.above + program.below) * np.abs(program.y)
    sizes = sizes[np.abs(program.y) > program.rounding] if sizes.any() else sizes + 1
    sizes = sizes if len(sizes) else np.ones(1)
    # A barrier as low as the usual row's cost saves steps. One as high as the largest is safe.
    for barrier in (np.minimum(sizes, 30 * np.median(sizes)).mean(), sizes.max()):
        points, before, n_tries = [], None, 0
        for fall, (z, slopes, sides) in islice(_steps(program, float(barrier)), _MOST_STEPS):
            points.append(z)
            if fall < 1e-3 and before is not None and np.array_equal(sides, before):
                if vertex := _vertex(program, z, slopes, sides):
                    return points, vertex
                if (n_tries := n_tries + 1) == _MOST_TRIES:
                    break
            before = sides
    return points, None


def _steps(program: Program, barrier: float) -> Iterator[tuple[float, Vertex]]:
    """Each point, after the factor by which the duality gap has fallen.

    `parts` are a residual's positive and negative part. `slacks` keep its slope in bounds.
    They start with each product of a part and its slack equal to `barrier`.
    """
    width, z = program.above + program.below, np.zeros(len(program.ridge))
    apart = width * program.y / (2 * barrier)
    large = np.abs(apart) + np.hypot(1, apart)
    parts = barrier / width * (1 + np.where([apart > 0, apart <= 0], large, 1 / large))
    slacks, signs = barrier / parts, np.array([[-1.0], [1.0]])
    has_ridge = program.ridge.any()
    first, radius = barrier * parts.size, 30 * float(np.median(parts.max(axis=0)))
    while True:
        ratios, products = parts / slacks, np.vdot(parts, slacks)
        weights = 1 / (ratios[0] + ratios[1])
        normal = program.gram(weights)
        diagonal = normal.diagonal() + program.ridge
        # This damps a step in a direction that hardly any row sees, and fades with the gap.
        damping = products / parts.size / radius / radius
        np.fill_diagonal(normal, diagonal * (1 + 64 * EPSILON) + damping)
        residuals = program.y - program.times(z)
        imbalance = program.sums(slacks[1] - program.below) - program.ridge * z - program.linear
        aims, aimed = np.zeros((2, 1)), residuals
        for corrector in (False, True):
            try:
                step: Array = np.linalg.solve(normal, program.sums(weights * aimed) + imbalance)
            except np.linalg.LinAlgError:
                return
            slack_steps = signs * (weights * (aimed - program.times(step)))
            part_steps = aims - parts - ratios * slack_steps
            primal, dual = _reach(parts, part_steps), _reach(slacks, slack_steps)
            if has_ridge:
                primal = dual = min(primal, dual)
            next_parts, next_slacks = parts + primal * part_steps, slacks + dual * slack_steps
            if not corrector:
                barrier = (np.vdot(next_parts, next_slacks) / products) ** 3 * products / parts.size
                # The second-order term misleads where the predictor could hardly move.
                trust = min(1.0, 3 * math.sqrt(primal * dual))
                aims = (barrier - trust * part_steps * slack_steps) / slacks
                aimed = residuals - aims[0] + aims[1]
        if not np.isfinite(step).all():
            return
        # Tapia's indicator: of a row's residual and its slope's slack, one tends to zero.
        larger = np.maximum(*next_parts) / np.maximum(*parts)
        through = larger < np.minimum(*next_slacks) / np.minimum(*slacks)
        z, parts, slacks = z + primal * step, next_parts, next_slacks
        sides = np.where(parts[0] > parts[1], np.int8(1), np.int8(-1)) * ~through
        yield float(np.vdot(parts, slacks)) / first, Vertex(z, slacks[1] - program.below, sides)


def _reach(values: Floats, steps: Floats) -> float:
    """The share of the steps that keeps all values positive."""
    return _TO_THE_BOUNDARY / max(-float((steps / values).min()), _TO_THE_BOUNDARY)


def _vertex(program: Program, z: Floats, slopes: Floats, sides: NDArray[np.int8]) -> Vertex | None:
    """The nearest best point through the rows whose side is 0, if that is optimal."""
    through, width = sides == 0, program.above + program.below
    slopes = np.where(through, slopes, np.where(sides > 0, program.above, -program.below))
    # A slope takes its share of any correction in proportion to its room to move.
    room = np.maximum(np.minimum(program.above - slopes, program.below + slopes), 1e-3 * width)
    room *= through
    values, vectors = np.linalg.eigh(program.gram(1.0 * through, through))
    held = values > 1e-14 * len(values) * values.max(initial=0)
    span, free = vectors[:, held], vectors[:, ~held]
    for _ in range(2):  # The second round undoes the error of squaring the rows.
        z = z + span @ (
            program.sums(through * (program.y - program.times(z))) @ span / values[held]
        )

    def imbalance() -> Floats:
        return program.sums(slopes) - program.ridge * z - program.linear

    if program.ridge.any() and free.size:
        z = z + free @ np.linalg.lstsq(free.T * program.ridge @ free, imbalance() @ free)[0]
    fitted = program.times(z)
    residuals = program.y - fitted
    wrong = np.where(through, np.abs(residuals), -sides * residuals)
    if not wrong.max() <= program.rounding + 64 * EPSILON * np.abs(fitted).max():
        return None
    inner = span.T @ program.gram(room, through) @ span
    for _ in range(2):
        correction = span @ np.linalg.solve(inner, imbalance() @ span)
        slopes = np.clip(slopes - room * program.times(correction), -program.below, program.above)
    unmet = np.abs(imbalance()).max(initial=0)
    limit = _DUAL_TOLERANCE * np.median(width) + 256 * EPSILON * width.sum()
    return Vertex(z, slopes, sides) if unmet <= limit else None
