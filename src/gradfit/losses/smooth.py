"""Damped Newton steps for a loss with a continuous slope, in the parameters and the scale σ."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import EPSILON, Floats, as_float, namespace
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.parts import combine
from gradfit.cached import cached_property
from gradfit.errors import DataError
from gradfit.losses.interface import Loss, ResidualSummary
from gradfit.losses.newton_step import newton_step
from gradfit.losses.passes import Columns, residuals, row_sums, total
from gradfit.losses.piecewise.rounds import PiecewiseDescent
from gradfit.losses.regression import Point, Regression, Solution
from gradfit.messages import Message

_MOST_STEPS, _USUAL_STEPS, _MOST_BACKTRACKS = 1000, 25, 20
_LEAST_DAMPING = 1e-7
_LEVEL_IN_SCALE = 1e-4
"""The cost's derivative in σ has no unit, and is about twice σ's relative error."""


@dataclass(frozen=True)
class _Model:
    """The cost near a `state`, which is `beta` followed by σ."""

    regression: Regression
    state: Floats
    cost: float
    gradient: Floats
    hessian: Floats
    residuals: ResidualSummary
    damping: float
    """That of the Hessian."""

    @property
    def beta(self) -> Floats:
        return self.state[:-1]

    @property
    def scale(self) -> float:
        return float(self.state[-1])

    @cached_property
    def step(self) -> Floats:
        """Newton's, shortened so that σ changes tenfold at most."""
        try:
            step = newton_step(self.regression, self.beta, self.gradient, self.hessian)
        except DataError:  # The lasso's search found the model in σ too flat.
            return self._step_at_this_scale()
        # A small σ sharpens the corners of the cost, so it may plunge only from the best line.
        if step[-1] < -self.scale / 2:
            at_this_scale = self._step_at_this_scale()
            if -self.slope_ahead(at_this_scale) > 1e-3 * self.scale:
                return at_this_scale
        room = (9 if step[-1] > 0 else 0.9) * self.scale
        return step * min(1.0, room / abs(step[-1])) if step[-1] else step

    def slope_ahead(self, step: Floats) -> float:
        """The change in the cost over a step, if the loss were linear."""
        if not self.regression.penalised:
            return float(self.gradient @ step)
        moved = np.abs(self.beta + step[:-1]) - np.abs(self.beta)
        return float(self.gradient @ step + self.regression.penalty.lasso @ moved)

    def _step_at_this_scale(self) -> Floats:
        step = newton_step(self.regression, self.beta, self.gradient[:-1], self.hessian[:-1, :-1])
        return np.append(step, 0.0)


