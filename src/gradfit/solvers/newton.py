"""Damped Newton steps for Huber's loss: the gradient, preconditioned by the inliers' moments."""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.objectives.huber import Huber, HuberPoint
from gradfit.objectives.objective import Point
from gradfit.objectives.quadratic import Quadratic

_MOST_BACKTRACKS = 20


class HuberDescent:
    """Holds the point with its scale σ, of which the driver sees only the parameters."""

    def __init__(self, huber: Huber, least_squares: Quadratic, beta: Floats, y: Floats) -> None:
        """`y` is a sample of the target, for a size that no outlier can inflate."""
        self._huber, self._least_squares = huber, least_squares
        self._size = float(np.quantile(np.abs(y[y != 0]), 0.25, method="lower")) if y.any() else 1.0
        self._damping = 0.1
        self.current = self._with_plain_scale(beta)

    def start(self) -> Point:
        return self._seen(stuck=False)

    def steps(self, start: Point) -> Iterator[Point]:
        plain = self._with_plain_scale(self._least_squares.optimum.beta)
        if plain.cost < self.current.cost:
            self.current = plain
            yield self._seen(stuck=False)
        while (better := self._search()) is not None:
            self.current = better
            yield self._seen(stuck=False)
        yield from repeat(self._seen(stuck=True))

    def _with_plain_scale(self, beta: Floats) -> HuberPoint:
        scale = math.sqrt(2 * self._least_squares.evaluate(beta).cost)
        state = np.append(beta, max(scale, self._least_scale(beta)))
        return self._huber.evaluate(state, self._damping)

    def _least_scale(self, beta: Floats) -> float:
        """Below this, residuals are rounding error. An exact fit to most rows goes down to it."""
        return 64 * EPSILON * (float(np.abs(beta).sum()) + 1e-9 * self._size)

    def _step(self) -> Floats:
        """Newton's step, shortened so that σ changes tenfold at most."""
        here = self.current
        scale, step = here.state[-1], here.newton_step
        # A small σ sharpens the corners of the cost, so it may plunge only from the best line.
        if step[-1] < -scale / 2 and -here.gradient @ here.step_at_this_scale > 1e-3 * scale:
            return here.step_at_this_scale
        room = 9 * scale if step[-1] > 0 else 0.9 * scale
        return step * min(1.0, room / abs(step[-1])) if step[-1] else step

    def _search(self) -> HuberPoint | None:
        here, step = self.current, self._step()
        if here.state[-1] <= self._least_scale(here.state[:-1]):
            return None
        self._damping = max(self._damping / 10, 1e-7)
        for _ in range(_MOST_BACKTRACKS):
            trial = self._huber.evaluate(here.state + step, self._damping)
            # Far outliers can swamp the cost, but the slope still shows a step that went down.
            slope, slope_before = trial.gradient @ step, here.gradient @ step
            level = trial.cost <= here.cost * (1 + 1e-13)
            if trial.cost < here.cost * (1 - 1e-13) or (level and slope <= -slope_before / 2):
                return None if np.array_equal(trial.state, here.state) else trial
            step, self._damping = step / 4, min(self._damping * 10, 1.0)
        return None

    def _seen(self, stuck: bool) -> Point:
        standardization, here = self._huber.standardization, self.current
        beta, scale = here.state[:-1], float(here.state[-1])
        step = self._step()
        # Outliers inflate the target's spread, so the fit's own size is the unit if it is less.
        unit = min(standardization.y_unit, max(scale, float(np.abs(beta[1:]).max())))
        distance = max(standardization.gap(step[:-1]) * standardization.y_unit, abs(step[-1]))
        settled = stuck or distance <= 4 * EPSILON * float(np.abs(beta).max())
        gap = distance / (standardization.y_unit if settled else unit)
        return Point(beta, here.cost, here.gradient[:-1], gap, settled)
