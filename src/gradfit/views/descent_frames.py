"""A descent to watch: the fit's own or, where that was over at once, a slow one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.options import STOCHASTIC
from gradfit.results.cost_surface import CostSurface
from gradfit.results.replay import replay
from gradfit.results.result import Result
from gradfit.solvers.history import History
from gradfit.views.labels import amount
from gradfit.wording import counted

_MOST_FRAMES = 44


@dataclass(frozen=True)
class DescentFrames:
    """A descent, and the entries of its history at which to stop and look."""

    result: Result
    history: History
    surface: CostSurface
    title: str
    replayed: bool = False

    @classmethod
    def of(cls, result: Result) -> "DescentFrames":
        # A method that the user named is what they want to see, if it took any time at all.
        brief = result.n_iter < (10 if result.method == "auto" else 3)
        if not (brief or _blurred(result)) or (slow := replay(result)) is None:
            return cls(result, result.history, result.surface, described(result))
        ending = "" if slow.converged else ", stopped short"
        title = (
            f"Untuned batch descent at rate {slow.learning_rate:g}{ending} "
            f"(the fit itself took {counted(result.n_iter, step_unit(result))})"
        )
        return cls(result, slow.history, slow.surface, title, replayed=True)

    @property
    def unit(self) -> str:
        return "step" if self.replayed else step_unit(self.result)

    @cached_property
    def entries(self) -> NDArray[np.intp]:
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
        predictor, parameters = self.result.predictor, self.history.theta[self.entries]
        if self.replayed:
            return parameters
        # Ordinary powers cancel, so only the way still to go is converted from them.
        lines = self.result.design.contract((parameters - self.result.theta).T).T
        lines[:, 0] += lines[:, 1:] @ predictor.origin
        lines += np.r_[predictor.level, predictor.coef]
        return lines

    def captions(self) -> list[str]:
        """Such as `step 3 of 40 · cost 1,250`, for each stop."""
        step, cost = self.history.step, self.history.cost
        return [
            f"{self.unit} {step[stop]:,} of {step[-1]:,} · cost {amount(cost[stop], 4)}"
            for stop in self.entries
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