class SmoothDescent:
    """Each step is one pass. `previous` is the solution at a nearby penalty."""

    def __init__(self, regression: Regression, beta: Floats, previous: Solution | None) -> None:
        self._regression, self._previous = regression, previous
        self._damping = 0.1 if previous is None else 1e-3
        if previous is None:
            # Without a penalty, the first step seldom needs a Hessian.
            self._here = self._with_plain_scale(beta, curved=regression.penalised)
        else:  # Steps do not leave a scale that has all but vanished.
            least = 1e-2 * previous.points[-1].cost
            scale = previous.residuals.scale
            scale = max(least, scale) if self._regression.vanished(beta, scale) else scale
            self._here = self._at(np.append(beta, scale))

    def solve(self, tolerance: float) -> Solution:
        points, gap, previous = [self._point("start")], math.inf, self._previous
        # Newton's steps are slow to take σ to zero, so that limit is tried once, when it is likely.
        patience = _USUAL_STEPS
        if previous and self._regression.vanished(previous.beta, previous.residuals.scale):
            patience = 0
        stage = Message("Descending")
        for number in range(_MOST_STEPS):
            progress.report(stage, number, None)
            plain = not (number or previous or self._regression.penalised)
            better = self._first_step() if plain else self._search()
            if better is not None:
                self._here = better
                points.append(self._point("newton"))
            gap, settled = self._gap(better is None, gap)
            # A gap that is small beside the fit can be large beside σ, which sets the errors.
            has_scale = abs(self._here.gradient[-1]) <= _LEVEL_IN_SCALE
            is_short = settled and (gap > 1e-8 or not has_scale) and number < patience
            if (number == patience or is_short) and (limit := self._without_scale()):
                points, gap = [*points, limit], 0.0
                break
            if settled or (gap <= tolerance and has_scale):
                break
        here, rank = self._here, self._regression.factor.rank
        stiffness = float(here.hessian[:-1, :-1].trace()) / max(rank, 1)
        rounding = self._regression.rounding(here.beta) / self._regression.standardization.y_unit
        stalled = gap > max(tolerance, 1e-8, rounding)
        return Solution(points, gap, stiffness, self._hessian, stalled=stalled)

    def _without_scale(self) -> Point | None:
        """At σ = 0 the cost is piecewise linear. Its optimum, if no larger σ would do better."""
        found = PiecewiseDescent(self._regression, self._here.beta, warm=False)
        solution = found.solve()
        if solution.gap or found.scale_slope < 0:
            return None
        self._here = self._at(
            np.append(solution.beta, 4 * self._regression.rounding(solution.beta))
        )
        return self._point("interior")._replace(gradient=solution.points[-1].gradient)

    def _hessian(self) -> Floats | Message:
        here = self._here
        if self._regression.vanished(here.beta, here.scale):
            return Message(
                "There are no standard errors, p-values or intervals: the fit passes exactly "
                "through so many rows that the scale of the noise is zero."
            )
        if here.damping > 1e-4:
            self._damping = _LEAST_DAMPING
            here = self._at(here.state)
        return here.hessian[:-1, :-1]

    def _point(self, kind: str) -> Point:
        here = self._here
        return Point(kind, here.beta, here.cost, here.gradient[:-1], here.residuals)

    def _first_step(self) -> _Model | None:
        """To the least-squares fit, if that lowers the cost."""
        plain = self._with_plain_scale(self._regression.least_squares_fit(self._here.beta))
        if plain.cost < self._here.cost:
            return plain
        self._here = self._at(self._here.state)
        return self._search()

    def _with_plain_scale(self, beta: Floats, curved: bool = True) -> _Model:
        regression = self._regression
        centred = regression.standardization.centred(beta)
        scale = math.sqrt(regression.rows.gradient(regression.columns.origin, centred)[0])
        return self._at(np.append(beta, max(scale, self._regression.rounding(beta))), curved)

    def _search(self) -> _Model | None:
        here = self._here
        if here.scale <= self._regression.rounding(here.beta):
            return None
        self._damping, step = max(self._damping / 10, _LEAST_DAMPING), here.step
        for _ in range(_MOST_BACKTRACKS):
            kept = self._keeps_hessian(step)
            trial = self._at(here.state + step, curved=not kept)
            trial = replace(trial, hessian=here.hessian, damping=here.damping) if kept else trial
            # Far outliers can swamp the cost, but the slope still shows a step that went down.
            slope, slope_before = -trial.slope_ahead(-step), here.slope_ahead(step)
            level = trial.cost <= here.cost * (1 + 1e-13) + self._noise
            if trial.cost < here.cost * (1 - 1e-13) or (level and slope <= -slope_before / 2):
                return None if np.array_equal(trial.state, here.state) else trial
            step, self._damping = step / 4, min(self._damping * 10, 1.0)
        return None

    @property
    def _noise(self) -> float:
        """The usual rounding error in a residual, which is far below its bound."""
        return self._regression.rounding(self._here.beta) / 32

    def _length(self, step: Floats) -> float:
        """How far a step moves the fitted values and σ."""
        return float(np.linalg.norm(self._regression.factor.root @ step[:-1]) + abs(step[-1]))

    def _keeps_hessian(self, step: Floats) -> bool:
        """Whether so many rows have curvature that a step this short hardly changes its mean."""
        here, factor = self._here, self._regression.factor
        many = here.residuals.n_rows - here.residuals.n_linear > 1000 * factor.rank
        short = self._length(step) < 1e-3 * here.scale
        return bool(many and short and max(here.damping, self._damping) <= 1e-4)

    def _gap(self, stuck: bool, before: float) -> tuple[float, bool]:
        """The length of the next step, and whether rounding error leaves it no use."""
        standardization, here = self._regression.standardization, self._here
        beta, step, null = here.beta, here.step.copy(), self._regression.factor.null
        if (
            null.size
            and -here.slope_ahead(step) <= 1e-10 * here.scale
            and not self._regression.penalty.ridge.any()
        ):
            step[:-1] -= null @ (step[:-1] @ null)  # The cost is level along redundant columns.
        # Outliers inflate the target's spread, so the fit's own size is the unit if it is less.
        unit = min(standardization.y_unit, max(here.scale, float(np.abs(beta[1:]).max(initial=0))))
        distance = max(standardization.gap(step[:-1]) * standardization.y_unit, abs(step[-1]))
        # Among nearly redundant columns, rounding makes long steps that hardly move the fit.
        is_noise = distance >= before * unit and self._length(step) <= self._noise
        settled = stuck or is_noise or distance <= 4 * EPSILON * float(np.abs(beta).max())
        return distance / (standardization.y_unit if settled else unit), settled

    def _at(self, state: Floats, curved: bool = True) -> _Model:
        """One pass. Unless it is `curved`, it spares the moments and the Hessian is zero."""
        regression, beta, scale = self._regression, state[:-1], float(state[-1])
        standardization, penalty = regression.standardization, regression.penalty
        settings = (
            regression.columns,
            standardization.centred(beta),
            scale,
            self._damping if curved else None,
        )
        sums = regression.summed(partial(_block_sums, regression.loss, *settings))
        loss, scale_slope, below, scores, n_linear, moments = sums
        weight, n_rows = regression.rows.moments.weight, regression.rows.moments.n_rows
        gradient = penalty.ridge * beta - standardization.gradient(scores / weight)
        found = ResidualSummary(scale * loss / weight, scale, n_rows, n_linear, below / weight)
        return _Model(
            regression,
            state,
            found.mean_loss + penalty.total(beta),
            np.append(gradient, scale_slope / weight),
            regression.hessian(moments) / scale,
            found,
            self._damping,
        )


