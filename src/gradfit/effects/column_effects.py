"""Conjugate gradient on the reduced system, for the target and every column at once.

Each column has its own step lengths, and all share one pass over the cells for each step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.effects import preconditioner
from gradfit.effects.level_sums import LevelSums
from gradfit.effects.simd import padded_zeros
from gradfit.effects.system import ReducedSystem
from gradfit.moments.moments import Moments
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.driver import Method, Run, Stopping, descend
from gradfit.solvers.steps import Steps

TOLERANCE = 1e-10
"""Of a column less its effects, relative to its size. The coefficients get about its square."""
# Nothing is left of a column that the effects explain. Its size counts as this share of the whole.
_LEAST_SHARE = 1e-3
_MOST_STEPS = 10_000
# If a step after the first few leaves this share of the squared gradient, `by_links` takes over.
_TRIAL_STEPS, _SLOW = 3, 0.03
_FLAT = 1e-15


class ColumnEffects(NamedTuple):
    tables: tuple[Floats, ...]
    """For each factor of the design, each level's effect on [y, x] − shift, and padding."""
    errors: Floats
    """For each column, the estimated root mean square error of its fitted values."""
    run: Run
    """Its cost is the target's, with every coefficient at zero."""


def column_effects(by_level: LevelSums, system: ReducedSystem, moments: Moments) -> ColumnEffects:
    """The sums of `by_level` are overwritten."""
    descent = _Descent(by_level, system, moments)
    start, stopping = descent.point("start"), Stopping(TOLERANCE, _MOST_STEPS, 1.0)
    unscaled = Scaling(*np.ones((4, descent.width)))
    run = descend(Method(descent.steps()), start, _never, stopping, unscaled)
    return ColumnEffects(descent.tables(), np.sqrt(descent.errors / moments.weight), run)


def _never(betas: Floats) -> tuple[Floats, Floats, float]:
    raise AssertionError("Each step knows its own cost and gap.")


class _Descent:
    """All sums of squares are weighted, and have an entry for each column."""

    def __init__(self, by_level: LevelSums, system: ReducedSystem, moments: Moments) -> None:
        self.system, self.weight, self.width = system, moments.weight, len(by_level.shift)
        self.sums = [by_level.sums[factor] for factor in system.order]
        self.level_weights = [each[:, self.width].copy() for each in self.sums]
        self.means = self.sums[0]
        self.means /= self.level_weights[0][:, None]
        mean = (moments.shift - by_level.shift) + moments.offset
        self.total = moments.squares + self.weight * mean**2
        self.unexplained, self.errors = moments.squares.copy(), np.full(self.width, np.inf)
        self.effects = padded_zeros(sum(system.sizes[1:]), self.width + 1)
        everything = range(len(system.sizes))
        # A factor that a larger one determines, as firms determine industries, keeps zero effects.
        self.active = [each for each in everything[1:] if system.n_added(each, everything)]

    @property
    def sizes(self) -> Floats:
        """What the errors are relative to."""
        return np.maximum(self.unexplained, _LEAST_SHARE**2 * self.total)

    def point(self, kind: str) -> Steps:
        gap = np.sqrt(np.max(self.errors / self.sizes, where=self.sizes > 0, initial=0.0))
        gap = np.inf if kind == "start" else gap
        return Steps.one(kind, np.zeros(self.width), self.unexplained[0] / self.weight / 2, gap)

    def steps(self) -> Iterator[Steps]:
        means = self.means[:, : self.width]
        between = np.einsum("i,ij,ij->j", self.level_weights[0], means, means)
        self.unexplained = np.clip(self.total - between, 0, self.unexplained)
        if not self.active:
            self.errors = np.zeros(self.width)
        yield self.point("effects")
        if not self.active:
            return
        system, weights = self.system, self.level_weights
        residual = np.vstack(self.sums[1:]) - system.fitted_sums(self.effects, self.means)
        residual = residual[:, : self.width].copy()
        solves = {each: preconditioner.by_weight(weights[each]) for each in self.active}
        for n_steps, kept_share in enumerate(self._conjugate_steps(residual, solves), 1):
            yield self.point("effects")
            if n_steps >= _TRIAL_STEPS and kept_share > _SLOW:
                break
        solves = {each: preconditioner.by_links(system, each, weights[each]) for each in solves}
        for _ in self._conjugate_steps(residual, solves):
            yield self.point("effects")

    def _conjugate_steps(
        self, residual: Floats, solves: dict[int, preconditioner.Solve]
    ) -> Iterator[float]:
        """Step in place. Each step gives the largest share that is left of a squared gradient."""
        padded, diagonal = padded_zeros(*self.effects.shape), np.concatenate(self.level_weights[1:])
        direction, moving = padded[:, : self.width], np.ones(self.width, bool)
        direction[:] = self._preconditioned(residual, solves)
        square = _dots(residual, direction)
        squares, gains = np.empty((2, 0, self.width))
        while moving.any():
            curved = self.system.fitted_sums(padded)[:, : self.width]
            curvature = _dots(direction, curved)
            # No curvature means a redundancy among the effects. A step would magnify rounding.
            moving &= curvature > _FLAT * np.einsum("i,ij,ij->j", diagonal, direction, direction)
            length = np.where(moving, square / curvature, 0.0)
            self.effects[:, : self.width] += length * direction
            residual -= length * curved
            self.unexplained = np.maximum(self.unexplained - length * square, 0)
            # The fall in the cost since a step is a lower bound on the squared error at that step
            # (Hestenes and Stiefel 1952, theorem 6.1). Its largest ratio to the squared gradient
            # there turns the present gradient into an estimate of the error.
            squares, gains = np.vstack([squares, square]), np.vstack([gains, 0 * square])
            gains += length * square
            ratio = np.max(gains / squares, axis=0, where=squares > 0, initial=1.0)
            solved = self._preconditioned(residual, solves)
            before, square = square, np.maximum(_dots(residual, solved), 0)
            self.errors = ratio * square
            needed = moving & (self.errors > TOLERANCE**2 * self.sizes)
            moving &= self.errors > (TOLERANCE / 100) ** 2 * self.sizes
            kept_share = np.where(moving, square / before, 0.0)
            direction *= kept_share
            direction += solved
            yield float(np.max(kept_share, where=needed, initial=0.0))

    def _preconditioned(self, residual: Floats, solves: dict[int, preconditioner.Solve]) -> Floats:
        """Precondition it. Its sum over each connected set is rounding, and is removed first."""
        solved = np.zeros_like(residual)
        for factor, solve in solves.items():
            span, weights = self.system.spans[factor - 1], self.level_weights[factor]
            own = residual[span]
            sets = self.system.components[0, factor]
            if sets.any():
                totals = np.array([np.bincount(sets, column) for column in own.T])
                own -= (totals / np.bincount(sets, weights)).T[sets] * weights[:, None]
            else:
                own -= np.outer(weights, own.sum(axis=0) / weights.sum())
            solved[span] = solve(own)
        return solved

    def tables(self) -> tuple[Floats, ...]:
        if self.active:
            self.system.fitted_sums(self.effects, self.means, self.means)
        tables = [self.means, *(self.effects[span] for span in self.system.spans)]
        return tuple(tables[at] for at in np.argsort(self.system.order))


def _dots(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->j", left, right)
    return products
