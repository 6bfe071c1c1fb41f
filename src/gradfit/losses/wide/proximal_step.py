"""One step of the method of multipliers: the least cost near the last point.

With fitted values q and the rows' slopes s, and E for the weighted mean over the rows, it finds

    max over s, min over β and q of   E loss(y − q) + penalty(β) + E s·(q − Zβ)
        + (|β − β₀|² + E (q − q₀)²) / (2·rate) − damping · E (s − s₀)² / 2.

Given s, both β and q have closed forms. What is left is smooth and concave in s.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.losses.interface import Loss
from gradfit.losses.line_search import line_search
from gradfit.losses.wide.newton_system import NewtonSystem
from gradfit.objectives.penalty import Penalty

_MOST_NEWTON_STEPS = 100


class Iterate(NamedTuple):
    beta: Floats
    fitted: Floats
    """It equals Zβ only at the optimum."""
    slopes: Floats
    downhill: Floats
    """E s·Z, which is minus the loss's gradient."""


class _Trial(NamedTuple):
    iterate: Iterate
    bounded: Floats
    """The loss's own slopes at the fitted values."""
    share: float
    """How much of a change in a slope they follow, within their bounds. It is 1 at a corner."""


@dataclass(frozen=True)
class ProximalStep:
    loss: Loss
    y: Floats
    shares: Floats
    system: NewtonSystem
    penalty: Penalty
    moving: NDArray[np.bool_]
    start: Iterate
    rate: float
    damping: float

    def solve(self, rounding: float) -> tuple[Iterate, float, int]:
        """The next point, the root mean square of q − Zβ, and the number of Newton steps."""
        start, n_steps, is_stuck = self.start, 0, False
        here = self._at(start.slopes, start.downhill)
        while True:
            beta, fitted, slopes, _ = here.iterate
            apart = fitted - self.system.matrix.times(beta)
            unmet = apart - self.damping * (slopes - start.slopes)
            moved = math.hypot(np.linalg.norm(beta - start.beta), self._size(fitted - start.fitted))
            # Rockafellar's rule: the error must be a small part of the step, in the step's norm.
            enough = max(moved / 2 * math.sqrt(self.damping / self.rate), rounding)
            if is_stuck or (n_steps and self._size(unmet) <= enough):
                return here.iterate, self._size(apart), n_steps
            before, here = here, self._along(here, self._direction(here, unmet), unmet)
            n_steps += 1
            is_stuck = here is before or n_steps == _MOST_NEWTON_STEPS

    def _size(self, values: Floats) -> float:
        return math.sqrt(self.shares @ (values * values))

    def _at(self, slopes: Floats, downhill: Floats) -> _Trial:
        start, rate, penalty = self.start, self.rate, self.penalty
        beta = penalty.shrink(start.beta + rate * downhill, rate * penalty.lasso)
        beta /= 1 + rate * penalty.ridge
        ahead, (above, below) = self.y - start.fitted + rate * slopes, self.loss.steepest
        width = max(self.loss.corner_width(ahead, self.shares), rate)
        bounded = np.minimum(np.maximum(ahead / width, -below), above)
        # This form of q does not subtract an outlier's residual from its target.
        fitted = start.fitted + rate * (bounded - slopes)
        return _Trial(Iterate(beta, fitted, slopes, downhill), bounded, rate / width)

    def _direction(self, here: _Trial, unmet: Floats) -> Floats:
        """Newton's, in the slopes."""
        rate, shares, (above, below) = self.rate, self.shares, self.loss.steepest
        inside = (here.bounded < above) & (here.bounded > -below)
        rows = rate * (1 - here.share * inside) + self.damping
        used = (here.iterate.beta != 0) | self.penalty.smooth
        used[0] = True
        terms = (used & self.moving) * rate / (1 + rate * self.penalty.ridge)
        solve = self.system.solver(rows / shares, terms)
        step = solve(unmet)
        if here.share < 1:  # The scale moves with the slopes, which adds a term of rank one.
            lever = inside * here.bounded
            turned, own = solve(lever), shares @ lever**2 / (rate * here.share)
            step -= turned * (lever @ step) / (own + lever @ turned)
        return step / shares

    def _along(self, here: _Trial, direction: Floats, unmet: Floats) -> _Trial:
        weighted, first, trials = self.shares * direction, here.iterate, {0.0: here}
        change = self.system.matrix.sums(weighted) * self.moving
        at_zero, bend = -float(weighted @ unmet), self.damping * float(weighted @ direction)

        def derivative(length: float) -> float:
            slopes, downhill = first.slopes + length * direction, first.downhill + length * change
            trials[length] = self._at(slopes, downhill)
            beta, fitted, *_ = trials[length].iterate
            moved = change @ (beta - first.beta) - weighted @ (fitted - first.fitted)
            return at_zero + float(moved) + length * bend

        return trials[line_search(derivative, at_zero, 0.3)] if at_zero < 0 else here
