"""Damped Newton steps for Huber's loss: the gradient, preconditioned by the inliers' moments."""

import math
from collections.abc import Iterator

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.losses.huber import Huber, HuberPoint
from gradfit.losses.interface import Regression
from gradfit.messages import Message
from gradfit.solvers.steps import Steps

_MOST_BACKTRACKS = 20


class HuberLoss:
    """Holds the point with its scale σ, of which the driver sees only the parameters."""

    def __init__(self, regression: Regression, beta: Floats) -> None:
        self._least_squares = equations = regression.least_squares
        standardization, y = equations.standardization, regression.sample.y
        factor = equations.factor(standardization.nonconstant)
        self._huber = Huber(standardization, regression.rows, factor)
        # A size of the target that no outlier can inflate.
        self._size = float(np.quantile(np.abs(y[y != 0]), 0.25, method="lower")) if y.any() else 1.0
        self._damping = 0.1
        self.current = self._with_plain_scale(beta)

    def start(self) -> Steps:
        return self._seen("start", stuck=False)[0]

    def steps(self) -> Iterator[Steps]:
        """The first step, if it lowers the cost, is Newton's on the squared loss."""
        beta = self.current.state[:-1]
        step = self._huber.factor.solve(self._least_squares.gram.gradient(beta))
        plain = self._with_plain_scale(beta - step)
        better = plain if plain.cost < self.current.cost else self._search()
        while better is not None:
            self.current = better
            steps, settled = self._seen("newton", stuck=False)
            yield steps
            if settled:
                return
            better = self._search()
        yield self._seen("newton", stuck=True)[0]

    def stiffness(self) -> float:
        inliers = 1 - self.current.n_outliers / self._huber.rows.moments.n_rows
        return 2 * inliers / float(self.current.state[-1])

    def notes(self) -> list[Message]:
        note = Message(
            "Huber's loss down-weighted {n} of {n_rows:# row|# rows}: those more than 1.35 × "
            "{scale:.4g} from the fit.",
            n=self.current.n_outliers,
            n_rows=self._huber.rows.moments.n_rows,
            scale=float(self.current.state[-1]),
        )
        return [note]

    def _with_plain_scale(self, beta: Floats) -> HuberPoint:
        standardization = self._huber.standardization
        centred = standardization.centred(beta)
        scale = math.sqrt(self._huber.rows.gradient(standardization.origin[1:], centred)[0])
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

    def _seen(self, kind: str, stuck: bool) -> tuple[Steps, bool]:
        standardization, here = self._huber.standardization, self.current
        beta, scale = here.state[:-1], float(here.state[-1])
        step = self._step()
        # Outliers inflate the target's spread, so the fit's own size is the unit if it is less.
        unit = min(standardization.y_unit, max(scale, float(np.abs(beta[1:]).max())))
        distance = max(standardization.gap(step[:-1]) * standardization.y_unit, abs(step[-1]))
        settled = stuck or distance <= 4 * EPSILON * float(np.abs(beta).max())
        gap = distance / (standardization.y_unit if settled else unit)
        return Steps.one(kind, beta, here.cost, gap, here.gradient[:-1]), settled
