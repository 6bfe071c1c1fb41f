"""A descent to watch: the fit's own or, where that was over at once, a slow one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gradfit.arrays import EPSILON, Floats
from gradfit.descent.driver import Stopping, descend
from gradfit.descent.gradient import gradient_method
from gradfit.descent.history import History
from gradfit.descent.rates import spectrum
from gradfit.options import STOCHASTIC, Options
from gradfit.problem.bowl import Bowl
from gradfit.problem.frame import Frame
from gradfit.problem.moments import Moments
from gradfit.problem.objective import Penalty
from gradfit.problem.optimum import Solver
from gradfit.problem.quadratic import Quadratic
from gradfit.problem.scaling import Scaling
from gradfit.result import Result
from gradfit.views.labels import amount
from gradfit.wording import counted

_MOST_FRAMES = 44
_MOST_REPLAYED_TERMS = 500
"""Beyond this, thousands of O(p²) steps would take seconds."""
_STILL = 1e-3
"""A thousandth of the target's standard deviation is less than a pixel."""


@dataclass(frozen=True)
class Playback:
    """A descent, and the entries of its history at which to stop and look."""

    result: Result
    history: History
    bowl: Bowl
    title: str
    frame: Frame | None = None
    """Set for a replay, whose history holds `beta` in the place of theta."""

    @classmethod
    def of(cls, result: Result) -> "Playback":
        evidence = result.evidence
        # A method that the user named is what they want to see, if it took any time at all.
        brief = result.n_iter < (10 if result.method == "auto" else 3)
        if (
            (brief or _blurred(result))
            and result.loss == "squared"
            and len(result.terms) <= _MOST_REPLAYED_TERMS
            and evidence is not None
            and not evidence.moments.diagonal
        ):
            return _replayed(result, evidence.moments)
        return cls(result, result.history, result.bowl, described(result))

    @property
    def replayed(self) -> bool:
        return self.frame is not None

    @property
    def unit(self) -> str:
        return "step" if self.replayed else step_unit(self.result)

    @cached_property
    def stops(self) -> NDArray[np.intp]:
        """Half are spaced by the distance travelled, and half by the logarithm of time.

        Spaced evenly, all the motion would fall between the first two.
        """
        step, cost = self.history.step, self.history.cost
        if len(step) <= _MOST_FRAMES:
            return np.arange(len(step))
        distance = np.sqrt(cost - cost.min())
        travelled = np.r_[0, np.cumsum(np.abs(np.diff(distance)))]
        progress = travelled / (travelled[-1] or 1) + np.log1p(step) / np.log1p(step[-1])
        found = np.searchsorted(progress, np.linspace(0, progress[-1], _MOST_FRAMES)[:-1])
        # Early steps are long, and several marks land on each. Those go to the steps that follow.
        order = np.arange(len(found))
        found = np.maximum.accumulate(found - order) + order
        return np.append(found[found < len(step) - 1], len(step) - 1)

    def lines(self) -> Floats:
        """The line at each stop, about the model's origin (see `problem.frame`)."""
        predictor, parameters = self.result.predictor, self.history.theta[self.stops]
        if self.frame:
            lines, origin = self.frame.lines(parameters.T).T, self.frame.origin[1:]
        else:
            # Ordinary powers cancel, so only the way still to go is converted from them.
            lines = self.result.design.contract((parameters - self.result.theta).T).T
            lines[:, 0] += lines[:, 1:] @ predictor.origin
            lines, origin = lines + np.r_[predictor.level, predictor.coef], predictor.origin
        lines[:, 0] += lines[:, 1:] @ (predictor.origin - origin)
        return lines

    def captions(self) -> list[str]:
        """Such as `step 3 of 40 · cost 1,250`, for each stop."""
        step, cost = self.history.step, self.history.cost
        return [
            f"{self.unit} {step[stop]:,} of {step[-1]:,} · cost {amount(cost[stop], 4)}"
            for stop in self.stops
        ]


def step_unit(result: Result) -> str:
    return "epoch" if result.method in STOCHASTIC else "step"


def described(result: Result) -> str:
    """Such as `Method batch at rate 0.1: 40 steps`."""
    rate = f" at rate {result.learning_rate:.3g}" if result.learning_rate else ""
    return f"Method {result.method}{rate}: {counted(result.n_iter, step_unit(result))}"


def _blurred(result: Result) -> bool:
    """Whether the history's ordinary powers cancel so badly that its curves are lost.

    That takes a high degree far from zero, such as the tenth power of a year.
    """
    history = result.history
    rounding = EPSILON * float(np.abs(history.theta[:, 0]).max())
    return result.design.degree > 1 and rounding > 1e-4 * float(np.sqrt(history.cost.max()))


def _replayed(result: Result, moments: Moments) -> Playback:
    frame = Frame.of(moments, result.design.intercept)
    penalty = Penalty.of(frame, result.l1, result.l2, result.standardize_penalty, result.positive)
    objective = Quadratic(frame, penalty, Solver(frame, moments, penalty).solve())
    scaling = Scaling.named("standard", frame, moments)
    curvature = spectrum(objective, scaling, 40)
    # No step goes more than a third of the way in any direction, and the whole takes dozens.
    rate = float(f"{min(0.3 / curvature.steepest, 0.1 / curvature.flattest):.2g}")
    method = gradient_method(objective, scaling, curvature, Options(learning_rate=rate))
    stopping = Stopping(_STILL, max_iter=20_000 if len(result.terms) <= 50 else 5000)
    run = descend(method, objective.evaluate(_start(frame)), stopping, scaling)
    lowest = objective.evaluate(objective.optimum.beta)
    bowl = Bowl.of(objective, moments, scaling, lowest, run.history.theta)
    ending = "" if run.outcome == "converged" else ", stopped short"
    title = (
        f"Untuned batch descent at rate {rate:g}{ending} "
        f"(the fit itself took {counted(result.n_iter, step_unit(result))})"
    )
    return Playback(result, run.history, bowl, title, frame)


def _start(frame: Frame) -> Floats:
    """Zero or, if the line would then begin far out of sight, a level one near the points."""
    beta, in_sight = np.zeros(len(frame.live)), 4 * frame.y_unit
    beta[0] = frame.intercept * (frame.y_mean - np.clip(frame.y_mean, -in_sight, in_sight))
    return beta