def _block_sums(
    loss: Loss, columns: Columns, centred: Floats, scale: float, damping: float | None, block: Block
) -> Any:
    """Sums over a block, in units of σ, and the moments of [u, x] weighted by the curvature.

    Where the loss has no curvature, `damping` lends it a share of slope/u. Without it, there are
    no moments.
    """
    xp = namespace(block.y)
    sums: Any = None
    levers, stiffnesses = [], []
    for rows, X in columns.pieces(block):
        u = residuals(rows, X, centred) / scale
        slope, curvature = loss.slope(u), loss.curvature(u)
        scale_slope, linear = total(loss.scale_slope(slope), rows), curvature == 0
        if damping is not None:
            levers.append(xp.where(linear, slope / loss.most_curvature, u))
            stiffnesses.append(weighted(xp.where(linear, damping * slope / u, curvature), rows))
        value, below = total(u * slope, rows) + scale_slope, total(as_float(u < 0), rows)
        found = value, scale_slope, below, row_sums(slope, rows, X), int(xp.count_nonzero(linear))
        sums = combine(sums, found)
    if damping is None:
        return *sums, None
    weights = xp.concat(stiffnesses)
    curved = Block(block.X, xp.concat(levers), weights)
    return *sums, columns.moments(curved) if xp.any(weights > 0) else None
